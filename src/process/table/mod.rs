//! The machine's processes. One that has exited, or that we may not look into, is simply not there.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(test, not(target_os = "linux")))]
mod portable;

use std::time::Duration;

use rustix::process::Pid;

#[cfg(target_os = "linux")]
pub use linux::{boot, command_line, get, list, paths_in_use, variable};
#[cfg(not(target_os = "linux"))]
pub use portable::{boot, command_line, get, list, paths_in_use, variable};

/// Names one process for good: a pid alone is given out again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id {
    pub pid: Pid,
    /// In the platform's own unit.
    pub started: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub id: Id,
    pub parent: Option<Pid>,
    pub group: Option<Pid>,
    pub age: Duration,
}

impl Id {
    pub fn is_alive(self) -> bool {
        get(self.pid).is_some_and(|process| process.id == self)
    }
}

pub fn parse_pid(text: &str) -> Option<Pid> {
    text.parse().ok().filter(|&pid| pid > 0).and_then(Pid::from_raw)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::Read;
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn both_tables_see_the_same_process() {
        let folder = tempfile::tempdir().unwrap();
        let cwd = folder.path().canonicalize().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", "echo; read line"]).env("SEEN", "a=b").current_dir(&cwd).process_group(0);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let pid = Pid::from_child(&child);

        for table in [linux::list(None), linux::list(Some(pid)), portable::list(None)] {
            let process = table.iter().find(|process| process.id.pid == pid).unwrap();
            assert_eq!((process.parent, process.group), (Some(rustix::process::getpid()), Some(pid)));
        }
        assert_eq!([linux::variable(pid, "SEEN").unwrap(), portable::variable(pid, "SEEN").unwrap()], ["a=b"; 2]);
        assert_eq!([linux::command_line(pid), portable::command_line(pid)], [["sh", "-c", "echo; read line"]; 2]);
        assert!(linux::paths_in_use(pid).contains(&cwd) && portable::paths_in_use(pid).contains(&cwd));
        assert!(!linux::boot().contains('.') && !portable::boot().contains('.'));

        child.wait().unwrap();
        assert!(linux::get(pid).is_none() && portable::get(pid).is_none());
    }
}
