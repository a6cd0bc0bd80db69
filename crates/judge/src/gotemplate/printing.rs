//! Go's `print` and `printf`. The crate's own take a whole float for an int, and every variable's number is a float.

use std::sync::LazyLock;

use gotmpl::{Template, Value};

use super::value::{Function, Outcome, check_size, list, printed, string_of, text};

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("print", |args| {
        let mut result = String::new();
        let mut is_after_text = true;
        for arg in args {
            let is_text = arg.as_str().is_some();
            result += if is_text || is_after_text { "" } else { " " };
            result += &printed(arg);
            is_after_text = is_text;
        }
        Ok(text(result))
    }),
    ("println", |args| Ok(text(args.iter().map(printed).collect::<Vec<_>>().join(" ") + "\n"))),
    ("printf", printf),
];

static ONE_VERB: LazyLock<Option<Template>> =
    LazyLock::new(|| Template::new("").parse("{{ printf (index . 0) (index . 1) }}").ok());

fn printf(args: &[Value]) -> Outcome {
    let (format, operands) = args.split_first().ok_or("takes a format")?;
    let mut operands = operands.iter();
    let mut rest = string_of(format)?;
    let mut result = String::new();
    while let Some((before, after)) = rest.split_once('%') {
        let verb_at = after.find(|c: char| !matches!(c, '0'..='9' | '+' | '-' | '#' | ' ' | '.'));
        let (flags, after) = after.split_at(verb_at.unwrap_or(after.len()));
        let verb = after.chars().next().filter(|it| it.is_ascii_alphabetic() || *it == '%');
        let verb = verb.ok_or("diff takes only a letter after a %, its flags and its width")?;
        result += before;
        match verb {
            '%' => result.push('%'),
            _ => result += &formatted(flags, verb, operands.next().ok_or("has more verbs than values")?)?,
        }
        check_size(result.len())?;
        rest = &after[1..];
    }
    if operands.next().is_some() { Err("has more values than verbs".into()) } else { Ok(text(result + rest)) }
}

fn formatted(flags: &str, verb: char, operand: &Value) -> Outcome<String> {
    for width in flags.split(|c: char| !c.is_ascii_digit()).filter(|it| !it.is_empty()) {
        check_size(width.parse().unwrap_or(usize::MAX))?;
    }
    let (verb, operand) = match (verb, operand) {
        ('e' | 'E' | 'f' | 'F' | 'g' | 'G', Value::Float(_)) => (verb, operand.clone()),
        ('v', Value::Float(_)) | ('v' | 's', Value::List(_) | Value::Map(_)) => ('s', text(printed(operand))),
        (_, Value::Float(_)) => return Ok(format!("%!{verb}(float64={})", printed(operand))),
        _ => (verb, operand.clone()),
    };
    let one_verb = ONE_VERB.as_ref().ok_or("is not available")?;
    one_verb
        .execute_to_string(&list([text(format!("%{flags}{verb}")), operand]))
        .map_err(|error| error.to_string())
}
