//! Ctrl-C, SIGTERM and a closed terminal.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Result, anyhow};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::process::Cancel;

type Listener = Box<dyn Fn() + Send>;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static LISTENER: Mutex<Option<Listener>> = Mutex::new(None);

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::SeqCst)
}

/// From now on a signal calls `listener`, in place of any earlier one, and does not end the process.
pub fn listen(listener: impl Fn() + Send + 'static) -> Result<()> {
    static WATCHING: OnceLock<Result<(), String>> = OnceLock::new();
    *LISTENER.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(listener));
    WATCHING
        .get_or_init(|| watch().map_err(|error| error.to_string()))
        .clone()
        .map_err(|error| anyhow!("cannot handle signals: {error}"))?;
    if is_interrupted() {
        notify();
    }
    Ok(())
}

/// The same for work outside a runner's loop: a signal cancels what this returns.
pub fn cancel_on_signal() -> Result<Cancel> {
    let cancel = Cancel::default();
    let on_signal = cancel.clone();
    listen(move || on_signal.cancel()).map(|()| cancel)
}

fn watch() -> std::io::Result<()> {
    // Under `nohup` a hang-up is ignored, and a handler would undo that. Only a terminal can hang up.
    let hangs_up = std::io::IsTerminal::is_terminal(&std::io::stderr());
    let mut signals = Signals::new([SIGINT, SIGTERM].into_iter().chain(hangs_up.then_some(SIGHUP)))?;
    std::thread::Builder::new().spawn(move || {
        for _ in signals.forever() {
            INTERRUPTED.store(true, Ordering::SeqCst);
            notify();
        }
    })?;
    Ok(())
}

fn notify() {
    LISTENER.lock().unwrap_or_else(PoisonError::into_inner).iter().for_each(|listener| listener());
}
