//! Carries out the engine's jobs, and turns what comes of them into outcomes.

pub mod access;
pub mod branch;
pub mod call;
pub mod collect;
mod concerns;
pub mod desk;
mod dispatch;
pub mod edits;
pub mod errand;
pub mod fallback;
pub mod fast_follow;
pub mod finish;
pub mod flags;
pub mod goal;
mod history;
mod included;
pub mod interrupt;
mod jobs;
mod landing;
mod leftovers;
pub mod locate;
pub mod naming;
pub mod planner;
pub mod pool;
mod provision;
pub mod queue;
mod roll;
pub mod session;
pub mod site;
pub mod slot;
pub mod stack;
mod submodules;
pub mod sweep;
mod testing;
mod ticks;
mod workspace;

pub use dispatch::drive;
pub use session::Session;
pub use workspace::Workspace;

use crate::engine::{Engine, Key, Millis, Record, Run};

/// What is going on now, which the ledger does not hold.
pub struct Moment<'a> {
    pub engine: &'a Engine,
    /// Whether this key's job waits for `setup` in its worktree.
    pub is_setting_up: &'a dyn Fn(Key) -> bool,
}

/// Follows a run as it goes. `run` already holds all records of the same turn.
pub trait Observer {
    fn record(&mut self, run: &Run, record: &Record);

    /// What a task's agent is doing now.
    fn activity(&mut self, _run: &Run, _key: Key, _text: &str) {}

    /// Comes after all news. Returns how soon it is to come again if there is none.
    fn tick(&mut self, _moment: &Moment) -> Option<Millis> {
        None
    }

    /// Something worth knowing that the ledger does not hold.
    fn warning(&mut self, text: &str);
}
