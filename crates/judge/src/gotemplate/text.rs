//! Sprig's functions on text, and its encodings.

use base64::{Engine, engine::general_purpose::STANDARD};
use gotmpl::Value;
use sha2::{Digest, Sha256};

use super::value::{
    Function, Outcome, check_size, count_of, exactly, list, printed, string_of, strings, text, to_json,
};

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("quote", |args| Ok(spaced(args, |it| quoted(&it)))),
    ("squote", |args| Ok(spaced(args, |it| format!("'{it}'")))),
    ("cat", |args| Ok(spaced(args, |it| it))),
    ("toString", |args| exactly(args).map(|[it]| text(printed(it)))),
    ("upper", |args| strings(args).map(|[it]| text(it.to_uppercase()))),
    ("lower", |args| strings(args).map(|[it]| text(it.to_lowercase()))),
    ("trim", |args| strings(args).map(|[it]| text(it.trim()))),
    ("nospace", |args| strings(args).map(|[it]| text(it.replace(char::is_whitespace, "")))),
    ("trimAll", |args| {
        let [cut, it] = strings(args)?;
        let cut: std::collections::BTreeSet<_> = cut.chars().collect();
        Ok(text(it.trim_matches(|c| cut.contains(&c))))
    }),
    ("trimPrefix", |args| strings(args).map(|[prefix, it]| text(it.strip_prefix(prefix).unwrap_or(it)))),
    ("trimSuffix", |args| strings(args).map(|[suffix, it]| text(it.strip_suffix(suffix).unwrap_or(it)))),
    ("hasPrefix", |args| strings(args).map(|[prefix, it]| Value::Bool(it.starts_with(prefix)))),
    ("hasSuffix", |args| strings(args).map(|[suffix, it]| Value::Bool(it.ends_with(suffix)))),
    ("contains", |args| strings(args).map(|[part, it]| Value::Bool(it.contains(part)))),
    ("replace", |args| strings(args).and_then(|[from, to, it]| replaced(it, from, to)).map(text)),
    ("splitList", |args| strings(args).and_then(|[separator, it]| split(it, separator)).map(list)),
    ("split", |args| {
        let [separator, it] = strings(args)?;
        let parts = split(it, separator)?.into_iter().enumerate();
        Ok(super::value::map(parts.map(|(index, part)| (format!("_{index}").into(), part))))
    }),
    ("repeat", |args| {
        let [count, it] = exactly(args)?;
        repeated(string_of(it)?, count_of(count)?).map(text)
    }),
    ("indent", |args| indented(args).map(text)),
    ("nindent", |args| indented(args).map(|it| text(format!("\n{it}")))),
    ("trunc", |args| {
        let [length, it] = exactly(args)?;
        part(string_of(it)?, 0, count_of(length)?)
    }),
    ("substr", |args| {
        let [start, end, it] = exactly(args)?;
        part(string_of(it)?, count_of(start)?, count_of(end)?)
    }),
    ("b64enc", |args| strings(args).map(|[it]| text(STANDARD.encode(it)))),
    ("b64dec", |args| {
        let [it] = strings(args)?;
        let decoded = STANDARD.decode(it.replace(['\r', '\n'], "")).ok();
        decoded.and_then(|bytes| String::from_utf8(bytes).ok()).map(text).ok_or("wants text in base64".into())
    }),
    ("sha256sum", |args| strings(args).map(|[it]| text(hex::encode(Sha256::digest(it))))),
    ("toRawJson", |args| exactly(args).map(|[it]| text(to_json(it).to_string()))),
    ("toJson", |args| exactly(args).map(|[it]| html_safe(&to_json(it).to_string()))),
    ("toPrettyJson", |args| exactly(args).map(|[it]| html_safe(&format!("{:#}", to_json(it))))),
];

/// The arguments that aren't nil, with spaces between.
fn spaced(args: &[Value], each: fn(String) -> String) -> Value {
    let given = args.iter().filter(|arg| !matches!(arg, Value::Nil));
    text(given.map(printed).map(each).collect::<Vec<_>>().join(" "))
}

/// Go and JSON differ only in how they spell rare control characters, which YAML reads alike.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn html_safe(json: &str) -> Value {
    text(json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026"))
}

fn replaced(text: &str, from: &str, to: &str) -> Outcome<String> {
    check_size(text.matches(from).count().saturating_mul(to.len()))?;
    Ok(text.replace(from, to))
}

fn repeated(text: &str, count: usize) -> Outcome<String> {
    check_size(text.len().saturating_mul(count))?;
    Ok(text.repeat(count))
}

fn indented(args: &[Value]) -> Outcome<String> {
    let [width, lines] = exactly(args)?;
    let margin = repeated(" ", count_of(width)?)?;
    Ok(margin.clone() + &replaced(string_of(lines)?, "\n", &format!("\n{margin}"))?)
}

fn split(whole: &str, separator: &str) -> Outcome<Vec<Value>> {
    check_size(whole.matches(separator).count() * size_of::<Value>())?;
    // With no separator Go gives the characters, and Rust an empty part at each end too.
    Ok(whole.split(separator).filter(|part| !separator.is_empty() || !part.is_empty()).map(text).collect())
}

fn part(whole: &str, start: usize, end: usize) -> Outcome {
    whole
        .get(start..end.min(whole.len()))
        .map(text)
        .ok_or("cuts outside the text, or within a character".into())
}
