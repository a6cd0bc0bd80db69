//! What `explain` prints of a policy. The JSON form is an interface: fields are only ever added.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use capi_label_sync_api::report::{Condition, Finding, KeyField, KeyUse, NodeCounts, SourceKind};
use capi_label_sync_api::{Effect, GroupKind, KeyPattern, LabelKey, Name, Namespace};
use capi_label_sync_plan::policy_keys::Mismatch;
use capi_label_sync_plan::trail::source_in_words;
use serde::Serialize;

use crate::fleet::Sort;
use crate::output::{BAD, BOLD, DIM, GOOD, Printable, WARN};
use crate::table::Table;

/// How many groups are named beside a key.
const MAX_NAMED: usize = 3;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicyExplanation {
    pub kind: Sort,
    pub namespace: Namespace,
    pub name: Name,
    pub global: bool,
    pub dry_run: bool,
    pub priority: i32,
    /// `None` when the controller has not judged this spec.
    pub ready: Option<Condition>,
    pub groups: Vec<SelectedGroup>,
    /// How many groups within its reach each field rules out.
    pub not_selected: BTreeMap<Mismatch, u32>,
    pub keys: Vec<KeyRow>,
    pub prune: Vec<KeyPattern>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub include_annotations: Vec<KeyPattern>,
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct SelectedGroup {
    pub namespace: Namespace,
    pub cluster: Name,
    pub kind: GroupKind,
    pub name: Name,
    /// `None` when the report can't be believed.
    pub nodes: Option<NodeCounts>,
    pub synced: bool,
    pub reason: String,
}

/// One key, in the groups where it fares alike.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct KeyRow {
    pub field: KeyField,
    pub key: LabelKey,
    /// `None` for an annotation.
    pub value: Option<String>,
    pub effect: Option<Effect>,
    pub on_restart: bool,
    #[serde(rename = "use", skip_serializing_if = "Option::is_none")]
    pub key_use: Option<KeyUse>,
    pub state: KeyState,
    /// The source that the Nodes get the key from instead.
    pub other: Option<Rival>,
    /// As namespace/name.
    pub groups: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum KeyState {
    Given,
    WouldGive,
    Included,
    Shared,
    Outranked,
    Refused,
    NoGroups,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Rival {
    pub source: SourceKind,
    pub policy: Option<String>,
    /// Where it differs, and is no annotation's.
    pub value: Option<String>,
}

impl KeyRow {
    fn name_cell(&self) -> String {
        let sort = match self.key_use {
            Some(KeyUse::Initial) => "initial ",
            Some(KeyUse::Absent) => "absent ",
            _ if self.on_restart => "restart ",
            _ => "",
        };
        let value = self.value.as_ref().map(|value| format!("={value}")).unwrap_or_default();
        let effect = self.effect.map(|effect| format!(":{effect:?}")).unwrap_or_default();
        format!("{sort}{} {}{value}{effect}", self.field, self.key)
    }

    fn state_cell(&self) -> String {
        let Some(Rival { source, policy, value }) = &self.other else { return format!("{:?}", self.state) };
        let source = source_in_words(*source, policy.as_deref());
        match (self.state, value) {
            (KeyState::Outranked, Some(value)) => format!("Outranked by {value:?} from {source}"),
            (KeyState::Outranked, None) => format!("Outranked by {source}"),
            (KeyState::Shared, _) => format!("Shared with {source}"),
            (state, _) => format!("{state:?} from {source}"),
        }
    }
}

impl PolicyExplanation {
    fn groups_table(&self) -> Table {
        let skipped = usize::from(!self.global);
        let headings = ["NAMESPACE", "CLUSTER", "KIND", "GROUP", "NODES", "REASON"];
        let mut table = Table::new(headings.into_iter().skip(skipped));
        for group in &self.groups {
            let cells = [
                group.namespace.to_string(),
                group.cluster.to_string(),
                group.kind.to_string(),
                group.name.to_string(),
                group.nodes.as_ref().map_or_else(|| "?".to_owned(), |nodes| nodes.summary.clone()),
                group.reason.clone(),
            ];
            table.row(cells.into_iter().skip(skipped), if group.synced { GOOD } else { BAD });
        }
        table
    }

    fn groups_cell(&self, groups: &[String]) -> String {
        let own = format!("{}/", self.namespace);
        let named: Vec<_> =
            groups.iter().take(MAX_NAMED).map(|it| it.strip_prefix(&own).unwrap_or(it)).collect();
        match groups.len() {
            0 => "-".to_owned(),
            all if all > 1 && all == self.groups.len() => format!("all {all}"),
            1..=MAX_NAMED => named.join(", "),
            all => format!("{} and {} more", named.join(", "), all - MAX_NAMED),
        }
    }

    fn keys_table(&self) -> Table {
        let mut table = Table::new(["KEY", "GROUPS", "STATE"]);
        for key in &self.keys {
            let style = match key.state {
                KeyState::Given | KeyState::Included | KeyState::Shared => GOOD,
                KeyState::WouldGive => DIM,
                KeyState::Outranked | KeyState::Refused | KeyState::NoGroups => WARN,
            };
            table.row([key.name_cell(), self.groups_cell(&key.groups), key.state_cell()], style);
        }
        table
    }

    fn selection(&self) -> String {
        let causes = self.not_selected.iter().map(|(mismatch, count)| {
            let field = match mismatch {
                Mismatch::GroupKinds => "groupKinds",
                Mismatch::ClusterSelector => "clusterSelector",
                Mismatch::GroupSelector => "groupSelector",
                Mismatch::GroupNames => "groupNames",
            };
            format!("{field} rules out {count}")
        });
        let causes = causes.collect::<Vec<_>>().join(", ");
        let selected = self.groups.len();
        match (selected, causes.is_empty()) {
            (0, true) => "It selects no group: none was found within its reach.".to_owned(),
            (0, false) => format!("It selects no group: {causes}."),
            (_, true) => format!("It selects {selected} group(s)."),
            (_, false) => format!("It selects {selected} group(s); {causes}."),
        }
    }
}

impl Display for PolicyExplanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let global = if self.global { ", global" } else { "" };
        let dry_run = if self.dry_run { ", dry run: it changes nothing" } else { "" };
        let name = Printable(format!("{}/{}", self.namespace, self.name));
        writeln!(f, "{BOLD}{} {name}{BOLD:#} (priority {}{global}{dry_run})\n", self.kind, self.priority)?;
        writeln!(f, "{}", self.selection())?;
        if !self.groups.is_empty() {
            write!(f, "\n{}", self.groups_table())?;
        }
        if self.keys.is_empty() {
            writeln!(f, "\nNo label, annotation or taint to show.\n")?;
        } else {
            writeln!(f, "\n{}", self.keys_table())?;
        }
        for (does, patterns) in [
            ("carries the Machines' own annotations", &self.include_annotations),
            ("prunes the strays", &self.prune),
        ] {
            if !patterns.is_empty() {
                let patterns: Vec<_> = patterns.iter().map(ToString::to_string).collect();
                writeln!(f, "It {does} that match {}.", patterns.join(", "))?;
            }
        }
        for Finding { reason, message, .. } in &self.findings {
            writeln!(f, "{WARN}{reason}{WARN:#}: {}", Printable(message))?;
        }
        match &self.ready {
            Some(ready) => {
                writeln!(f, "Its status says {}: {}", Printable(&ready.reason), Printable(&ready.message))?;
            }
            None => writeln!(f, "{WARN}No controller has judged it since its last edit.{WARN:#}")?,
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "{DIM}{}{DIM:#}", Printable(note)))
    }
}
