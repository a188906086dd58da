//! The processes that a trial has started.

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, Signal, System, UpdateKind};

use crate::support::{Live, Sandbox};

fn table(details: ProcessRefreshKind) -> System {
    let mut system = System::new();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details.without_tasks());
    system
}

/// The names of the processes that work in the sandbox.
pub fn in_sandbox(sandbox: &Sandbox) -> Vec<String> {
    let system = table(ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always));
    let alive = system.processes().values().filter(|process| process.status() != ProcessStatus::Zombie);
    let inside = alive.filter(|process| process.cwd().is_some_and(|cwd| cwd.starts_with(&sandbox.dir)));
    inside.map(|process| format!("{} {}", process.pid(), process.name().display())).collect()
}

/// Kills all that the runner started, as the end of its container would, and leaves the runner stopped.
pub fn kill_descendants(runner: &mut Live) {
    if !runner.is_running() {
        return;
    }
    runner.signal(rustix::process::Signal::STOP);
    // A stopped parent starts no more children and reaps none, so the ids found stay theirs.
    let mut family = vec![Pid::from_u32(runner.id())];
    loop {
        let system = table(ProcessRefreshKind::nothing());
        let is_new = |process: &&sysinfo::Process| {
            !family.contains(&process.pid()) && process.parent().is_some_and(|parent| family.contains(&parent))
        };
        let children: Vec<_> = system.processes().values().filter(is_new).collect();
        if children.is_empty() {
            return family[1..].iter().rev().filter_map(|&pid| system.process(pid)).for_each(|child| _ = child.kill());
        }
        for child in children {
            child.kill_with(Signal::Stop);
            family.push(child.pid());
        }
    }
}
