//! What `status` prints. The JSON form is an interface: fields are only ever added.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use capi_label_sync_api::report::{AutoscalerHint, Finding, NodeCounts, ReportStatus};
use capi_label_sync_api::{GroupKind, LabelKey, Name, Namespace};
use capi_label_sync_plan::Reason;
use serde::Serialize;

use super::key::{GroupKey, KeyState};
use super::totals::Totals;
use crate::fleet::{Doubt, FleetGroup};
use crate::output::{BAD, DIM, GOOD, Printable, WARN};
use crate::table::Table;

/// How many groups are named before a message that they share.
const MAX_NAMED: usize = 3;

#[derive(Debug, Serialize)]
pub struct Summary {
    pub synced: bool,
    pub groups: Vec<GroupSummary>,
    /// Of all that were judged, those that `--problems` leaves out too.
    clusters: Totals,
    notes: Vec<String>,
    /// Why `--key` fails though every group may be in sync.
    #[serde(rename = "keyProblem", skip_serializing_if = "Option::is_none")]
    key_problem: Option<String>,
    #[serde(skip)]
    all_namespaces: bool,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupSummary {
    namespace: Namespace,
    cluster: Name,
    kind: GroupKind,
    pub name: Name,
    node_group: String,
    pub synced: bool,
    pub reason: String,
    pub message: String,
    /// `None`, and the lists empty, when the report can't be believed.
    pub nodes: Option<NodeCounts>,
    pub obstacles: Vec<Finding>,
    refusals: Vec<Finding>,
    conflicts: Vec<Finding>,
    strays: Vec<Finding>,
    warnings: Vec<Finding>,
    autoscaler_hints: Vec<AutoscalerHint>,
    out_of_scope: Vec<LabelKey>,
    /// With `--key`.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<GroupKey>,
    /// How many Nodes the last report had, believable or not.
    #[serde(skip)]
    pub size: u32,
}

/// Its message alone would leave the reader to look for which.
fn is_about_a_member(finding: &Finding) -> bool {
    matches!(
        Reason::parse(&finding.reason),
        Some(
            Reason::NodeOverdue
                | Reason::Denied
                | Reason::UnknownOwner
                | Reason::Invalid
                | Reason::NoFailureDomain
                | Reason::Ignored
                | Reason::SetByAnother
                | Reason::AwaitsAnnotation
        )
    )
}

impl GroupSummary {
    pub fn new(group: &FleetGroup, report: Result<&ReportStatus, Doubt>) -> Self {
        let verdict = FleetGroup::verdict(report.clone());
        let nodes = report.as_ref().ok().map(|status| status.nodes.clone());
        let ReportStatus { obstacles, refusals, conflicts, strays, warnings, autoscaler_hints, .. } =
            report.cloned().unwrap_or_default();
        Self {
            namespace: group.plan.namespace().clone(),
            cluster: group.plan.cluster().meta.name.clone(),
            kind: group.id.kind,
            name: group.name.clone(),
            node_group: group.plan.node_group().to_owned(),
            size: group.status().map_or(0, |status| status.nodes.wanted),
            synced: verdict.is_synced,
            reason: verdict.reason,
            message: verdict.message,
            nodes,
            obstacles,
            refusals,
            conflicts,
            strays,
            warnings,
            autoscaler_hints,
            out_of_scope: group.out_of_scope(),
            key: None,
        }
    }

    /// Leaves out the findings about other keys. Every obstacle stays, since it decides the exit status.
    pub fn about(mut self, key: &LabelKey, found: GroupKey) -> Self {
        for findings in [&mut self.refusals, &mut self.conflicts, &mut self.strays] {
            findings.retain(|finding| finding.key.as_ref().is_none_or(|own| own == key.as_str()));
        }
        // A hint's finding has the hint's key, and may be about this one.
        self.warnings.retain(|it| it.key.is_none() || it.message.contains(key.as_str()));
        self.out_of_scope.retain(|own| own == key);
        self.key = Some(found);
        self
    }

    fn key_state(&self) -> Option<KeyState> {
        self.key.as_ref().map(|key| key.state)
    }

    fn withholds_key(&self) -> bool {
        matches!(self.key_state(), Some(KeyState::Refused | KeyState::OutOfScope))
    }

    fn messages(&self) -> Vec<String> {
        let lists = [&self.obstacles, &self.refusals, &self.conflicts, &self.strays, &self.warnings];
        let doubt = (!self.synced && self.obstacles.is_empty()).then_some(self.message.as_str());
        let findings = lists.into_iter().flatten().map(|finding| match (&finding.example, finding.count) {
            (Some(example), 1) if is_about_a_member(finding) => format!("{example}: {}", finding.message),
            (Some(example), count) if is_about_a_member(finding) => {
                format!("{example} and {} more: {}", count.saturating_sub(1), finding.message)
            }
            _ => finding.message.clone(),
        });
        doubt.map(str::to_owned).into_iter().chain(findings).chain(self.not_looked_at()).collect()
    }

