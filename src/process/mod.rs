//! Supervision of every child that can run for long: agents, setup and tests.
//!
//! A *job* is one such child and all that it starts. Agent CLIs put their shells in new Unix sessions, so a process
//! group cannot hold a job. Its processes are known by a mark in their environment as well, which also outlives a
//! runner that is killed.

mod cancel;
mod environment;
mod family;
mod log;
mod records;
mod table;
#[cfg(test)]
mod tests;
mod watch;

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Context;
use rustix::process::{Pid, Resource, Rlimit};

pub use cancel::Cancel;
use family::Family;
use log::Log;
use records::Records;
pub use records::has_job;

/// Starts a run's children and sees each to its end.
pub struct Supervisor {
    /// The name of the variable that marks this run's processes. Its value tells the job.
    mark: String,
    jobs: AtomicU64,
    records: Records,
    launcher: Vec<String>,
}

/// A setup or test command.
pub struct Shell<'a> {
    pub command: &'a str,
    pub cwd: &'a Path,
    pub env: &'a [(String, String)],
    pub log: &'a Path,
    pub timeout: Duration,
}

/// A program to run, with the launcher in front.
pub struct Job<'a> {
    pub command: &'a [OsString],
    pub cwd: &'a Path,
    pub env: &'a [(String, String)],
    pub stdin: &'a str,
    pub log: &'a Path,
    pub timeout: Duration,
    pub idle_timeout: Duration,
}

/// How a job came to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ended {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Idle,
    Cancelled,
}

impl fmt::Display for Ended {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ended::Exited(code) => write!(f, "exited with code {code}"),
            Ended::Signalled(signal) => write!(f, "was killed by signal {signal}"),
            Ended::TimedOut => f.write_str("timed out"),
            Ended::Idle => f.write_str("was idle for too long"),
            Ended::Cancelled => f.write_str("was cancelled"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// What a job's output says about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The output does not tell whether a tool runs, so its child processes must.
    Unknown,
    /// No tool runs: silence is idleness.
    Thinking,
    /// A tool runs, for as long as it needs.
    Tool,
    /// It has given its result. If it does not exit soon it is stopped, and counts as having exited with 0.
    Finished,
    /// It has said that it cannot go on, and is stopped at once. That too counts as an exit with 0.
    Stuck,
}

/// Follows a job's output.
pub trait Observer {
    fn output(&mut self, stream: Stream, bytes: &[u8]);

    /// Asked after each piece of output.
    fn phase(&mut self) -> Phase;

    /// Whether the phase can change with no output, so that it has to be asked from time to time.
    fn looks_elsewhere(&self) -> bool {
        false
    }
}

impl Supervisor {
    /// `run_token` is the same for every runner of one run, and for no other run.
    pub fn new(run_token: &str, records: &Path, launcher: Vec<String>) -> Supervisor {
        allow_open_files();
        let mark = environment::mark(run_token);
        Supervisor { records: Records::new(records, &mark), mark, jobs: AtomicU64::new(0), launcher }
    }

    /// The variable that makes any other child of ours a process of this run.
    pub fn mark(&self) -> (String, String) {
        (self.mark.clone(), "git".into())
    }

    /// Ends every process of this run, whichever runner started it, and returns their number.
    pub fn end_orphans(&self) -> usize {
        let ended = family::end_run(&self.mark, self.records.read());
        self.records.clear();
        ended
    }

    /// Runs a setup or test command, with all its output in the log.
    pub fn shell(&self, job: &Shell, cancel: &Cancel) -> anyhow::Result<Ended> {
        let &Shell { command, cwd, env, log, timeout } = job;
        let command = &["sh", "-c", command].map(OsString::from);
        self.run(&Job { command, cwd, env, stdin: "", log, timeout, idle_timeout: Duration::MAX }, cancel, None)
    }

    /// Runs a job. On return none of its processes is left, but for build daemons.
    pub fn run(&self, job: &Job, cancel: &Cancel, observer: Option<&mut dyn Observer>) -> anyhow::Result<Ended> {
        let cannot_log = || format!("cannot write {}", job.log.display());
        let mut log = Log::create(job.log).with_context(cannot_log)?;
        if cancel.is_cancelled() {
            return Ok(Ended::Cancelled);
        }
        let id = format!("{}.{}", std::process::id(), self.jobs.fetch_add(1, Ordering::Relaxed));
        let (mut command, pipes) = self.command(job, observer.is_some()).context("cannot prepare a child process")?;
        let alarm = watch::Alarm::new(cancel)?;
        let child = match command.env(&self.mark, &id).spawn() {
            Ok(child) => child,
            Err(error) => {
                let program = command.get_program().display();
                let message = format!("cannot start {program} in {}: {error}\n", job.cwd.display());
                log.write(message.as_bytes()).with_context(cannot_log)?;
                return unstartable(&error).with_context(|| message.trim_end().to_owned());
            }
        };
        // It holds the pipes' other ends.
        drop(command);
        let leader = Pid::from_child(&child);
        let _record = self.records.add(leader);
        let family = Family::new(leader, &self.mark, &id, job.cwd);
        watch::watch(child, &family, job, alarm, watch::Output::new(pipes, log, observer)).with_context(cannot_log)
    }

    fn command(&self, job: &Job, split_output: bool) -> io::Result<(Command, Vec<(Stream, io::PipeReader)>)> {
        let mut words = self.launcher.iter().map(OsString::from).chain(job.command.iter().cloned());
        let mut command = Command::new(words.next().unwrap_or_default());
        // In a group of its own, Ctrl-C reaches the runner alone, which saves the work.
        command.args(words).current_dir(job.cwd).process_group(0);
        environment::prepare(&mut command, job.cwd, job.env);
        command.stdin(if job.stdin.is_empty() { Stdio::null() } else { file_with(job.stdin)?.into() });
        let (reader, stdout) = io::pipe()?;
        let mut pipes = vec![(Stream::Stdout, reader)];
        if split_output {
            let (reader, stderr) = io::pipe()?;
            pipes.push((Stream::Stderr, reader));
            command.stderr(stderr);
        } else {
            command.stderr(stdout.try_clone()?);
        }
        command.stdout(stdout);
        Ok((command, pipes))
    }
}

/// A program that is missing or not executable is the job's failure, not ours, and gets the shell's code for it.
fn unstartable(error: &io::Error) -> Option<Ended> {
    match error.kind() {
        io::ErrorKind::NotFound => Some(Ended::Exited(127)),
        io::ErrorKind::PermissionDenied => Some(Ended::Exited(126)),
        _ => None,
    }
}

/// Unlike a pipe, a file needs no writer to wait on a child that never reads.
pub(crate) fn file_with(text: &str) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    Ok(file)
}

/// A job holds five descriptors, and macOS starts a process with a limit of 256.
fn allow_open_files() {
    const WANTED: u64 = 1024;
    let Rlimit { current, maximum } = rustix::process::getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < WANTED) {
        let current = Some(maximum.map_or(WANTED, |maximum| maximum.min(WANTED)));
        _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current, maximum });
    }
}
