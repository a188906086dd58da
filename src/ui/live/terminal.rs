//! The terminal: a frame that is drawn over itself on stderr, and keys from stdin.
//!
//! The cursor stays visible and the screen is never switched, so that even a killed runner leaves little to mend.

use std::io::{IsTerminal, Write, stderr, stdin};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Signal, kill_current_process_group};
use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector, SpecialCodeIndex, Termios};

use super::frame::{Line, Size};

/// `_POSIX_VDISABLE`.
const NO_KEY: u8 = if cfg!(target_os = "linux") { 0 } else { 0xff };
const MARK_PASTES: (&str, &str) = ("\x1b[?2004h", "\x1b[?2004l");

pub fn can_draw() -> bool {
    stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| !term.is_empty() && term != "dumb")
}

pub fn can_ask() -> bool {
    stdin().is_terminal() && stderr().is_terminal()
}

/// A background job that read the terminal or changed its modes would be stopped, and its agents left unwatched.
pub fn is_foreground() -> bool {
    // It is 0 if its leader is outside the container, and rustix cannot return that.
    let own = nix::unistd::getpgrp().as_raw();
    // The call fails for any but our controlling terminal, and on no other does job control apply.
    let behind = |stream: BorrowedFd| termios::tcgetpgrp(stream).is_ok_and(|group| group.as_raw_pid() != own);
    !(behind(stdin().as_fd()) || behind(stderr().as_fd()))
}

/// Whether the process was stopped since the last look. The shell has then had the terminal.
pub fn was_stopped() -> bool {
    static CONTINUED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
        let flag = Arc::default();
        signal_hook::flag::register(signal_hook::consts::SIGCONT, Arc::clone(&flag)).ok();
        flag
    });
    CONTINUED.swap(false, Ordering::Relaxed)
}

/// Does what Ctrl-Z would have done, and returns when the job goes on.
pub fn suspend() {
    kill_current_process_group(Signal::TSTP).ok();
    // Another thread may get the signal, and this one must not take the terminal again before it has.
    std::thread::sleep(Duration::from_millis(100));
}

pub fn size() -> Size {
    let size = termios::tcgetwinsize(stderr()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
    size.map_or(Size { columns: 80, rows: 24 }, |size| Size { columns: size.ws_col.into(), rows: size.ws_row.into() })
}

/// A terminal that has gone away must not stop a run.
fn write(text: &str) {
    stderr().write_all(text.as_bytes()).ok();
}

#[derive(Default)]
pub struct Screen {
    /// The cursor is at the end of the last line.
    drawn: Vec<Line>,
}

impl Screen {
    /// Prints styled text for good, and puts `frame` under it in place of the last one.
    pub fn draw(&mut self, above: &str, frame: Vec<Line>) {
        if above.is_empty() && frame == self.drawn {
            return;
        }
        let mut text = above.to_owned() + &frame.iter().map(Line::to_string).collect::<Vec<_>>().join("\n");
        if AutoStream::choice(&stderr()) == ColorChoice::Never {
            text = anstream::adapter::strip_str(&text).to_string();
        }
        if !self.drawn.is_empty() {
            // A window that has become narrower has wrapped what was drawn.
            let columns = size().columns;
            let rows: usize = self.drawn.iter().map(|line| line.columns().div_ceil(columns).max(1)).sum();
            // Clearing from the top left corner makes some terminals copy the screen to their history.
            text.insert_str(0, &format!("\r\x1b[K{}", "\x1b[A\x1b[K".repeat(rows - 1)));
        }
        write(&text);
        self.drawn = frame;
    }

    /// Leaves the frame where it is, since others have written below it.
    pub fn forget(&mut self) {
        self.drawn.clear();
    }
}

pub fn has_input(within: Duration) -> bool {
    let (stdin, within) = (stdin(), Timespec::try_from(within).unwrap_or_default());
    poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&within)).is_ok_and(|ready| ready > 0)
}

/// What has been typed, without waiting. `None` at the end of input.
pub fn read() -> Option<Vec<u8>> {
    let mut bytes = [0; 4096];
    if !has_input(Duration::ZERO) {
        return Some(Vec::new());
    }
    match rustix::io::read(stdin(), &mut bytes) {
        Err(Errno::INTR | Errno::AGAIN) => Some(Vec::new()),
        Ok(0) | Err(_) => None,
        Ok(count) => Some(bytes[..count].to_vec()),
    }
}

/// Drops what was typed before a question was shown, which cannot be its answer. Returns whether input has ended.
pub fn drop_typeahead() -> bool {
    let ended = std::iter::repeat_with(read).take(64).any(|bytes| bytes.is_none());
    termios::tcflush(stdin(), QueueSelector::IFlush).ok();
    ended
}

/// While this lives, keys come one by one and unechoed, so that a redraw cannot wipe out a half-typed answer.
pub struct Keys(Termios);

impl Keys {
    pub fn take() -> Option<Keys> {
        let found = termios::tcgetattr(stdin()).ok()?;
        let mut modes = found.clone();
        modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
        modes.special_codes[SpecialCodeIndex::VMIN] = 1;
        modes.special_codes[SpecialCodeIndex::VTIME] = 0;
        // Their signals would leave no time to put the modes back. Ctrl-C is handled, and stays a signal.
        modes.special_codes[SpecialCodeIndex::VSUSP] = NO_KEY;
        modes.special_codes[SpecialCodeIndex::VQUIT] = NO_KEY;
        termios::tcsetattr(stdin(), OptionalActions::Now, &modes).ok()?;
        write(MARK_PASTES.0);
        Some(Keys(found))
    }
}

impl Drop for Keys {
    fn drop(&mut self) {
        if is_foreground() {
            termios::tcsetattr(stdin(), OptionalActions::Now, &self.0).ok();
            write(MARK_PASTES.1);
        }
    }
}
