//! What `status` prints. The JSON form is an interface: fields are only ever added.

use std::fmt::{self, Display};

use capi_label_sync_api::report::{AutoscalerHint, Finding, NodeCounts, ReportStatus};
use capi_label_sync_api::{GroupKind, LabelKey, Name, Namespace};
use capi_label_sync_plan::Reason;
use serde::Serialize;

use crate::fleet::{Doubt, FleetGroup};
use crate::output::{BAD, DIM, GOOD, Printable, WARN};
use crate::table::Table;

/// How many groups are named before a message that they share.
const MAX_NAMED: usize = 3;

#[derive(Debug, Serialize)]
pub struct Summary {
    pub synced: bool,
    pub groups: Vec<GroupSummary>,
    pub notes: Vec<String>,
    #[serde(skip)]
    pub all_namespaces: bool,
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
    /// How many Nodes the last report had, believable or not.
    #[serde(skip)]
    pub size: u32,
}

/// Its message alone would leave the reader to look for which.
fn is_about_a_member(finding: &Finding) -> bool {
    matches!(
        Reason::parse(&finding.reason),
        Some(Reason::NodeOverdue | Reason::Denied | Reason::UnknownOwner)
    )
}

impl GroupSummary {
    pub fn new(group: &FleetGroup, report: Result<&ReportStatus, Doubt>) -> Self {
        let verdict = report.clone().and_then(|status| status.synced().ok_or(Doubt::NoReport));
        let (synced, reason, message) = match verdict {
            Ok(condition) => (condition.is_true(), condition.reason.clone(), condition.message.clone()),
            Err(doubt) => (false, doubt.reason().as_str().to_owned(), doubt.to_string()),
        };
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
            synced,
            reason,
            message,
            nodes,
            obstacles,
            refusals,
            conflicts,
            strays,
            warnings,
            autoscaler_hints,
            out_of_scope: group.out_of_scope(),
        }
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
    fn table(&self) -> Table {
        let skipped = usize::from(!self.all_namespaces);
        let headings = ["NAMESPACE", "CLUSTER", "KIND", "GROUP", "NODES", "SYNCED", "REASON"];
        let mut table = Table::new(headings.into_iter().skip(skipped));
        for group in &self.groups {
            let cells = [
                group.namespace.to_string(),
                group.cluster.to_string(),
                group.kind.to_string(),
                group.name.to_string(),
                group.nodes.as_ref().map_or_else(|| "?".to_owned(), |nodes| nodes.summary.clone()),
                if group.synced { "True" } else { "False" }.to_owned(),
                group.reason.clone(),
            ];
            let style = match (group.synced, group.refusals.is_empty()) {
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
        if !self.groups.is_empty() {
            self.table().fmt(f)?;
            if !messages.is_empty() || !self.notes.is_empty() {
                writeln!(f)?;
            }
        }
        for (message, mut groups) in messages {
            if groups.len() > MAX_NAMED {
                let more = groups.split_off(MAX_NAMED).len();
                groups.push(format!("and {more} more"));
            }
            writeln!(f, "{}: {}", groups.join(", "), Printable(message))?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "{DIM}{}{DIM:#}", Printable(note)))
    }
}
