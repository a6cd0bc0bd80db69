//! A parsed document that remembers its lines.

use std::rc::Rc;

use serde_json::Value as Json;

use crate::footprint;

/// Cheap to clone, so an alias costs nothing until it is expanded.
#[derive(Debug, Clone)]
pub struct Node {
    pub line: usize,
    pub value: Value,
}

#[derive(Debug, Clone)]
pub enum Value {
    Null,
    Text(Rc<str>),
    /// Unquoted, and a boolean or a number to kubectl.
    Literal(Rc<str>),
    List(Rc<[Node]>),
    /// Sorted by key.
    Map(Rc<[(Rc<str>, Node)]>),
    /// The value of a key that was given twice. It is an error only in an object that matters.
    Conflict(Rc<str>),
}

/// What is wrong, and on which line of the file being read.
#[derive(Debug)]
pub struct Flaw {
    pub line: usize,
    pub cause: String,
}

impl Value {
    /// An unquoted scalar as kubectl reads it, which is YAML 1.1: `yes`, `off` and `1_000` are not text.
    pub fn plain(text: &str) -> Self {
        if matches!(text, "" | "~" | "null" | "Null" | "NULL") {
            Self::Null
        } else if literal(text).is_some() {
            Self::Literal(text.into())
        } else {
            Self::Text(text.into())
        }
    }
}

impl Node {
    pub fn flaw(&self, cause: impl Into<String>) -> Flaw {
        Flaw { line: self.line, cause: cause.into() }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        let Value::Map(entries) = &self.value else { return None };
        let index = entries.binary_search_by(|(it, _)| (**it).cmp(key)).ok()?;
        Some(&entries[index].1)
    }

    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn unambiguous(&self) -> Result<&Self, Flaw> {
        match &self.value {
            Value::Conflict(cause) => Err(self.flaw(&**cause)),
            _ => Ok(self),
        }
    }

    /// A map less one key.
    #[must_use]
    pub fn without(&self, key: &str) -> Self {
        let Value::Map(entries) = &self.value else { return self.clone() };
        let others = entries.iter().filter(|(it, _)| &**it != key).cloned();
        Self { line: self.line, value: Value::Map(others.collect()) }
    }

    /// Fails before it takes more than `max_mib` of memory.
    pub fn to_json(&self, max_mib: usize) -> Result<Json, Flaw> {
        if self.footprint() > max_mib << 20 {
            return Err(self.flaw(format!(
                "it would take over {max_mib} MiB of memory, far more than a real one does: make it smaller"
            )));
        }
        self.converted()
    }

    fn footprint(&self) -> usize {
        match &self.value {
            Value::Null | Value::Literal(_) | Value::Conflict(_) => 0,
            Value::Text(text) => footprint::of_text(text),
            Value::List(items) => footprint::of_list(items.iter().map(Self::footprint)),
            Value::Map(entries) => {
                footprint::of_map(entries.iter().map(|(key, node)| (&**key, node.footprint())))
            }
        }
    }

    fn converted(&self) -> Result<Json, Flaw> {
        Ok(match &self.unambiguous()?.value {
            Value::Null | Value::Conflict(_) => Json::Null,
            Value::Text(text) => (**text).into(),
            Value::Literal(text) => literal(text).unwrap_or_default(),
            Value::List(items) => items.iter().map(Node::converted).collect::<Result<_, _>>()?,
            Value::Map(entries) => (entries.iter())
                .map(|(key, node)| Ok((&**key, node.converted()?)))
                .collect::<Result<_, _>>()?,
        })
    }
}

/// Whatever their lines.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        match (&self.value, &other.value) {
            (Value::Null, Value::Null) => true,
            (Value::Text(a), Value::Text(b)) => a == b,
            (Value::Literal(a), Value::Literal(b)) => literal(a) == literal(b),
            (Value::List(a), Value::List(b)) => a == b,
            (Value::Map(a), Value::Map(b)) => a == b,
            _ => false,
        }
    }
}

fn literal(text: &str) -> Option<Json> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            Some(true.into())
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Some(false.into())
        }
        ".nan" | ".NaN" | ".NAN" => Some(Json::Null),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => {
            number(&text.replace('_', ""))
        }
        _ => None,
    }
}

fn number(text: &str) -> Option<Json> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if matches!(unsigned, ".inf" | ".Inf" | ".INF") {
        return Some(Json::Null);
    }
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if !digits.starts_with(['+', '-'])
        && let Ok(magnitude) = u64::from_str_radix(digits, radix)
    {
        let negative = 0_i64.checked_sub_unsigned(magnitude).filter(|_| text.starts_with('-'));
        return Some(negative.map_or(magnitude.into(), Json::from));
    }
    // A checksum such as 12345e678 overflows, and so stays text.
    text.parse::<f64>().ok().filter(|float| float.is_finite()).map(Json::from)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn unquoted_scalars_mean_what_they_mean_to_kubectl() {
        let read = |text| Node { line: 1, value: Value::plain(text) }.to_json(1).unwrap();
        for (text, value) in [
            ("yes", json!(true)),
            ("Off", json!(false)),
            ("n", json!(false)),
            ("~", json!(null)),
            ("0", json!(0)),
            ("-3", json!(-3)),
            ("0644", json!(420)),
            ("0x1F", json!(31)),
            ("1_000", json!(1000)),
            ("1.10", json!(1.1)),
            ("08", json!(8.0)),
            ("12e3", json!(12000.0)),
        ] {
            assert_eq!(read(text), value, "{text}");
        }
        for text in
            ["1.33.1", "yEs", "12345e678", "2026-01-02", "1:30", "-", "+inf", "0x", "0x+1", "inf", "5m"]
        {
            assert_eq!(read(text), json!(text));
        }
    }
}
