//! Text from a Node, made safe for YAML and for a terminal.

use std::fmt::Write as _;

/// It ends a line for some YAML reader, drives a terminal, or can't be seen.
fn is_hidden(c: char) -> bool {
    c.is_control() || (!c.is_ascii() && c.escape_debug().len() > 1)
}

/// Spells out such characters as a double-quoted YAML scalar would.
pub(super) fn on_one_line(text: &str) -> String {
    let mut line = String::new();
    for c in text.chars() {
        match u16::try_from(u32::from(c)) {
            _ if !is_hidden(c) => line.push(c),
            Ok(code) => write!(line, "\\u{code:04X}").unwrap_or_default(),
            Err(_) => write!(line, "\\U{:08X}", u32::from(c)).unwrap_or_default(),
        }
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_ends_a_line_or_drives_a_terminal() {
        assert_eq!(
            on_one_line("a\n\r\u{85}\u{2028}\u{1b}\u{9b}\u{202e}\u{fffe}\u{e0001}"),
            r"a\u000A\u000D\u0085\u2028\u001B\u009B\u202E\uFFFE\U000E0001"
        );
        assert_eq!(on_one_line("Zürich \"東\" \\"), "Zürich \"東\" \\");
    }
}
