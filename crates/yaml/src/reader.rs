//! From text to documents, within limits. JSON is read as the YAML that it is.

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, Tag, options};

use crate::node::{Flaw, Node, Value};

pub const MAX_DEPTH: usize = 128;
/// Several times what 64 MiB of real manifests hold.
const MAX_VALUES: usize = 10_000_000;
/// In memory at one time: those of one object, and those that anchors keep. An API server takes 3 MiB at most.
const MAX_HELD: usize = 1_000_000;
/// The parser remembers each of these.
const MAX_ANCHORS: usize = 500_000;
const MAX_TAG_DIRECTIVES: usize = 100_000;
/// What all the aliases of one input may stand for, in bytes.
const MAX_ALIASED: usize = 64 << 20;
/// What a value weighs apart from its text.
const VALUE_WEIGHT: usize = 32;

/// Reads the files of one input, which share its limits.
#[derive(Default)]
pub struct Reader {
    values: usize,
    held: usize,
    aliased: usize,
}

/// A finished value, and how big it would be with its aliases expanded.
#[derive(Clone)]
struct Measured {
    node: Node,
    weight: usize,
    height: usize,
}

/// A list or map whose end is yet to come. A map's children are its keys and values in turn.
struct Open {
    line: usize,
    anchor: usize,
    is_list: bool,
    /// For a list whose items are handed over one by one, the values that were held when it began.
    objects_after: Option<usize>,
    children: Vec<Node>,
    weight: usize,
    height: usize,
}

impl Open {
    fn new(line: usize, anchor: usize, is_list: bool, objects_after: Option<usize>) -> Self {
        Self { line, anchor, is_list, objects_after, children: Vec::new(), weight: VALUE_WEIGHT, height: 1 }
    }

    fn add(&mut self, child: Measured) {
        self.weight += child.weight;
        self.height = self.height.max(child.height + 1);
        self.children.push(child.node);
    }

    fn close(self) -> Result<Measured, Flaw> {
        let value = if self.is_list { Value::List(self.children.into()) } else { map(&self.children)? };
        Ok(Measured { node: Node { line: self.line, value }, weight: self.weight, height: self.height })
    }
}

/// What is handed over at a time.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Portion {
    Document,
    /// A document, but each item of a list by itself. All of a fleet may be in one.
    Object,
}

impl Reader {
    /// Hands `each` every document. The items of a list, or of a document's `items`, come one by one instead.
    pub fn for_each_object(
        &mut self,
        text: &str,
        mut each: impl FnMut(&Node) -> Result<(), Flaw>,
    ) -> Result<(), Flaw> {
        if !is_json_stream(text) {
            return self.parse(text, 0, Portion::Object, &mut each);
        }
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
        let mut start = 0;
        let mut lines_before = 0;
        while values.next().is_some() {
            let part = text.get(start..values.byte_offset()).unwrap_or_default();
            self.parse(part, lines_before, Portion::Object, &mut each)?;
            lines_before += part.matches('\n').count();
            start = values.byte_offset();
        }
        Ok(())
    }

    /// The first document, if there is one.
    pub fn first_document(text: &str) -> Result<Option<Node>, Flaw> {
        let mut first = None;
        Self::default().parse(text, 0, Portion::Document, &mut |document| {
            first.get_or_insert_with(|| document.clone());
            Ok(())
        })?;
        Ok(first)
    }

