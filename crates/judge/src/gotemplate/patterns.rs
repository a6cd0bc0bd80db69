//! Sprig's functions on regular expressions. As in Go, `\d`, `\s` and `\w` are ASCII.

use gotmpl::Value;
use regex_lite::{Captures, Regex, RegexBuilder};

use super::{
    fuel::{Fuel, Metered},
    value::{Outcome, check_size, strings, text},
};

/// In bytes. A search takes time in proportion to the program and the text.
const MAX_PROGRAM: usize = 64 << 10;

pub const FUNCTIONS: &[(&str, Metered)] = &[
    ("regexMatch", |args, fuel| {
        let [pattern, within] = strings(args)?;
        Ok(Value::Bool(paid(pattern, within, fuel)?.is_match(within)))
    }),
    ("regexFind", |args, fuel| {
        let [pattern, within] = strings(args)?;
        Ok(text(paid(pattern, within, fuel)?.find(within).map_or("", |found| found.as_str())))
    }),
    ("regexReplaceAll", |args, fuel| replace(args, fuel, expand)),
    ("regexReplaceAllLiteral", |args, fuel| replace(args, fuel, |_, with, result| result.push_str(with))),
];

/// Compiles a pattern, and pays for one search of this text.
fn paid(pattern: &str, within: &str, fuel: &Fuel) -> Outcome<Regex> {
    // A counted repeat makes the program longer than the pattern.
    let program = if pattern.contains('{') { MAX_PROGRAM / 32 } else { pattern.len() };
    fuel.burn((program + 1).saturating_mul(within.len() + 64))?;
    let built = RegexBuilder::new(pattern).size_limit(MAX_PROGRAM).build();
    built.map_err(|cause| format!("diff can't use a regular expression in it: {cause}"))
}

fn expand(found: &Captures<'_>, with: &str, result: &mut String) {
    found.expand(with, result);
}

fn replace(args: &[Value], fuel: &Fuel, append: fn(&Captures<'_>, &str, &mut String)) -> Outcome {
    let [pattern, within, with] = strings(args)?;
    let references = with.matches('$').count();
    let mut result = String::new();
    let mut copied = 0;
    for found in paid(pattern, within, fuel)?.captures_iter(within) {
        let Some(whole) = found.get(0) else { continue };
        // Each search may have read on to the end.
        fuel.burn((within.len() - copied).saturating_mul(pattern.len() + 1) + with.len())?;
        check_size(result.len() + references.saturating_mul(whole.len()))?;
        result.push_str(&within[copied..whole.start()]);
        append(&found, with, &mut result);
        copied = whole.end();
    }
    Ok(text(result + &within[copied..]))
}
