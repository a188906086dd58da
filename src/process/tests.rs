use std::fs;
use std::path::PathBuf;
use std::thread;
use std::time::Instant;

use tempfile::TempDir;

use super::*;

const LONG: Duration = Duration::from_secs(120);

struct Fixture {
    folder: TempDir,
    supervisor: Supervisor,
    cancel: Cancel,
}

/// Keeps one phase, whatever is printed.
struct Always(Phase);

impl Observer for Always {
    fn output(&mut self, _: Stream, _: &[u8]) {}

    fn phase(&mut self) -> Phase {
        self.0
    }
}

impl Fixture {
    fn new() -> Fixture {
        Fixture::with_launcher(&[])
    }

    fn with_launcher(launcher: &[&str]) -> Fixture {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("tree")).unwrap();
        let supervisor = supervisor(folder.path(), launcher);
        Fixture { folder, supervisor, cancel: Cancel::default() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn shell(&self, command: &str, timeout: Duration) -> Ended {
        let env = [("OUT".into(), self.folder.path().display().to_string())];
        let job = Shell { command, cwd: &self.path("tree"), env: &env, log: &self.path("log"), timeout };
        self.supervisor.shell(&job, &self.cancel).unwrap()
    }

    fn observed(&self, command: &str, phase: Phase) -> Ended {
        let job = Job {
            command: &["sh", "-c", command].map(OsString::from),
            cwd: &self.path("tree"),
            env: &[],
            stdin: &"never read".repeat(100_000),
            log: &self.path("log"),
            timeout: LONG,
            idle_timeout: Duration::from_millis(300),
        };
        self.supervisor.run(&job, &self.cancel, Some(&mut Always(phase))).unwrap()
    }

    fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap()
    }

    /// Waits for a process to write its pid to `$OUT/name`.
    fn pid(&self, name: &str) -> Pid {
        let start = Instant::now();
        loop {
            if let Some(pid) = fs::read_to_string(self.path(name)).ok().and_then(|text| table::parse_pid(text.trim())) {
                return pid;
            }
            assert!(start.elapsed() < LONG, "no pid in {name}");
            thread::sleep(Duration::from_millis(5));
        }
    }

    fn is_alive(&self, name: &str) -> bool {
        table::get(self.pid(name)).is_some()
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        self.supervisor.end_orphans();
    }
}

fn supervisor(folder: &Path, launcher: &[&str]) -> Supervisor {
    let launcher = launcher.iter().map(|&word| word.into()).collect();
    Supervisor::new(&folder.to_string_lossy(), &folder.join("records"), launcher)
}

/// A command that runs `body` in a new session, and returns once that has called `ready`.
fn detached(name: &str, body: &str) -> String {
    format!(
        "perl -MPOSIX -e 'setsid; exec @ARGV' sh -c 'ready() {{ echo $$ > $OUT/{name}; }}; {body}' &
         until [ -s $OUT/{name} ]; do sleep 0.01; done\n"
    )
}

#[test]
fn reports_the_exit_and_logs_both_streams_in_order() {
    let fixture = Fixture::with_launcher(&["env", "LAUNCHED=yes"]);
    assert_eq!(fixture.shell("echo $LAUNCHED; echo two >&2; echo three; exit 7", LONG), Ended::Exited(7));
    assert_eq!(fixture.log(), "yes\ntwo\nthree\n");
    assert_eq!(fixture.shell("kill -9 $$", LONG), Ended::Signalled(9));
}

#[test]
fn a_missing_launcher_fails_the_job() {
    let fixture = Fixture::with_launcher(&["no-such-launcher"]);
    assert_eq!(fixture.shell("true", LONG), Ended::Exited(127));
    assert!(fixture.log().starts_with("cannot start no-such-launcher"));
}

#[test]
fn a_timeout_ends_even_a_job_that_ignores_sigterm() {
    let fixture = Fixture::new();
    let ended = fixture.shell("trap '' TERM; sleep 600 & echo $! > $OUT/child; wait", Duration::from_secs(1));
    assert_eq!(ended, Ended::TimedOut);
    assert!(!fixture.is_alive("child"));
}

