//! A name for a group's policy that no other policy has, or had.

use std::collections::BTreeSet;

use capi_label_sync_api::record::Record;
use capi_label_sync_api::{GroupId, GroupKind, Name, Namespace};

use crate::digest::{digest, hex};
use crate::{Inventory, Kind};

const LONGEST_NAME: usize = 253;

/// Cuts a name to `length`, and keeps it distinct.
fn shortened(name: &str, length: usize) -> String {
    if name.len() <= length {
        return name.to_owned();
    }
    let mark = hex(digest(&name));
    let start: String = name.chars().take(length.saturating_sub(mark.len() + 1)).collect();
    format!("{}-{mark}", start.trim_end_matches(['-', '.']))
}

/// The policies that exist, and those that a record names. A new policy with the name of a missing one would be
/// taken for it, and the keys that are kept for that one would go.
pub(super) struct TakenNames(BTreeSet<(Namespace, Name)>);

impl TakenNames {
    pub(super) fn new<'a>(inventory: &'a Inventory, on_reports: impl Iterator<Item = &'a Record>) -> Self {
        let machines = inventory.names(&Kind::Machine);
        let machines = machines.iter().filter_map(|(namespace, name)| inventory.machine(namespace, name));
        let records = machines.filter_map(|machine| machine.record.as_ref().ok()).chain(on_reports);
        let recorded = records.flat_map(Record::entries).filter_map(|entry| entry.policy.as_ref());
        let recorded = recorded.map(|policy| (policy.namespace.clone(), policy.name.clone()));
        Self(recorded.chain(inventory.names(&Kind::NodeLabelPolicy)).collect())
    }

    /// No two groups can get one name, even from separate runs: a number goes before the kind, where no group's
    /// name can have put it.
    pub(super) fn free_name(&self, namespace: &Namespace, group: &GroupId) -> Name {
        let kind = match group.kind {
            GroupKind::MachineDeployment => "md",
            GroupKind::MachinePool => "mp",
            GroupKind::MachineSet => "ms",
            GroupKind::ControlPlane => "cp",
        };
        let mut number = 1;
        loop {
            let prefix = if number == 1 { "imported".to_owned() } else { format!("imported-{number}") };
            let name =
                Name::from(shortened(&format!("{prefix}-{kind}-{}", group.name), LONGEST_NAME).as_str());
            if !self.0.contains(&(namespace.clone(), name.clone())) {
                return name;
            }
            number += 1;
        }
    }
}
