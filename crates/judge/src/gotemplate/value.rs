//! Template values, and how Go and Sprig convert between their types.

use std::{collections::BTreeMap, sync::Arc};

use gotmpl::Value;
use serde_json::Value as Json;

/// The most bytes in one value, or in a template's output. No object that an API server stores is much bigger.
pub const MAX_VALUE: usize = 1 << 20;
const MAX_NESTING: usize = 100;
/// What a value weighs apart from its text.
const SLOT: usize = 16;
/// The member that makes a map print as text, as a version does. No template can name it.
pub const PRINTS_AS: &str = "\0";

/// The error is why the template can't be evaluated. It never quotes a value, which may be a credential.
pub type Outcome<T = Value> = Result<T, String>;
pub type Function = fn(&[Value]) -> Outcome;

/// Every number becomes a float, as it does for core.
pub fn from_json(json: &Json) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(it) => Value::Bool(*it),
        Json::Number(number) => Value::Float(number.as_f64().unwrap_or_default()),
        Json::String(it) => text(it),
        Json::Array(items) => list(items.iter().map(from_json)),
        Json::Object(fields) => {
            map(fields.iter().map(|(key, value)| (key.as_str().into(), from_json(value))))
        }
    }
}

pub fn to_json(value: &Value) -> Json {
    let mut json = match value {
        Value::Bool(it) => (*it).into(),
        Value::Int(it) => (*it).into(),
        Value::Uint(it) => (*it).into(),
        Value::Float(it) => (*it).into(),
        Value::String(it) => (**it).into(),
        Value::List(items) => return items.iter().map(to_json).collect(),
        Value::Map(fields) => return fields.iter().map(|(key, value)| (&**key, to_json(value))).collect(),
        Value::Nil | Value::Function(_) => Json::Null,
    };
    crate::json::tidy(&mut json);
    json
}

pub fn text(text: impl AsRef<str>) -> Value {
    Value::String(text.as_ref().into())
}

pub fn list(items: impl IntoIterator<Item = Value>) -> Value {
    Value::List(items.into_iter().collect())
}

pub fn map(fields: impl IntoIterator<Item = (Arc<str>, Value)>) -> Value {
    Value::Map(Arc::new(fields.into_iter().collect::<BTreeMap<_, _>>()))
}

/// As Go's `%v` prints it.
pub fn printed(value: &Value) -> String {
    match value {
        Value::Float(float) => printed_float(*float),
        Value::List(items) => format!("[{}]", items.iter().map(printed).collect::<Vec<_>>().join(" ")),
        Value::Map(fields) if fields.contains_key(PRINTS_AS) => printed(&fields[PRINTS_AS]),
        Value::Map(fields) => {
            let fields: Vec<_> =
                fields.iter().map(|(key, value)| format!("{key}:{}", printed(value))).collect();
            format!("map[{}]", fields.join(" "))
        }
        other => other.to_string(),
    }
}

/// A million is `1e+06`.
fn printed_float(float: f64) -> String {
    let scientific = format!("{float:e}");
    let parts =
        scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)));
    match parts {
        Some((digits, power)) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        _ => float.to_string(),
    }
}

/// Its size in bytes, with shared parts counted each time. It stops early at one that is too big.
pub fn weigh(value: &Value) -> Outcome<usize> {
    fn add(value: &Value, depth: usize, total: &mut usize) -> Outcome<()> {
        *total += SLOT + value.as_str().map_or(0, str::len);
        check_size(*total)?;
        if depth > MAX_NESTING {
            return Err(format!("a value is nested over {MAX_NESTING} levels deep"));
        }
        match value {
            Value::List(items) => items.iter().try_for_each(|item| add(item, depth + 1, total)),
            Value::Map(fields) => fields.iter().try_for_each(|(key, field)| {
                *total += 4 * SLOT + key.len();
                add(field, depth + 1, total)
            }),
            _ => Ok(()),
        }
    }
    let mut total = 0;
    add(value, 0, &mut total).map(|()| total)
}

/// For a function to call before it makes something that may be far bigger than its arguments.
pub fn check_size(bytes: usize) -> Outcome<()> {
    if bytes > MAX_VALUE { Err(format!("a value is over {} MiB", MAX_VALUE >> 20)) } else { Ok(()) }
}

pub fn exactly<const N: usize>(args: &[Value]) -> Outcome<&[Value; N]> {
    args.try_into().map_err(|_| format!("takes {N} arguments, not {}", args.len()))
}

pub fn strings<const N: usize>(args: &[Value]) -> Outcome<[&str; N]> {
    let mut strings = [""; N];
    for (string, arg) in strings.iter_mut().zip(exactly::<N>(args)?) {
        *string = string_of(arg)?;
    }
    Ok(strings)
}

pub fn string_of(value: &Value) -> Outcome<&str> {
    value.as_str().ok_or_else(|| format!("wants text, and got {}", value.type_name()))
}

pub fn items_of(value: &Value) -> Outcome<&[Value]> {
    match value {
        Value::List(items) => Ok(items),
        other => Err(format!("wants a list, and got {}", other.type_name())),
    }
}

/// For a parameter of type `int`, which takes no float, and so no variable without `int` before it.
pub fn count_of(value: &Value) -> Outcome<usize> {
    match value {
        Value::Int(count) => {
            usize::try_from(*count).map_err(|_| "wants a number that isn't negative".to_owned())
        }
        other => Err(format!("wants an int, and got {}", other.type_name())),
    }
}

/// As Sprig casts: what is no number is 0.
pub fn to_int(value: &Value) -> i64 {
    match value {
        Value::Int(int) => *int,
        Value::Float(float) => float.trunc().to_string().parse().unwrap_or_default(),
        Value::Bool(it) => (*it).into(),
        Value::String(text) => text.parse().unwrap_or_default(),
        _ => 0,
    }
}