#[test]
fn a_cancelled_job_can_clean_up() {
    let fixture = Fixture::new();
    let command = "trap 'sleep 0.1 && echo cleaned up; exit' TERM; echo $$ > $OUT/job; while :; do sleep 0.1; done";
    thread::scope(|scope| {
        let job = scope.spawn(|| fixture.shell(command, LONG));
        fixture.pid("job");
        fixture.cancel.cancel();
        assert_eq!(job.join().unwrap(), Ended::Cancelled);
    });
    assert!(fixture.log().ends_with("cleaned up\n"));
    assert_eq!(fixture.shell("echo started", LONG), Ended::Cancelled);
    assert_eq!(fixture.log(), "");
}

#[test]
fn strays_end_with_their_job_and_daemons_with_the_run() {
    let fixture = Fixture::new();
    let command = [
        "env -i sleep 600 & echo $! > $OUT/unmarked\n".into(),
        detached("stray", "ready; exec sleep 600"),
        detached("daemon", "cd /; ready; while echo serving; do sleep 0.01; done"),
        "ln -s \"$(command -v sleep)\" $OUT/watchman\n".into(),
        detached("server", "ready; exec $OUT/watchman 600"),
        "sleep 0.2".into(),
    ];
    assert_eq!(fixture.shell(&command.concat(), LONG), Ended::Exited(0));
    assert_eq!(fixture.shell("sleep 0.1", LONG), Ended::Exited(0));
    let names = ["unmarked", "stray", "daemon", "server"];
    assert_eq!(names.map(|name| fixture.is_alive(name)), [false, false, true, true]);

    assert_eq!(Fixture::new().supervisor.end_orphans(), 0, "another run has no say");
    _ = fs::remove_dir_all(fixture.path("records"));
    assert!(supervisor(fixture.folder.path(), &[]).end_orphans() >= 2);
    assert_eq!(names.map(|name| fixture.is_alive(name)), [false; 4]);
}

#[test]
fn a_stray_that_detaches_as_its_job_exits_is_found() {
    let fixture = Fixture::new();
    for _ in 0..30 {
        fixture.shell("(perl -MPOSIX -e 'setsid; fork and exit; exec qw(sleep 600)' &); sleep 0.005", LONG);
    }
    assert_eq!(fixture.supervisor.end_orphans(), 0);
}

#[test]
fn the_next_runner_ends_a_job_that_cleared_its_environment() {
    let fixture = Fixture::new();
    thread::scope(|scope| {
        let job = scope.spawn(|| fixture.shell("exec env -i sh -c \"echo \\$\\$ > $OUT/job; exec sleep 600\"", LONG));
        fixture.pid("job");
        while fixture.supervisor.records.read().is_empty() {
            thread::yield_now();
        }
        assert_eq!(supervisor(fixture.folder.path(), &[]).end_orphans(), 1);
        assert_eq!(job.join().unwrap(), Ended::Signalled(15));
    });
}

#[test]
fn silence_is_idleness_unless_a_tool_runs() {
    let fixture = Fixture::new();
    assert_eq!(fixture.observed("exec sleep 600", Phase::Unknown), Ended::Idle);
    assert_eq!(fixture.observed("sleep 600; exit 5", Phase::Thinking), Ended::Idle);
    assert_eq!(fixture.observed("sleep 1; exit 5", Phase::Unknown), Ended::Exited(5));
    assert_eq!(fixture.observed("exec sleep 1", Phase::Tool), Ended::Exited(0));
}

#[test]
fn a_job_that_stays_after_its_result_is_stopped() {
    assert_eq!(Fixture::new().observed("sleep 600; exit 5", Phase::Finished), Ended::Exited(0));
}

#[test]
fn a_huge_log_keeps_its_start_and_its_end() {
    let fixture = Fixture::new();
    assert_eq!(fixture.shell("echo first; head -c 100000000 /dev/zero; echo last", LONG), Ended::Exited(0));
    let log = fixture.log();
    assert!(log.len() <= 16 << 20);
    assert!(log.starts_with("first\n") && log.ends_with("last\n"));
    assert_eq!(log.matches("output left out").count(), 1);
}
