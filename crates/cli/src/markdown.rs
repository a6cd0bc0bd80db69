//! Text from the input or a cluster, in Markdown that shows it as it is.

use crate::output::line;

/// GitHub takes 65,536 characters.
pub const MAX_LENGTH: usize = 60_000;
const MAX_CODE: usize = 400;

/// Our sentences quote the input, so any word that Markdown or a forge could make something of becomes code.
pub fn prose(text: &str) -> String {
    let is_plain = |word: &str| {
        let bare = word.trim_start_matches('(').trim_end_matches([',', '.', ':', ';', ')']);
        let is_word =
            |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '\'');
        word.is_empty() || bare.split('-').all(is_word)
    };
    let words = text.split(' ').map(|word| match word.strip_suffix(',') {
        _ if is_plain(word) => word.to_owned(),
        Some(listed) if !listed.is_empty() => code(listed) + ",",
        _ => code(word),
    });
    words.collect::<Vec<_>>().join(" ")
}

pub fn code(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_CODE)];
    let ellipsis = if kept.len() < text.len() { "…" } else { "" };
    let kept = line(kept);
    let longest_run = kept.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest_run + 1);
    let pad = if longest_run > 0 { " " } else { "" };
    format!("{fence}{pad}{kept}{ellipsis}{pad}{fence}")
}
