//! Following one job to its end, asleep until it prints, exits, is cancelled or reaches a deadline.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::cancel::ring;
use super::family::Family;
use super::log::Log;
use super::{Cancel, Ended, Job, Observer, Phase, Stream};

/// How long a job may take to exit after its result, saving its session for instance.
const LINGER: Duration = Duration::from_secs(3);
/// A result may come in a file. The longer a job is silent, the longer the wait between two looks for it.
const BEAT: Duration = Duration::from_secs(3);
const MOST_BEATS: u32 = 10;
/// On macOS `poll` refuses a wait of some weeks, which a timeout may be.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

/// A pipe that becomes readable when the child exits or the job is cancelled.
pub struct Alarm {
    reader: PipeReader,
    writer: Arc<PipeWriter>,
    cancel: Cancel,
}

impl Alarm {
    pub fn new(cancel: &Cancel) -> io::Result<Alarm> {
        let (reader, writer) = io::pipe()?;
        let writer = Arc::new(writer);
        cancel.subscribe(&writer);
        Ok(Alarm { reader, writer, cancel: cancel.clone() })
    }

    /// A thread is the one way to wait for a child and for pipes that works on every platform.
    fn ring_on_exit(&self, pid: Pid) -> io::Result<()> {
        let writer = Arc::clone(&self.writer);
        let wait = move || {
            _ = retry_on_intr(|| waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));
            ring(&writer);
        };
        thread::Builder::new().stack_size(64 << 10).spawn(wait).map(drop)
    }
}

pub fn watch(mut child: Child, family: &Family, job: &Job, alarm: Alarm, mut output: Output) -> io::Result<Ended> {
    let stopped = alarm.ring_on_exit(Pid::from_child(&child)).and_then(|()| follow(family, job, &alarm, &mut output));
    // Reading goes on, so that a process with last words is not held up by a full pipe.
    family.end(|pause| {
        let start = Instant::now();
        while let Some(left) = pause.checked_sub(start.elapsed()) {
            if output.pump(None, left).is_err() {
                thread::sleep(left);
            }
        }
    });
    let drained = output.finish();
    let ended = match stopped {
        Ok(None) => {
            let status = child.wait()?;
            status.code().map_or_else(|| Ended::Signalled(status.signal().unwrap_or_default()), Ended::Exited)
        }
        Ok(Some(ended)) => {
            _ = child.try_wait();
            ended
        }
        Err(error) => {
            _ = child.try_wait();
            return Err(error);
        }
    };
    drained.map(|()| ended)
}

/// Returns why the job has to be stopped, or nothing if it exited.
fn follow(family: &Family, job: &Job, alarm: &Alarm, output: &mut Output) -> io::Result<Option<Ended>> {
    let start = Instant::now();
    let mut busy = start;
    let mut finished = None;
    loop {
        let phase = output.observer.as_mut().map_or(Phase::Tool, |observer| observer.phase());
        let mut left = job.timeout.saturating_sub(start.elapsed());
        if phase == Phase::Finished {
            left = left.min(LINGER.saturating_sub(finished.get_or_insert_with(Instant::now).elapsed()));
        } else {
            finished = None;
        }
        match phase {
            Phase::Stuck => return Ok(Some(Ended::Exited(0))),
            Phase::Finished if left.is_zero() => return Ok(Some(Ended::Exited(0))),
            _ if left.is_zero() => return Ok(Some(Ended::TimedOut)),
            Phase::Tool | Phase::Finished => busy = Instant::now(),
            Phase::Unknown | Phase::Thinking => {
                busy = busy.max(output.heard);
                if busy.elapsed() >= job.idle_timeout {
                    if phase == Phase::Thinking || !family.runs_tool(output.heard.elapsed()) {
                        return Ok(Some(Ended::Idle));
                    }
                    busy = Instant::now();
                }
                left = left.min(job.idle_timeout.saturating_sub(busy.elapsed()));
            }
        }
        if output.observer.as_ref().is_some_and(|observer| observer.looks_elsewhere()) {
            left = left.min(next_look(output.heard.elapsed()));
        }
        if output.pump(Some(&alarm.reader), left.min(LONGEST_SLEEP))? {
            return Ok(alarm.cancel.is_cancelled().then_some(Ended::Cancelled));
        }
    }
}

/// Waking the machine costs more than a look, so all jobs look on one beat.
fn next_look(silence: Duration) -> Duration {
    static FIRST_BEAT: LazyLock<Instant> = LazyLock::new(Instant::now);
    let since_beat = Duration::from_nanos((FIRST_BEAT.elapsed().as_nanos() % BEAT.as_nanos()) as u64);
    BEAT * (silence.div_duration_f64(BEAT) as u32).clamp(1, MOST_BEATS) - since_beat
}

/// A job's open pipes, and where their bytes go.
pub struct Output<'a> {
    pipes: Vec<(Stream, PipeReader)>,
    log: Log,
    observer: Option<&'a mut dyn Observer>,
    buffer: Vec<u8>,
    heard: Instant,
}

impl<'a> Output<'a> {
    pub fn new(pipes: Vec<(Stream, PipeReader)>, log: Log, observer: Option<&'a mut dyn Observer>) -> Output<'a> {
        Output { pipes, log, observer, buffer: vec![0; 32 << 10], heard: Instant::now() }
    }

    /// Waits for output and passes one piece of it on. Returns whether the alarm rang.
    fn pump(&mut self, alarm: Option<&PipeReader>, timeout: Duration) -> io::Result<bool> {
        let pipes = self.pipes.iter().map(|(_, pipe)| pipe).chain(alarm);
        let mut fds: Vec<PollFd> = pipes.map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
        match poll(&mut fds, Timespec::try_from(timeout).ok().as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let mut ready: Vec<bool> = fds.iter().map(|fd| !fd.revents().is_empty()).collect();
        let rang = alarm.is_some() && ready.pop() == Some(true);
        for index in (0..ready.len()).rev().filter(|&index| ready[index]) {
            if self.read(index)? == 0 {
                self.pipes.remove(index);
            }
        }
        Ok(rang)
    }

    fn read(&mut self, index: usize) -> io::Result<usize> {
        let (stream, pipe) = &mut self.pipes[index];
        let count = pipe.read(&mut self.buffer)?;
        if count > 0 {
            self.heard = Instant::now();
            self.log.write(&self.buffer[..count])?;
            if let Some(observer) = &mut self.observer {
                observer.output(*stream, &self.buffer[..count]);
            }
        }
        Ok(count)
    }

    /// Takes what is in the pipes now. Their end is not awaited, since a daemon may hold them open.
    fn finish(mut self) -> io::Result<()> {
        for index in 0..self.pipes.len() {
            let mut left = rustix::io::ioctl_fionread(&self.pipes[index].1)?;
            while left > 0 {
                left = left.saturating_sub(self.read(index)? as u64);
            }
        }
        self.pump(None, Duration::ZERO)?;
        // A daemon would die of SIGPIPE if nobody read.
        for (_, mut pipe) in self.pipes {
            thread::Builder::new().spawn(move || io::copy(&mut pipe, &mut io::sink()))?;
        }
        Ok(())
    }
}
