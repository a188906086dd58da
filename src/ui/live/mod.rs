//! The live view, and questions asked in place.
//!
//! `board` says what each task is doing, `frame` lays that out, `console` decides what is on the screen and who
//! is asked what, `draft` is the answer being typed, and `terminal` is the only code that touches the device.

mod board;
mod console;
mod draft;
mod frame;
mod listener;
mod terminal;
#[cfg(test)]
mod tests;

pub use board::Board;
pub use console::{Ask, Console};
pub use listener::Listener;
