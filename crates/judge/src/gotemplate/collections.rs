//! Sprig's functions on lists, maps, numbers and empty values.

use std::collections::BTreeSet;

use gotmpl::Value;

use super::value::{
    Function, Outcome, check_size, count_of, exactly, items_of, list, map, printed, string_of, strings, text,
    to_int, to_json,
};

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("default", |args| match args {
        [_, given] if given.is_truthy() => Ok(given.clone()),
        [fallback] | [fallback, _] => Ok(fallback.clone()),
        _ => Err("takes 1 or 2 arguments".into()),
    }),
    ("empty", |args| exactly(args).map(|[it]| Value::Bool(!it.is_truthy()))),
    ("coalesce", |args| Ok(or_nil(args.iter().find(|it| it.is_truthy())))),
    ("all", |args| Ok(Value::Bool(args.iter().all(Value::is_truthy)))),
    ("any", |args| Ok(Value::Bool(args.iter().any(Value::is_truthy)))),
    ("ternary", |args| match exactly(args)? {
        [chosen, _, Value::Bool(true)] | [_, chosen, Value::Bool(false)] => Ok(chosen.clone()),
        _ => Err("wants true or false last".into()),
    }),
    ("fail", |_| Err("the template turns these variables down".into())),
    ("list", |args| Ok(list(args.iter().cloned()))),
    ("first", |args| only_list(args).map(|items| or_nil(items.first()))),
    ("last", |args| only_list(args).map(|items| or_nil(items.last()))),
    ("rest", |args| only_list(args).map(|items| list(items.iter().skip(1).cloned()))),
    ("compact", |args| only_list(args).map(|items| list(items.iter().filter(|it| it.is_truthy()).cloned()))),
    ("uniq", |args| {
        let mut seen = BTreeSet::new();
        Ok(list(only_list(args)?.iter().filter(|it| seen.insert(to_json(it).to_string())).cloned()))
    }),
    ("sortAlpha", |args| {
        let mut sorted = texts(only_list(args)?);
        sorted.sort();
        Ok(list(sorted.into_iter().map(text)))
    }),
    ("append", |args| {
        let [items, last] = exactly(args)?;
        Ok(list(items_of(items)?.iter().chain([last]).cloned()))
    }),
    ("prepend", |args| {
        let [items, first] = exactly(args)?;
        Ok(list([first].into_iter().chain(items_of(items)?).cloned()))
    }),
    ("concat", |args| Ok(list(args.iter().map(items_of).collect::<Outcome<Vec<_>>>()?.concat()))),
    ("has", |args| match exactly(args)? {
        [_, Value::Nil] => Ok(Value::Bool(false)),
        [wanted, items] => Ok(Value::Bool(items_of(items)?.contains(wanted))),
    }),
    ("join", |args| {
        let [separator, items] = exactly(args)?;
        let separator = string_of(separator)?;
        let parts = texts(items_of(items).unwrap_or(std::slice::from_ref(items)));
        check_size(parts.len().saturating_mul(separator.len()))?;
        Ok(text(parts.join(separator)))
    }),
    ("until", |args| {
        let [end] = exactly(args)?;
        check_size(count_of(end)?.saturating_mul(size_of::<Value>()))?;
        Ok(list((0..to_int(end)).map(Value::Int)))
    }),
    ("dict", |args| {
        let pair =
            |pair: &[Value]| (printed(&pair[0]).into(), pair.get(1).cloned().unwrap_or_else(|| text("")));
        Ok(map(args.chunks(2).map(pair)))
    }),
    ("get", |args| member(args).map(|it| it.cloned().unwrap_or_else(|| text("")))),
    ("hasKey", |args| member(args).map(|it| Value::Bool(it.is_some()))),
    // Go gives them in any order, so a class that is to stay stable sorts them.
    ("keys", |args| match exactly(args)? {
        [Value::Map(fields)] => Ok(list(fields.keys().map(text))),
        _ => Err("wants a map".into()),
    }),
    ("dig", |args| {
        let [keys @ .., fallback, root] = args else { return Err("takes keys, a default and a map".into()) };
        let keys = keys.iter().map(string_of).collect::<Outcome<Vec<_>>>()?;
        Ok(keys.into_iter().try_fold(root, Value::field).unwrap_or(fallback).clone())
    }),
    ("int", |args| exactly(args).map(|[it]| Value::Int(to_int(it)))),
    ("int64", |args| exactly(args).map(|[it]| Value::Int(to_int(it)))),
    ("atoi", |args| strings(args).map(|[it]| Value::Int(it.parse().unwrap_or_default()))),
    ("float64", |args| exactly(args).map(|[it]| Value::Float(printed(it).parse().unwrap_or_default()))),
    ("add1", |args| exactly(args).map(|[it]| Value::Int(to_int(it).wrapping_add(1)))),
    ("add", |args| fold(args, i64::checked_add)),
    ("sub", |args| fold(exactly::<2>(args)?, i64::checked_sub)),
    ("mul", |args| fold(args, i64::checked_mul)),
    ("div", |args| fold(exactly::<2>(args)?, i64::checked_div)),
    ("mod", |args| fold(exactly::<2>(args)?, i64::checked_rem)),
    ("max", |args| fold(args, |a, b| Some(a.max(b)))),
    ("min", |args| fold(args, |a, b| Some(a.min(b)))),
];

fn or_nil(value: Option<&Value>) -> Value {
    value.cloned().unwrap_or(Value::Nil)
}

fn only_list(args: &[Value]) -> Outcome<&[Value]> {
    exactly(args).and_then(|[items]| items_of(items))
}

fn texts(items: &[Value]) -> Vec<String> {
    items.iter().filter(|it| !matches!(it, Value::Nil)).map(printed).collect()
}

fn member(args: &[Value]) -> Outcome<Option<&Value>> {
    match exactly(args)? {
        [fields @ (Value::Map(_) | Value::Nil), key] => Ok(fields.field(string_of(key)?)),
        _ => Err("wants a map".into()),
    }
}

fn fold(args: &[Value], step: fn(i64, i64) -> Option<i64>) -> Outcome {
    let mut numbers = args.iter().map(to_int);
    let first = numbers.next().ok_or("takes at least one number")?;
    numbers.try_fold(first, step).map(Value::Int).ok_or("overflows, or divides by 0".into())
}
