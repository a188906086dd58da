//! The thread that reads the keyboard, so that typing never waits for the runner's loop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;

use super::console::Console;
use super::terminal;

/// While this lives, the console may draw and ask.
pub struct Listener {
    console: Console,
    done: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Listener {
    pub fn start(console: &Console, answer: impl Fn(&str, &str) -> Result<()> + Send + 'static) -> Result<Listener> {
        const NAP: Duration = Duration::from_millis(100);
        let mut listener = Listener { console: console.clone(), done: Arc::default(), thread: None };
        let (shared, done) = (console.clone(), listener.done.clone());
        let listen = move || {
            shared.lock().reader = Some(thread::current());
            while !done.load(Ordering::Relaxed) {
                // With no question open, the keys are not ours: git may be asking for a signing key's passphrase.
                if !shared.lock().is_asking() {
                    thread::park();
                } else if terminal::has_input(NAP) {
                    shared.lock().read_keys(&answer);
                }
            }
        };
        let reads = console.lock().begin();
        listener.thread = reads.then(|| thread::Builder::new().spawn(listen)).transpose()?;
        Ok(listener)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.done.store(true, Ordering::Relaxed);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            thread.join().ok();
        }
        self.console.lock().end();
    }
}
