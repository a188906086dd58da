//! The process table from `/proc`, read sparingly, because it is consulted after every job.

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use rustix::process::Pid;
use rustix::time::{ClockId, clock_gettime};

use super::{Id, Process, parse_pid};

/// Up to this many pids are tried one by one, which is cheaper than reading about every process.
const FEW: i32 = 256;

/// All processes. `since` is a pid given out moments ago, and permits leaving out those that are older.
pub fn list(since: Option<Pid>) -> Vec<Process> {
    let mut processes = Vec::new();
    let mut next = since.map(Pid::as_raw_pid);
    // A process that forks and exits while we read is missed along with its child, so look again at what is new.
    for round in 0..3 {
        let last = last_pid();
        match next.zip(last).filter(|(next, last)| (-1..FEW).contains(&(last - next))) {
            Some((next, last)) => processes.extend((next..=last).filter_map(Pid::from_raw).filter_map(get)),
            None if round == 0 => {
                let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
                processes.extend(entries.filter_map(|entry| get(parse_pid(entry.file_name().to_str()?)?)));
            }
            None => break,
        }
        next = last.map(|last| last + 1);
    }
    processes
}

fn last_pid() -> Option<i32> {
    fs::read_to_string("/proc/sys/kernel/ns_last_pid").ok()?.trim().parse().ok()
}

pub fn get(pid: Pid) -> Option<Process> {
    let stat = Stat::read(pid)?;
    let is_thread = stat.field(Stat::EXIT_SIGNAL)? == "-1";
    let is_kernel = stat.field(Stat::FLAGS)?.parse::<u64>().ok()? & Stat::KERNEL_THREAD != 0;
    // A process shows as a zombie once its first thread is gone, though others may still run.
    let is_dead = matches!(stat.field(Stat::STATE)?, "Z" | "X") && matches!(stat.field(Stat::THREADS)?, "0" | "1");
    if is_thread || is_kernel || is_dead {
        return None;
    }
    let started: u64 = stat.field(Stat::STARTED)?.parse().ok()?;
    let uptime = Duration::try_from(clock_gettime(ClockId::Boottime)).ok()?;
    Some(Process {
        id: Id { pid, started },
        parent: parse_pid(stat.field(Stat::PARENT)?),
        group: parse_pid(stat.field(Stat::GROUP)?),
        age: uptime.saturating_sub(Duration::from_millis(started * 1000 / rustix::param::clock_ticks_per_second())),
    })
}

/// The value that a variable had when the process started its program.
pub fn variable(pid: Pid, name: &str) -> Option<String> {
    let mut environment = words(pid, "environ")?;
    // In the middle of `exec` a process has no environment, and a stray is often just there when its parent exits.
    for _ in 0..100 {
        if !environment.is_empty() {
            break;
        }
        get(pid)?;
        let loading = Stat::read(pid)?.field(Stat::CODE_END)? == "0";
        environment = words(pid, "environ")?;
        if !loading {
            break;
        }
        thread::sleep(Duration::from_millis(1));
    }
    environment.iter().find_map(|entry| Some(entry.strip_prefix(name)?.strip_prefix('=')?.into()))
}

pub fn command_line(pid: Pid) -> Vec<String> {
    words(pid, "cmdline").unwrap_or_default()
}

/// The working directory and the open files.
pub fn paths_in_use(pid: Pid) -> Vec<PathBuf> {
    let files = fs::read_dir(file(pid, "fd")).into_iter().flatten().flatten().map(|entry| entry.path());
    files.chain([file(pid, "cwd")]).filter_map(|link| fs::read_link(link).ok()).collect()
}

/// Tells this boot from others, since start times count from it.
pub fn boot() -> &'static str {
    static BOOT: LazyLock<String> =
        LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default());
    BOOT.trim()
}

fn file(pid: Pid, name: &str) -> PathBuf {
    format!("/proc/{}/{name}", pid.as_raw_pid()).into()
}

fn read(pid: Pid, name: &str) -> Option<String> {
    // These files have no size, so `fs::read` would take them in small pieces, between which they can change.
    let mut bytes = Vec::with_capacity(8 << 10);
    File::open(file(pid, name)).ok()?.read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn words(pid: Pid, name: &str) -> Option<Vec<String>> {
    Some(read(pid, name)?.split_terminator('\0').map(String::from).collect())
}

/// The fields after the program's name in `/proc/PID/stat`, numbered as in proc_pid_stat(5).
struct Stat(String);

impl Stat {
    const STATE: usize = 3;
    const PARENT: usize = 4;
    const GROUP: usize = 5;
    const FLAGS: usize = 9;
    const THREADS: usize = 20;
    const STARTED: usize = 22;
    const CODE_END: usize = 27;
    const EXIT_SIGNAL: usize = 38;
    const KERNEL_THREAD: u64 = 0x0020_0000;

    fn read(pid: Pid) -> Option<Stat> {
        Some(Stat(read(pid, "stat")?.rsplit_once(") ")?.1.into()))
    }

    fn field(&self, number: usize) -> Option<&str> {
        self.0.split(' ').nth(number - Stat::STATE)
    }
}
