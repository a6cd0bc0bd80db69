//! From a file, a directory or standard input to text.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

const MAX_MIB: u64 = 64;

/// The bytes that an input may still have.
pub struct Allowance(u64);

impl Default for Allowance {
    fn default() -> Self {
        Self(MAX_MIB << 20)
    }
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// What to call a path in a message.
pub fn name(path: &Path) -> String {
    if is_stdin(path) { "standard input".to_owned() } else { path.display().to_string() }
}

/// In a fixed order.
pub fn files_of(input: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    if !is_stdin(input) && input.is_dir() {
        walk(input, &mut BTreeSet::new(), &mut files)?;
    } else {
        files.push(input.to_owned());
    }
    Ok(files)
}

/// Hands `each` the name and text of every file of one input.
pub fn for_each_file(
    input: &Path,
    allowance: &mut Allowance,
    mut each: impl FnMut(&str, &str) -> Result<()>,
) -> Result<()> {
    for file in files_of(input)? {
        let bytes =
            read_at_most(&file, allowance.0 + 1).with_context(|| format!("can't read {}", name(&file)))?;
        let text = decode(&bytes);
        allowance.0 = allowance.0.checked_sub(bytes.len().max(text.len()) as u64).with_context(|| {
            format!("{} is over {MAX_MIB} MiB: split it, or leave out the other kinds", name(input))
        })?;
        drop(bytes);
        ensure!(
            !text.contains('\0'),
            "{} is not text: give it YAML or JSON, in UTF-8 or UTF-16 and not compressed",
            name(&file)
        );
        each(&name(&file), &text)?;
    }
    Ok(())
}

fn read_at_most(file: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let reader: Box<dyn Read> =
        if is_stdin(file) { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
    let mut bytes = Vec::new();
    reader.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// `seen` keeps a loop of symbolic links finite.
fn walk(directory: &Path, seen: &mut BTreeSet<PathBuf>, files: &mut Vec<PathBuf>) -> Result<()> {
    let unreadable = || format!("can't read {}", directory.display());
    if !seen.insert(directory.canonicalize().with_context(unreadable)?) {
        return Ok(());
    }
    let entries: io::Result<BTreeSet<_>> =
        fs::read_dir(directory).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    for path in entries.with_context(unreadable)? {
        if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) {
            continue;
        }
        let has_extension = |wanted| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(wanted));
        if path.is_dir() {
            walk(&path, seen, files)?;
        } else if ["yaml", "yml", "json"].into_iter().any(has_extension) {
            files.push(path);
        }
    }
    Ok(())
}

/// As in kubectl, a byte that makes no sense becomes U+FFFD, so a comment in Latin-1 does no harm.
fn decode(bytes: &[u8]) -> String {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        char::decode_utf16(bytes.as_chunks().0.iter().copied().map(unit))
            .map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER))
            .collect()
    };
    let mut text: String = match bytes {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => utf16(u16::from_le_bytes),
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    };
    // Files joined by `cat` have a byte-order mark wherever one of them began.
    if text.contains('\u{FEFF}') {
        text.retain(|c| c != '\u{FEFF}');
    }
    text
}
