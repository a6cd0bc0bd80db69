//! Roughly how many bytes of memory parsed JSON takes. For small maps that is a hundred times their text.

use serde_json::Value as Json;

/// The least that the allocator hands out, and the size of a value.
const SLOT: usize = 32;
/// One node of a map's tree, which is often half empty.
const TREE_NODE: usize = 640;
const ENTRIES_PER_NODE: usize = 6;

pub fn footprint(json: &Json) -> usize {
    match json {
        Json::Null | Json::Bool(_) | Json::Number(_) => 0,
        Json::String(text) => of_text(text),
        Json::Array(items) => of_list(items.iter().map(footprint)),
        Json::Object(fields) => of_map(fields.iter().map(|(key, value)| (key.as_str(), footprint(value)))),
    }
}

pub(crate) fn of_text(text: &str) -> usize {
    SLOT + text.len()
}

pub(crate) fn of_list(items: impl Iterator<Item = usize>) -> usize {
    items.map(|item| SLOT + item).sum()
}

pub(crate) fn of_map<'a>(entries: impl ExactSizeIterator<Item = (&'a str, usize)>) -> usize {
    let tree = entries.len().div_ceil(ENTRIES_PER_NODE) * TREE_NODE;
    tree + entries.map(|(key, value)| of_text(key) + value).sum::<usize>()
}