    fn not_looked_at(&self) -> Vec<String> {
        let awaited = self.nodes.as_ref().map_or(0, |nodes| nodes.awaited);
        let awaited = (awaited > 0)
            .then(|| format!("{awaited} Machine(s) or instance(s) have no Node yet, and are not counted."));
        let out_of_scope = self.out_of_scope.iter().map(|key| {
            format!(
                "label \"{key}\" won't reach Nodes: it is out of scope. If it should, list it in a NodeLabelPolicy's \
                 include."
            )
        });
        awaited.into_iter().chain(out_of_scope).collect()
    }
}

impl Summary {
    pub fn new(groups: Vec<GroupSummary>, notes: BTreeSet<String>, all_namespaces: bool) -> Self {
        let mut clusters = Totals::default();
        for group in &groups {
            clusters.add(&group.namespace, &group.cluster, group.synced, group.nodes.as_ref());
        }
        Self {
            synced: groups.iter().all(|group| group.synced),
            groups,
            clusters,
            notes: notes.into_iter().collect(),
            key_problem: None,
            all_namespaces,
        }
    }

    /// A group can be in sync without the key, and that must not pass for "the key has arrived".
    pub fn require_key(&mut self, no_giver: impl FnOnce() -> String) {
        let withholding = self.groups.iter().filter(|group| group.withholds_key()).count();
        if withholding > 0 {
            self.key_problem = Some(format!("The key is refused or out of scope in {withholding} group(s)."));
        } else if !self.groups.iter().any(|group| group.key_state() == Some(KeyState::Given)) {
            self.key_problem = Some(no_giver());
        }
        self.synced &= self.key_problem.is_none();
    }

    /// Whether there is nothing to wait for.
    pub fn is_settled(&self) -> bool {
        self.groups.iter().all(|group| group.synced)
    }

    pub fn keep_problems(&mut self) {
        self.groups.retain(|group| {
            !group.synced
                || group.key_state().is_some_and(|it| it != KeyState::Given)
                || !group.messages().is_empty()
        });
    }

    fn table(&self) -> Table {
        let skipped = usize::from(!self.all_namespaces);
        let mut headings = vec!["NAMESPACE", "CLUSTER", "KIND", "GROUP"];
        if self.groups.iter().any(|group| group.key.is_some()) {
            headings.extend(["KEY", "SOURCE"]);
        }
        headings.extend(["NODES", "SYNCED", "REASON"]);
        let mut table = Table::new(headings.into_iter().skip(skipped));
        for group in &self.groups {
            let mut cells = vec![
                group.namespace.to_string(),
                group.cluster.to_string(),
                group.kind.to_string(),
                group.name.to_string(),
            ];
            cells.extend(group.key.iter().flat_map(GroupKey::cells));
            cells.extend([
                group.nodes.as_ref().map_or_else(|| "?".to_owned(), |nodes| nodes.summary.clone()),
                if group.synced { "True" } else { "False" }.to_owned(),
                group.reason.clone(),
            ]);
            let style = match (group.synced, group.refusals.is_empty() && !group.withholds_key()) {
                (true, true) => GOOD,
                (true, false) => WARN,
                (false, _) => BAD,
            };
            table.row(cells.into_iter().skip(skipped), style);
        }
        table
    }

    /// Each message once, with the groups that have it.
    fn messages(&self) -> Vec<(String, Vec<String>)> {
        let mut messages: Vec<(String, Vec<String>)> = Vec::new();
        for group in &self.groups {
            let GroupSummary { namespace, name, .. } = group;
            let name = if self.all_namespaces { format!("{namespace}/{name}") } else { name.to_string() };
            for message in group.messages() {
                match messages.iter_mut().find(|(known, _)| *known == message) {
                    Some((_, groups)) => groups.push(name.clone()),
                    None => messages.push((message, vec![name.clone()])),
                }
            }
        }
        messages
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let messages = self.messages();
        let judged = self.clusters.groups();
        if !self.groups.is_empty() {
            self.table().fmt(f)?;
        } else if judged > 0 {
            writeln!(f, "No problem in {judged} group(s).")?;
        }
        if judged > 1 {
            write!(f, "\n{}", self.clusters.table(self.all_namespaces))?;
        }
        if judged > 0 && (!messages.is_empty() || !self.notes.is_empty() || self.key_problem.is_some()) {
            writeln!(f)?;
        }
        for (message, mut groups) in messages {
            if groups.len() > MAX_NAMED {
                let more = groups.split_off(MAX_NAMED).len();
                groups.push(format!("and {more} more"));
            }
            writeln!(f, "{}: {}", groups.join(", "), Printable(message))?;
        }
        if let Some(problem) = &self.key_problem {
            writeln!(f, "{BAD}{}{BAD:#}", Printable(problem))?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "{DIM}{}{DIM:#}", Printable(note)))
    }
}
