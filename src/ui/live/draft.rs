//! An answer as it is typed, with the editing keys of a plain terminal line.

use crate::ui::text::plain;

#[derive(Debug, PartialEq)]
pub enum Input {
    Entered(String),
    /// Ctrl-D on an empty line.
    Ended,
    /// Ctrl-Z.
    Suspended,
}

#[derive(Default)]
pub struct Draft {
    /// A character may come in two reads.
    bytes: Vec<u8>,
    /// The escape sequence that is being read, without its first byte.
    sequence: Option<Vec<u8>>,
    /// A pasted line break is text. Otherwise the lines of a paste would answer one question each.
    pasting: bool,
}

impl Draft {
    pub fn text(&self) -> String {
        plain(&String::from_utf8_lossy(&self.bytes))
    }

    pub fn feed(&mut self, byte: u8) -> Option<Input> {
        if self.continues_sequence(byte) {
            return None;
        }
        match byte {
            0x1b => self.sequence = Some(Vec::new()),
            b'\r' | b'\n' if self.pasting => self.bytes.push(b'\n'),
            b'\r' | b'\n' => return Some(Input::Entered(std::mem::take(self).text().trim().into())),
            _ if self.pasting => self.bytes.push(byte),
            // Ctrl-D, Ctrl-Z, Backspace in its two forms, Ctrl-U and Ctrl-W.
            0x04 if self.bytes.is_empty() => return Some(Input::Ended),
            0x1a => return Some(Input::Suspended),
            0x7f | 0x08 => self.keep(|text| text.char_indices().next_back().map_or(0, |(last, _)| last)),
            0x15 => self.bytes.clear(),
            0x17 => self.keep(|text| text.trim_end().trim_end_matches(|c: char| !c.is_whitespace()).len()),
            _ => self.bytes.push(byte),
        }
        None
    }

    fn keep(&mut self, length: impl Fn(&str) -> usize) {
        let text = self.text();
        self.bytes = text[..length(&text)].into();
    }

    /// Swallows arrow and function keys. After a lone Esc, the next key counts as usual.
    fn continues_sequence(&mut self, byte: u8) -> bool {
        let Some(mut sequence) = self.sequence.take() else { return false };
        sequence.push(byte);
        match &sequence[..] {
            b"[200~" => self.pasting = true,
            b"[201~" => self.pasting = false,
            b"[" | b"O" | [b'[', .., 0x20..0x40] => self.sequence = Some(sequence),
            [_] | [.., 0..0x20] => return false,
            _ => {}
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::{Draft, Input};

    fn typed(keys: &str) -> Vec<Input> {
        let mut draft = Draft::default();
        keys.bytes().filter_map(|byte| draft.feed(byte)).collect()
    }

    #[test]
    fn keys_edit_the_line() {
        for (keys, line) in [
            ("né\x7fo\n", "no"),
            ("wrong\x15right\r", "right"),
            ("retry with  this \x17that\n", "retry with  that"),
            ("a\x1b[A\x1b[1;5C\x1bOPb\n", "ab"),
            ("\x1bskip\x04\n", "skip"),
            ("\x1b[200~one\ntwo\x1b[201~ three\n", "one\ntwo three"),
        ] {
            assert_eq!(typed(keys), [Input::Entered(line.into())], "{keys:?}");
        }
        assert_eq!(typed("x\x7f\x7f\x04"), [Input::Ended]);
    }
}
