//! The process table where there is no `/proc`.

use std::path::PathBuf;
use std::time::Duration;

use rustix::process::Pid;
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::{Id, Process};

pub fn list(_since: Option<Pid>) -> Vec<Process> {
    load(ProcessesToUpdate::All, basics()).processes().values().filter_map(convert).collect()
}

pub fn get(pid: Pid) -> Option<Process> {
    inspect(pid, basics(), convert)
}

pub fn variable(pid: Pid, name: &str) -> Option<String> {
    inspect(pid, basics().with_environ(UpdateKind::Always), |process| {
        process.environ().iter().find_map(|entry| Some(entry.to_str()?.strip_prefix(name)?.strip_prefix('=')?.into()))
    })
}

pub fn command_line(pid: Pid) -> Vec<String> {
    let words = |process: &sysinfo::Process| process.cmd().iter().map(|word| word.to_string_lossy().into()).collect();
    inspect(pid, basics().with_cmd(UpdateKind::Always), |process| Some(words(process))).unwrap_or_default()
}

/// The working directory. Open files are not to be had here.
pub fn paths_in_use(pid: Pid) -> Vec<PathBuf> {
    inspect(pid, basics().with_cwd(UpdateKind::Always), |process| Some(process.cwd()?.into())).into_iter().collect()
}

/// Start times are dates here, so all boots can have one name.
pub fn boot() -> &'static str {
    "any"
}

fn basics() -> ProcessRefreshKind {
    ProcessRefreshKind::nothing().without_tasks()
}

fn load(which: ProcessesToUpdate, what: ProcessRefreshKind) -> System {
    let mut system = System::new();
    system.refresh_processes_specifics(which, true, what);
    system
}

fn inspect<T>(pid: Pid, what: ProcessRefreshKind, read: impl FnOnce(&sysinfo::Process) -> Option<T>) -> Option<T> {
    let pid = sysinfo::Pid::from_u32(pid.as_raw_pid().unsigned_abs());
    read(load(ProcessesToUpdate::Some(&[pid]), what).process(pid)?)
}

fn convert(process: &sysinfo::Process) -> Option<Process> {
    let to_pid = |pid: sysinfo::Pid| Pid::from_raw(pid.as_u32().try_into().ok()?);
    let pid = to_pid(process.pid())?;
    // A group is 0 if the kernel made it or its leader is outside the container, and rustix cannot return that.
    let group = nix::unistd::getpgid(Some(nix::unistd::Pid::from_raw(pid.as_raw_pid())));
    (process.status() != ProcessStatus::Zombie).then(|| Process {
        id: Id { pid, started: process.start_time() },
        parent: process.parent().and_then(to_pid),
        group: group.ok().and_then(|group| Pid::from_raw(group.as_raw())),
        age: Duration::from_secs(process.run_time()),
    })
}