    fn parse(
        &mut self,
        text: &str,
        lines_before: usize,
        portion: Portion,
        each: &mut impl FnMut(&Node) -> Result<(), Flaw>,
    ) -> Result<(), Flaw> {
        if text.matches("%TAG").nth(MAX_TAG_DIRECTIVES).is_some() {
            let cause =
                format!("over {MAX_TAG_DIRECTIVES} %TAG directives, which no manifest needs: remove them");
            return Err(Flaw { line: lines_before + 1, cause });
        }
        let mut open: Vec<Open> = Vec::new();
        let mut anchors: HashMap<usize, Measured> = HashMap::new();
        // The values that were held when the last anchor was set, and so may be held by it.
        let mut anchored = 0;
        for event in Parser::new_from_str_with_options(text, options! { emit_comments: false }) {
            let (event, span) = event.map_err(|error| syntax_flaw(&error, text, lines_before))?;
            let line = lines_before + span.start.line();
            let (done, anchor) = match event {
                Event::Scalar(text, style, anchor, tag) => {
                    let node = Node { line, value: scalar(&text, style, tag.as_deref()) };
                    (Measured { node, weight: VALUE_WEIGHT + text.len(), height: 0 }, anchor)
                }
                Event::Alias(anchor) => (self.expand(anchors.get(&anchor), line)?, 0),
                Event::SequenceStart(_, anchor, _) | Event::MappingStart(_, anchor, _) => {
                    let is_list = matches!(event, Event::SequenceStart(..));
                    let lists_objects =
                        portion == Portion::Object && is_list && anchor == 0 && expects_objects(&open);
                    open.push(Open::new(line, anchor, is_list, lists_objects.then_some(self.held)));
                    continue;
                }
                Event::SequenceEnd | Event::MappingEnd => {
                    let Some(finished) = open.pop() else { continue };
                    let anchor = finished.anchor;
                    (finished.close()?, anchor)
                }
                _ => continue,
            };
            self.admit(&done, open.len(), anchor)?;
            let Some(parent) = open.last_mut() else {
                anchors = HashMap::new();
                anchored = 0;
                self.held = 0;
                each(&done.node)?;
                continue;
            };
            if anchor != 0 {
                anchors.insert(anchor, done.clone());
                anchored = self.held;
            }
            if let Some(held_before) = parent.objects_after {
                self.held = held_before.max(anchored);
                each(&done.node)?;
            } else {
                parent.add(done);
            }
        }
        Ok(())
    }

    fn expand(&mut self, anchored: Option<&Measured>, line: usize) -> Result<Measured, Flaw> {
        let flaw = |cause: &str| Flaw { line, cause: cause.to_owned() };
        let anchored =
            anchored.ok_or_else(|| flaw("this alias is inside its own anchor, or in another document"))?;
        self.aliased += anchored.weight;
        if self.aliased > MAX_ALIASED {
            return Err(flaw("the aliases up to here expand to over 64 MiB: write the values out"));
        }
        Ok(anchored.clone())
    }

    fn admit(&mut self, value: &Measured, depth: usize, anchor: usize) -> Result<(), Flaw> {
        self.values += 1;
        self.held += 1;
        if self.values > MAX_VALUES {
            return Err(value.node.flaw(format!("the input has over {MAX_VALUES} values: split it")));
        }
        if self.held > MAX_HELD {
            return Err(value.node.flaw(format!(
                "this object has over {MAX_HELD} values, with those of any anchors before it: split it"
            )));
        }
        if anchor > MAX_ANCHORS {
            return Err(value.node.flaw(format!("the file has over {MAX_ANCHORS} anchors: split it")));
        }
        if depth + value.height > MAX_DEPTH {
            return Err(value.node.flaw(too_deep()));
        }
        Ok(())
    }
}

fn too_deep() -> String {
    format!("nested over {MAX_DEPTH} levels deep, which no manifest is")
}

/// JSON values one after another, as jq prints them: kubectl takes that, though it isn't YAML.
fn is_json_stream(text: &str) -> bool {
    text.trim_start().starts_with(['{', '['])
        && serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>().all(|value| value.is_ok())
}

/// Whether a list that starts here is a whole document, or its `items`.
fn expects_objects(open: &[Open]) -> bool {
    match open {
        [] => true,
        [root] if !root.is_list => {
            matches!(root.children.as_chunks::<2>().1, [key] if key.text() == Some("items"))
        }
        _ => false,
    }
}

fn syntax_flaw(error: &ScanError, text: &str, lines_before: usize) -> Flaw {
    let line = error.marker().line();
    // The parser blames the value before the tab.
    if matches!(error.kind(), ErrorKind::TabInPlainScalar)
        && let Some(below) =
            text.lines().skip(line).position(|it| it.trim_start_matches(' ').starts_with('\t'))
    {
        return Flaw {
            line: lines_before + line + below + 1,
            cause: "not YAML: indent with spaces, not tabs".into(),
        };
    }
    // The line is never quoted: it may be a Secret's.
    let written = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let cause = if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
        too_deep()
    } else if text.lines().skip(line.saturating_sub(2)).take(2).any(|near| near.contains('\u{A0}')) {
        format!("not YAML ({}): replace the no-break spaces on this line or the one above", error.info())
    } else if written.contains("${") || written.contains("{{") {
        format!("not YAML ({}): if this is a template, render it first", error.info())
    } else {
        format!("not YAML or JSON: {}", error.info())
    };
    Flaw { line: lines_before + line, cause }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    let is_text = match tag {
        Some(tag) => !matches!(tag.core_suffix(), Some("bool" | "int" | "float" | "null")),
        None => style != ScalarStyle::Plain,
    };
    if is_text { Value::Text(text.into()) } else { Value::plain(text) }
}

