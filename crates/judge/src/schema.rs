//! Holds a value against an OpenAPI schema as an API server does, with kubectl's strictness about field names.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use capi_label_sync_api::view::{Budget, Policy};
use kube_cel::{CompiledSchema, Validator};
use regex_lite::Regex;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use crate::json;

/// The fields of an object's `metadata`, which its CRD leaves to the API server.
const METADATA: [&str; 15] = [
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "managedFields",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    Key(String),
    Index(usize),
}

/// Why a value would be refused.
#[derive(Debug, PartialEq, Eq)]
pub struct Fault {
    pub path: Vec<Step>,
    cause: String,
}

impl Fault {
    fn new(cause: impl Into<String>) -> Self {
        Self { path: Vec::new(), cause: cause.into() }
    }

    /// `path` is written like `spec.taints[0].key`.
    fn refused(path: &str, why: impl fmt::Display) -> Self {
        let steps = path.split(['.', '[', ']']).filter(|step| !step.is_empty());
        let path = steps.map(|step| step.parse().map_or_else(|_| Step::Key(step.into()), Step::Index));
        Self { path: path.collect(), cause: format!("is refused: {why}") }
    }

    pub(crate) fn under(mut self, step: Step) -> Self {
        self.path.insert(0, step);
        self
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.path.iter().enumerate() {
            match step {
                Step::Key(key) if position == 0 => write!(f, "{key}")?,
                Step::Key(key) => write!(f, ".{key}")?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        write!(f, " {}", self.cause)
    }
}

/// A regular expression from the input could take any time to run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Patterns {
    Match,
    Skip,
}

struct OwnCrd {
    schema: Json,
    rules: CompiledSchema,
    validator: Validator,
}

thread_local! {
    static POLICY_CRD: OwnCrd = OwnCrd::new(&json!(capi_label_sync_api::crds()[0]));
    static BUDGET_CRD: OwnCrd = OwnCrd::new(&json!(capi_label_sync_api::budget_crd()));
    /// The CRD's few patterns, compiled.
    static PATTERNS: RefCell<BTreeMap<String, Option<Regex>>> = const { RefCell::new(BTreeMap::new()) };
}

impl OwnCrd {
    fn new(crd: &Json) -> Self {
        let mut schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone();
        json::take(&mut schema, "properties.status");
        // CEL would compile its pattern anew for each key, and decoding the object checks the same.
        json::drop_fields(&mut schema, &|key, rules| {
            key == "x-kubernetes-validations"
                && json::items(rules).all(|it| json::shown(&it["rule"]).contains(".matches("))
        });
        let rules = kube_cel::compile_schema(&schema);
        for field in ["apiVersion", "kind", "status"] {
            json::put(&mut schema, &format!("properties.{field}"), json!({}));
        }
        for field in METADATA {
            json::put(&mut schema, &format!("properties.metadata.properties.{field}"), json!({}));
        }
        Self { schema, rules, validator: Validator::new() }
    }

    fn fault<T: DeserializeOwned>(&self, object: &Json) -> Option<Fault> {
        let mut object = object.clone();
        json::tidy(&mut object);
        check(&self.schema, &object, Patterns::Match).err().or_else(|| {
            let undecoded = serde_path_to_error::deserialize::<_, T>(&object).err();
            undecoded.map(|error| Fault::refused(&error.path().to_string(), error.inner())).or_else(|| {
                let errors = self.validator.validate_compiled(&self.rules, &object, None).err()?;
                errors.first().map(|first| Fault::refused(&first.field_path, &first.message))
            })
        })
    }
}

/// Why an API server with this release's CRD would refuse a NodeLabelPolicy.
pub fn policy_fault(policy: &Json) -> Option<Fault> {
    POLICY_CRD.with(|crd| crd.fault::<Policy>(policy))
}

/// The same, for a NodeLabelBudget.
pub fn budget_fault(budget: &Json) -> Option<Fault> {
    BUDGET_CRD.with(|crd| crd.fault::<Budget>(budget))
}

/// All but the rules in CEL. No value is quoted, since a variable may hold a credential.
pub(crate) fn check(schema: &Json, value: &Json, patterns: Patterns) -> Result<(), Fault> {
    let (fits, shape) = match schema["type"].as_str() {
        Some("object") => (value.is_object(), "a map"),
        Some("array") => (value.is_array(), "a list"),
        Some("string") => (value.is_string(), "text, in quotes"),
        Some("boolean") => (value.is_boolean(), "true or false"),
        Some("integer") => (value.is_i64() || value.is_u64(), "a whole number"),
        Some("number") => (value.is_number(), "a number"),
        _ => (true, ""),
    };
    if !fits {
        return Err(Fault::new(format!("must be {shape}")));
    }
    if schema["enum"].as_array().is_some_and(|allowed| !allowed.contains(value)) {
        let allowed: Vec<_> = json::items(&schema["enum"]).map(json::shown).collect();
        return Err(Fault::new(format!("must be one of {}", allowed.join(", "))));
    }
    match value {
        Json::Object(_) => check_map(schema, value, patterns),
        Json::Array(items) => check_list(schema, items, patterns),
        Json::String(text) => check_text(schema, text, patterns),
        _ => check_range(schema, value),
    }
}

fn check_map(schema: &Json, map: &Json, patterns: Patterns) -> Result<(), Fault> {
    let fields = || map.as_object().into_iter().flatten();
    check_count(schema, "Properties", fields().count(), "entries")?;
    let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true || !schema["properties"].is_object();
    for (key, value) in fields() {
        let checked = match schema["properties"].get(key).or(schema.get("additionalProperties")) {
            Some(schema) => check(schema, value, patterns),
            None if is_open => Ok(()),
            None => Err(unknown_field(schema, key)),
        };
        checked.map_err(|fault| fault.under(Step::Key(key.clone())))?;
    }
    match json::items(&schema["required"]).filter_map(Json::as_str).find(|key| map[key].is_null()) {
        Some(key) => Err(Fault::new("is missing: add it").under(Step::Key(key.to_owned()))),
        None => Ok(()),
    }
}

fn unknown_field(schema: &Json, key: &str) -> Fault {
    let known = schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys());
    Fault::new(format!("is not a known field: {}", way_out(key, known.map(String::as_str))))
}

