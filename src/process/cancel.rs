//! A flag that wakes those who wait on it.

use std::io::{PipeWriter, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// Stops the jobs that it is given to. Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    cancelled: bool,
    waiting: Vec<Weak<PipeWriter>>,
}

impl Cancel {
    pub fn cancel(&self) {
        let mut state = self.state();
        state.cancelled = true;
        for pipe in state.waiting.drain(..).filter_map(|pipe| pipe.upgrade()) {
            ring(&pipe);
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.state().cancelled
    }

    /// Has a byte written to `pipe` on cancellation.
    pub(super) fn subscribe(&self, pipe: &Arc<PipeWriter>) {
        let mut state = self.state();
        if state.cancelled {
            ring(pipe);
        }
        state.waiting.retain(|pipe| pipe.strong_count() > 0);
        state.waiting.push(Arc::downgrade(pipe));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Wakes the reader of `pipe`. It fails only if nobody waits any more.
pub(super) fn ring(mut pipe: &PipeWriter) {
    _ = pipe.write(&[0]);
}