fn map(children: &[Node]) -> Result<Value, Flaw> {
    // With each value, the line of its key if it was written here and not merged in.
    let mut entries: BTreeMap<Rc<str>, (Node, Option<usize>)> = BTreeMap::new();
    let conflict = |key: &Node, cause: String| Node { line: key.line, value: Value::Conflict(cause.into()) };
    for [key, value] in children.as_chunks().0 {
        let name = key_name(key)?;
        if &*name != "<<" {
            let node = match entries.get(&name) {
                Some((_, Some(first))) => conflict(
                    key,
                    format!(
                        "duplicate key {name:?}, first on line {first}: remove one, or add a missing `---`"
                    ),
                ),
                // An empty value has no line of its own, and a nested one starts below its key.
                _ => Node { line: key.line, value: value.value.clone() },
            };
            entries.insert(name, (node, Some(key.line)));
            continue;
        }
        for (name, merged) in merged_entries(value)? {
            let entry = match entries.get(name) {
                Some((own, Some(_))) if own == merged => continue,
                Some((_, Some(line))) => {
                    let cause = format!(
                        "`<<` comes after {name:?} on line {line} and sets it too. kubectl takes the merged \
                         value and other tools don't: move `<<` above it"
                    );
                    (conflict(key, cause), Some(*line))
                }
                _ => (merged.clone(), None),
            };
            entries.insert(name.clone(), entry);
        }
    }
    Ok(Value::Map(entries.into_iter().map(|(name, (node, _))| (name, node)).collect()))
}

fn key_name(key: &Node) -> Result<Rc<str>, Flaw> {
    match &key.value {
        Value::Text(name) | Value::Literal(name) => Ok(name.clone()),
        Value::Null => Ok("null".into()),
        _ => Err(key.flaw("a key here is a list or a map: if this is a `{{ template }}`, render it first")),
    }
}

/// The entries that a `<<` brings. Of several maps, the first wins.
fn merged_entries(value: &Node) -> Result<BTreeMap<&Rc<str>, &Node>, Flaw> {
    let maps = match &value.value {
        Value::List(maps) => maps,
        _ => std::slice::from_ref(value),
    };
    let mut merged = BTreeMap::new();
    for map in maps.iter().rev() {
        let Value::Map(entries) = &map.value else {
            return Err(value.flaw("`<<` takes a map or a list of maps"));
        };
        merged.extend(entries.iter().map(|(name, node)| (name, node)));
    }
    Ok(merged)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_value_that_passes_ten_million_is_refused() {
        let read =
            |text| Reader { values: 10_000_000 - 3, ..Reader::default() }.for_each_object(text, |_| Ok(()));
        assert!(read("[a, b]").is_ok());
        assert!(read("[a, b, c]").is_err_and(|flaw| flaw.cause.contains("over 10000000 values")));
    }

    #[test]
    fn the_items_of_a_list_come_one_by_one_and_are_let_go() {
        let lines = |text| {
            let mut lines = Vec::new();
            let each = |node: &Node| {
                lines.extend(node.get("a").map(|_| node.line));
                Ok(())
            };
            Reader { held: MAX_HELD - 6, ..Reader::default() }.for_each_object(text, each).map(|()| lines)
        };
        assert_eq!(lines("- a: 1\n- a: 2\n- a: 3\n").unwrap(), [1, 2, 3]);
        assert_eq!(lines("items:\n- a: 1\n- a: 2\n- a: 3\nkind: List").unwrap(), [2, 3, 4]);
        for held in ["other:\n- a: 1\n- a: 2\n- a: 3\n", "- &x {a: 1}\n- &y {a: 2}\n- a: 3\n"] {
            assert!(lines(held).is_err_and(|flaw| flaw.cause.contains("over 1000000 values")), "{held}");
        }
    }
}
