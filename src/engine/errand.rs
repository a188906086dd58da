//! A call that no task's path asks for, under the same rules as those that one does.

use super::path::{Step, hindrance};
use super::{Engine, Key, Turn};
use crate::protocol::Role;

impl Engine {
    /// Like `advance`, but decides on this one call alone. A turn with no job and no time to wake means that it is
    /// not to be made: the task has ended, the engine has stopped, or a question is in the way.
    pub fn request(&mut self, key: Key, role: Role) -> Turn {
        if self.stop.is_none() && self.run()[key].end.is_none() {
            self.take(key, hindrance(self.run(), key).unwrap_or(Step::Call(role)));
        }
        std::mem::take(&mut self.turn)
    }
}