/// What to do about a name that isn't among those that are known.
pub(crate) fn way_out<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    match nearest(name, known) {
        Some(nearest) => format!("write {nearest}, if that is what you meant"),
        None => "correct it or remove it".to_owned(),
    }
}

/// The known name that is at most two slips away, whatever the case.
pub(crate) fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let start = |text: &str| text[..text.floor_char_boundary(64)].to_lowercase();
    let distances = known.map(|it| (strsim::damerau_levenshtein(&start(name), &start(it)), it));
    distances.min().filter(|(distance, _)| *distance <= 2).map(|(_, nearest)| nearest)
}

fn check_list(schema: &Json, items: &[Json], patterns: Patterns) -> Result<(), Fault> {
    check_count(schema, "Items", items.len(), "items")?;
    let mut seen = BTreeSet::new();
    for (index, item) in items.iter().enumerate() {
        check(&schema["items"], item, patterns).map_err(|fault| fault.under(Step::Index(index)))?;
        let keys = json::items(&schema["x-kubernetes-list-map-keys"]).filter_map(Json::as_str);
        let identity = match schema["x-kubernetes-list-type"].as_str() {
            Some("set") => item.to_string(),
            Some("map") => keys.map(|key| item[key].to_string()).collect(),
            _ => continue,
        };
        if !seen.insert(identity) {
            return Err(Fault::new("repeats an earlier item: remove one").under(Step::Index(index)));
        }
    }
    Ok(())
}

fn check_text(schema: &Json, text: &str, patterns: Patterns) -> Result<(), Fault> {
    check_count(schema, "Length", text.chars().count(), "characters")?;
    let Some(pattern) = schema["pattern"].as_str().filter(|_| patterns == Patterns::Match) else {
        return Ok(());
    };
    PATTERNS.with_borrow_mut(|compiled| {
        match compiled.entry(pattern.to_owned()).or_insert_with(|| Regex::new(pattern).ok()) {
            Some(regex) if !regex.is_match(text) => Err(Fault::new(format!("must match {pattern}"))),
            _ => Ok(()),
        }
    })
}

fn check_count(schema: &Json, what: &str, count: usize, unit: &str) -> Result<(), Fault> {
    let bound = |end| schema[format!("{end}{what}")].as_u64();
    match (bound("min"), bound("max")) {
        (Some(min), _) if (count as u64) < min => Err(Fault::new(format!("must have at least {min} {unit}"))),
        (_, Some(max)) if count as u64 > max => Err(Fault::new(format!("may have at most {max} {unit}"))),
        _ => Ok(()),
    }
}

fn check_range(schema: &Json, value: &Json) -> Result<(), Fault> {
    let Some(number) = value.as_f64() else { return Ok(()) };
    match (schema["minimum"].as_f64(), schema["maximum"].as_f64()) {
        (Some(min), _) if number < min => Err(Fault::new(format!("must be at least {min}"))),
        (_, Some(max)) if number > max => Err(Fault::new(format!("must be at most {max}"))),
        _ => Ok(()),
    }
}
