//! Edits in words, and what `--dry-run` says of a member.

use capi_label_sync_api::view::Node;
use capi_label_sync_plan::{Edit, Issue, Member, Plan, Verdict};

use crate::engine::ids::ClusterKey;

pub fn describe(edits: &[Edit]) -> String {
    edits.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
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
    pub fn log(&mut self, plan: &Plan, member: Member<'_>, node: Option<&Node>, cluster: &ClusterKey) {
        let on_machine = machine_edits(plan, member);
        let on_node = node_edits(plan);
        if !self.remember_if_news([on_machine.as_slice(), &on_node].concat(), plan) {
            return;
        }
        if !on_machine.is_empty() {
            tracing::info!(%cluster, machine = member.name(), changes = describe(&on_machine), "dry run: would change Machine");
        }
        if !on_node.is_empty()
            && let Some(node) = node
        {
            tracing::info!(%cluster, node = %node.name, changes = describe(&on_node), "dry run: would change Node");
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
