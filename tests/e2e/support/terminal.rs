//! A command on a terminal of its own, and what a person would see there.

use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use pty_process::Size;
use pty_process::blocking::Pty;
use rustix::process::{Pid, Signal, kill_process_group};
use rustix::termios::tcgetattr;

use super::process::{PATIENCE, poll};

pub struct Terminal {
    pty: Arc<Pty>,
    child: Child,
    /// The emulated screen, and every byte that was sent to it.
    seen: Arc<Mutex<(vt100::Parser, Vec<u8>)>>,
    reader: JoinHandle<()>,
    modes_at_start: String,
}

impl Terminal {
    /// Starts a sealed command as the terminal's session leader. It gets `TERM=xterm` unless it has its own.
    pub fn start(sealed: &Command, columns: u16, rows: u16) -> Terminal {
        let (pty, pts) = pty_process::blocking::open().unwrap();
        pty.resize(Size::new(rows, columns)).unwrap();
        let modes_at_start = modes(&pty);
        let command = pty_process::blocking::Command::new(sealed.get_program()).args(sealed.get_args());
        let env = sealed.get_envs().filter_map(|(name, value)| Some((name, value?)));
        let command = command.current_dir(sealed.get_current_dir().unwrap()).env_clear().env("TERM", "xterm").envs(env);
        let child = command.spawn(pts).unwrap();
        let screen = vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 0);
        let (pty, seen) = (Arc::new(pty), Arc::new(Mutex::new((screen, Vec::new()))));
        let (source, sink) = (pty.clone(), seen.clone());
        let reader = std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = (&*source).read(&mut bytes) {
                let mut sink = sink.lock().unwrap();
                sink.0.process(&bytes[..count]);
                sink.1.extend(&bytes[..count]);
            }
        });
        Terminal { pty, child, seen, reader, modes_at_start }
    }

    pub fn press(&self, keys: &str) {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
    }

    pub fn screen(&self) -> String {
        self.seen.lock().unwrap().0.screen().contents()
    }

    pub fn bytes(&self) -> String {
        String::from_utf8_lossy(&self.seen.lock().unwrap().1).into_owned()
    }

    /// Waits until one line of the screen holds all of these.
    #[track_caller]
    pub fn shows(&self, words: &[&str]) {
        let holds = |line: &str| words.iter().all(|word| line.contains(word));
        assert!(poll(PATIENCE, || self.screen().lines().any(holds)), "no line has {words:?}:\n{}", self.screen());
    }

    #[track_caller]
    pub fn stops_showing(&self, text: &str) {
        assert!(poll(PATIENCE, || !self.screen().contains(text)), "{text:?} is still there:\n{}", self.screen());
    }

    /// Sends SIGKILL to a command that must still be running.
    #[track_caller]
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        let status = self.child.wait().unwrap();
        assert_eq!(status.code(), None, "it had ended by itself:\n{}", self.screen());
    }

    /// Whether the terminal's modes are those that the command found.
    pub fn is_as_found(&self) -> bool {
        let seen = self.seen.lock().unwrap();
        modes(&self.pty) == self.modes_at_start && !seen.0.screen().bracketed_paste() && !seen.0.screen().hide_cursor()
    }

    /// Waits for the command to end with this code and to leave the terminal as it found it. Returns the last screen.
    #[track_caller]
    pub fn expect(&mut self, code: i32) -> String {
        let ended = poll(PATIENCE, || self.child.try_wait().unwrap().is_some() && self.reader.is_finished());
        assert!(ended, "still running:\n{}", self.screen());
        let status = self.child.wait().unwrap();
        assert_eq!(status.code().or(status.signal().map(|signal| 128 + signal)), Some(code), "{}", self.screen());
        assert!(self.is_as_found(), "the terminal's modes were left changed");
        self.screen()
    }
}

fn modes(pty: &Pty) -> String {
    format!("{:?}", tcgetattr(pty).unwrap())
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // Asked first, so that a runner ends its agents.
        for signal in [Signal::HUP, Signal::KILL] {
            if self.child.try_wait().unwrap().is_none() {
                kill_process_group(Pid::from_child(&self.child), signal).ok();
                poll(PATIENCE / 10, || self.child.try_wait().unwrap().is_some());
            }
        }
    }
}
