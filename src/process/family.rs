//! Which processes belong to a job or a run, and how they are ended.

use std::collections::HashSet;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

use super::table::{self, Id, Process};

/// The time between SIGTERM and SIGKILL, in which a launcher can cancel its job and git can drop its locks.
const GRACE: Duration = Duration::from_secs(3);
/// A process that outlasts SIGKILL for so long is stuck in the kernel, or not ours to signal.
const GIVE_UP: Duration = Duration::from_secs(5);

/// Programs that serve every worktree, though they may sit in the one where they were first needed.
const DAEMONS: [&str; 6] = ["adb", "gpg-agent", "sccache", "ssh-agent", "VBCSCompiler", "watchman"];
/// The same, for those that run under `java` or `dotnet` and are known by an argument.
const DAEMON_ARGUMENTS: [&str; 6] =
    [".GradleDaemon", ".KotlinCompileDaemon", ".MavenDaemon", "VBCSCompiler.dll", "/nodeReuse:true", ".BloopServer"];

/// The processes of one job.
pub struct Family<'a> {
    /// Not reaped while this is in use, so neither its pid nor its group can pass to another process.
    leader: Pid,
    mark: &'a str,
    job: &'a str,
    cwd: &'a Path,
    born: Instant,
}

impl<'a> Family<'a> {
    pub fn new(leader: Pid, mark: &'a str, job: &'a str, cwd: &'a Path) -> Family<'a> {
        Family { leader, mark, job, cwd, born: Instant::now() }
    }

    /// Whether the job is running a program that it started about when it fell silent, or since. Older children are
    /// its own parts, such as MCP and language servers.
    pub fn runs_tool(&self, silence: Duration) -> bool {
        let table = self.table();
        let descendants = with_descendants(&table, |process| process.id.pid == self.leader);
        descendants
            .iter()
            .any(|process| process.id.pid != self.leader && process.age <= silence + Duration::from_secs(1))
    }

    /// Ends the job's processes but for daemons, calling `pause` to wait.
    pub fn end(&self, pause: impl FnMut(Duration)) {
        end(|| self.strays(), pause);
    }

    /// A daemon is a known build server, or a process that has left the job's tree, its group and its worktree.
    fn strays(&self) -> Vec<Id> {
        let table = self.table();
        let attached = |process: &Process| process.id.pid == self.leader || process.group == Some(self.leader);
        let marked = |process: &Process| {
            process.age <= self.born.elapsed() + Duration::from_secs(5)
                && table::variable(process.id.pid, self.mark).is_some_and(|job| job == self.job)
        };
        let mut members = with_descendants(&table, |process| attached(process) || marked(process));
        let servers = with_descendants(&members, |process| {
            process.id.pid != self.leader && is_build_server(&table::command_line(process.id.pid))
        });
        members.retain(|process| !servers.iter().any(|server| server.id == process.id));
        ids(&with_descendants(&members, |process| attached(process) || self.is_in_worktree(process.id.pid)))
    }

    fn is_in_worktree(&self, pid: Pid) -> bool {
        let real = self.cwd.canonicalize().unwrap_or_else(|_| self.cwd.into());
        let paths = table::paths_in_use(pid);
        // One that hides where it is gets no benefit of the doubt.
        paths.is_empty()
            || paths.iter().any(|path| path.starts_with(&real))
            || table::command_line(pid).iter().any(|word| word.contains(&*self.cwd.to_string_lossy()))
    }

    fn table(&self) -> Vec<Process> {
        // During a longer job the pids may have wrapped around.
        table::list((self.born.elapsed() < Duration::from_secs(2)).then_some(self.leader))
    }
}

fn is_build_server(command: &[String]) -> bool {
    let Some((program, arguments)) = command.split_first() else { return false };
    match program.rsplit('/').next().unwrap_or_default() {
        "java" | "dotnet" => arguments.iter().any(|word| DAEMON_ARGUMENTS.iter().any(|end| word.ends_with(end))),
        // With a compiler for an argument it is the client, which writes in the worktree.
        "sccache" => arguments.iter().all(|word| word.starts_with('-')),
        program => DAEMONS.contains(&program),
    }
}

/// Ends all that carry the run's mark or come from a recorded job, and returns their number.
pub fn end_run(mark: &str, leaders: Vec<Id>) -> usize {
    let groups: Vec<Pid> = leaders.into_iter().filter(|id| id.is_alive()).map(|id| id.pid).collect();
    let find = || {
        let mut table = table::list(None);
        // Should the user have started this runner from a shell that an agent left, neither is an orphan.
        let mut ancestor = Some(rustix::process::getpid());
        while let Some(index) = table.iter().position(|process| Some(process.id.pid) == ancestor) {
            ancestor = table.swap_remove(index).parent;
        }
        ids(&with_descendants(&table, |process| {
            process.group.is_some_and(|group| groups.contains(&group))
                || table::variable(process.id.pid, mark).is_some()
        }))
    };
    end(find, thread::sleep)
}

/// Sends SIGTERM, and later SIGKILL, until `find` finds nothing. Returns the number of processes.
fn end(find: impl Fn() -> Vec<Id>, mut pause: impl FnMut(Duration)) -> usize {
    let start = Instant::now();
    let mut ended = HashSet::new();
    let mut alive = Vec::new();
    loop {
        alive.extend(find());
        if alive.is_empty() || start.elapsed() > GIVE_UP {
            return ended.len();
        }
        ended.extend(alive.iter().copied());
        // SIGCONT, because a suspended process does not act on SIGTERM.
        let (signals, patience): (&[Signal], _) =
            if start.elapsed() < GRACE { (&[Signal::TERM, Signal::CONT], GRACE) } else { (&[Signal::KILL], GIVE_UP) };
        for id in &alive {
            signals.iter().for_each(|&signal| _ = rustix::process::kill_process(id.pid, signal));
        }
        // What they start in order to clean up is left alone until they are gone.
        let mut delay = Duration::from_micros(500);
        while !alive.is_empty() && start.elapsed() < patience {
            pause(delay);
            delay = (delay * 2).min(Duration::from_millis(50));
            alive.retain(|id| id.is_alive());
        }
    }
}

/// The processes that `is_root` picks, and all below them.
fn with_descendants(table: &[Process], is_root: impl Fn(&Process) -> bool) -> Vec<Process> {
    let (mut found, mut rest): (Vec<Process>, Vec<Process>) = table.iter().partition(|process| is_root(process));
    let mut next = 0;
    while let Some(parent) = found.get(next).map(|process| process.id.pid) {
        found.extend(rest.extract_if(.., |process| process.parent == Some(parent)));
        next += 1;
    }
    found
}

fn ids(processes: &[Process]) -> Vec<Id> {
    let mut seen = HashSet::new();
    processes.iter().map(|process| process.id).filter(|id| seen.insert(*id)).collect()
}
