//! A group's members with their Nodes, or what couldn't be read of them.

use std::collections::BTreeSet;

use capi_label_sync_api::{GroupId, Name};

use super::finding::Unread;
use super::sample::Sample;
use super::traced::TracedNodes;
use crate::{Context, GroupPlan, Inventory, Issue, Member, Membership, NodeLookup, plan};

/// One group, with all of it read.
pub(super) struct Reading<'a> {
    pub group: &'a GroupPlan,
    pub id: &'a GroupId,
    pub members: Vec<Member<'a>>,
    pub samples: Vec<Sample<'a>>,
    pub without_node: Vec<Name>,
    pub context: Context<'a>,
}

/// What keeps a policy's effect on the group as a whole from being known.
fn unknowns(inventory: &Inventory, group: &GroupPlan) -> BTreeSet<Unread> {
    let inputs = group.inputs.unreadable.iter().cloned();
    let inputs = inputs.map(|(kind, namespace, name)| Issue::UnreadableInput { kind, namespace, name });
    let machines = inventory.machines(group.namespace(), &group.cluster().meta.name);
    let ownerless = machines.filter(|machine| {
        !machine.meta.deleting
            && group.is_named_by(machine)
            && inventory.membership(machine) == Membership::Unknown
    });
    let ownerless = ownerless.map(|machine| Unread::Member(machine.meta.name.clone(), Issue::UnknownOwner));
    inputs.map(Unread::Group).chain(ownerless).collect()
}

pub(super) fn read<'a>(
    inventory: &'a Inventory,
    group: &'a GroupPlan,
    id: &'a GroupId,
    nodes: &'a TracedNodes,
    context: &Context<'a>,
) -> Result<Reading<'a>, Vec<Unread>> {
    let mut unread = unknowns(inventory, group);
    let members = inventory.members(group);
    let mut samples = Vec::new();
    let mut without_node = Vec::new();
    for member in members.iter().copied() {
        let name = Name::from(member.name());
        let lookup = inventory.node_of(group, member, Ok(nodes.nodes()));
        match (lookup, context.record_of(member.machine())) {
            (NodeLookup::Found(node), Ok(record)) => samples.push(Sample {
                member,
                node,
                provenance: nodes.provenance(node),
                record,
                plan: plan(group, member, lookup, context),
            }),
            (NodeLookup::Absent, _) => without_node.push(name),
            (NodeLookup::Ambiguous, _) => unread.extend([Unread::Member(name, Issue::AmbiguousProviderId)]),
            (NodeLookup::Unknown(_), _) => {
                let named = member.provider_id().and_then(|id| nodes.nodes().named_by(id).first());
                unread.insert(Unread::Node(named.cloned().unwrap_or(name)));
            }
            (NodeLookup::Found(_), Err(cause)) => {
                unread.insert(Unread::Member(name, Issue::UnreadableRecord(cause)));
            }
        }
    }
    if !unread.is_empty() {
        return Err(unread.into_iter().collect());
    }
    Ok(Reading { group, id, members, samples, without_node, context: *context })
}
