//! Edits in words, and what `--dry-run` says of a member.

use capi_label_sync_api::record::Record;
use capi_label_sync_api::view::Node;
use capi_label_sync_plan::trail::edits_in_words;
use capi_label_sync_plan::{Attribution, Edit, GroupPlan, Issue, Member, Plan, Verdict};

use crate::engine::ids::ClusterKey;

/// What a member's plan was made from.
#[derive(Clone, Copy)]
pub struct Basis<'a> {
    pub group: &'a GroupPlan,
    pub member: Member<'a>,
    pub node: Option<&'a Node>,
    /// As it is stored. `None` when it can't be read.
    pub record: Option<&'a Record>,
}

impl Basis<'_> {
    pub fn describe(self, edits: &[Edit], plan: &Plan) -> String {
        // A Machine is written before it has a Node.
        let no_node = Node::default();
        let no_record = Record::default();
        let node = self.node.unwrap_or(&no_node);
        let record = self.record.unwrap_or(&no_record);
        edits_in_words(edits, self.member.machine(), Attribution { group: self.group, node, record, plan })
    }
}

fn machine_edits(plan: &Plan, member: Member<'_>) -> Vec<Edit> {
    let (Some(machine), Some(_)) = (member.machine(), &plan.machine) else { return Vec::new() };
    let mut edits = plan.machine_edits.clone();
    edits.retain(|edit| !matches!(edit, Edit::Record(_)));
    // The plan has only the next write. Labels are set in the one after a removal, which never comes.
    for (key, Verdict { value, .. }) in &plan.labels {
        let edit = Edit::MachineLabel(key.clone(), value.clone());
        if value.is_some() && value.as_ref() != machine.meta.labels.get(key) && !edits.contains(&edit) {
            edits.push(edit);
        }
    }
    edits
}

fn node_edits(plan: &Plan) -> Vec<Edit> {
    let also = plan.node.iter().flat_map(|change| &change.edits).filter(|edit| !plan.goal.contains(edit));
    plan.goal.iter().chain(also).cloned().collect()
}

#[derive(Debug, Default)]
pub struct DryRunLog {
    last: Vec<Edit>,
}

impl DryRunLog {
    /// Logs what the plan would change, unless that was the last thing logged.
    pub fn log(&mut self, plan: &Plan, basis: Basis<'_>, cluster: &ClusterKey) {
        let Basis { member, node, .. } = basis;
        let on_machine = machine_edits(plan, member);
        let on_node = node_edits(plan);
        if !self.remember_if_news([on_machine.as_slice(), &on_node].concat(), plan) {
            return;
        }
        if !on_machine.is_empty() {
            tracing::info!(%cluster, machine = member.name(), changes = basis.describe(&on_machine, plan), "dry run: would change Machine");
        }
        if !on_node.is_empty()
            && let Some(node) = node
        {
            tracing::info!(%cluster, node = %node.name, changes = basis.describe(&on_node, plan), "dry run: would change Node");
        }
    }

    fn remember_if_news(&mut self, edits: Vec<Edit>, plan: &Plan) -> bool {
        let is_paused = matches!(plan.outcome.obstacle(), Some(Issue::Paused(_)));
        if is_paused || edits == self.last {
            return false;
        }
        self.last = edits;
        true
    }
}

#[cfg(test)]
mod tests {
    use capi_label_sync_plan::Paused;

    use super::*;

    #[test]
    fn an_edit_is_logged_once_and_not_while_it_is_paused() {
        let edits = || vec![Edit::Label("a".parse().unwrap(), None)];
        let mut paused = Plan::default();
        paused.outcome.add(Issue::Paused(Paused::Group));
        let mut log = DryRunLog::default();
        assert!(!log.remember_if_news(edits(), &paused));
        assert!(log.remember_if_news(edits(), &Plan::default()));
        assert!(!log.remember_if_news(edits(), &Plan::default()));
    }
}
