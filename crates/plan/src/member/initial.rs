//! Initial labels and taints. Each goes on a Node in one write with the receipt that says so, and then never again.

use capi_label_sync_api::receipt::Receipt;
use capi_label_sync_api::view::Node;

use super::decide::Decisions;
use super::draft::Draft;
use super::scene::Scene;
use crate::group::taint;
use crate::listings::Age;
use crate::{Edit, Issue};

/// Returns the receipt as it should be once the edits that go now have landed.
pub(super) fn plan(scene: &Scene<'_>, decisions: &Decisions, draft: &mut Draft<'_>) -> Option<Receipt> {
    let node = scene.node.node()?;
    let offers = scene.offers;
    let mut receipt = match scene.receipt {
        Ok(receipt) => receipt.clone(),
        Err(cause) => {
            if !offers.initial_labels.is_empty() || !offers.initial_taints.is_empty() {
                draft.out_of_sync_holding_gate(Issue::UnreadableReceipt(cause));
            }
            return None;
        }
    };
    // A policy that can't be read may outrank them, and what is given here can't be taken back.
    if scene.group.inputs.unreadable.is_empty() {
        labels(scene, node, decisions, &mut receipt, draft);
        taints(scene, node, &mut receipt, draft);
    }
    Some(receipt)
}

fn labels(
    scene: &Scene<'_>,
    node: &Node,
    decisions: &Decisions,
    receipt: &mut Receipt,
    draft: &mut Draft<'_>,
) {
    for (key, offer) in &scene.offers.initial_labels {
        if receipt.initial_labels.contains(key) || decisions.contains_key(key) {
            continue;
        }
        // One that is there already counts as given, or we would put it back when its owner removes it.
        let edit = Edit::Label(key.clone(), Some(offer.value.clone()));
        if node.labels.contains_key(key) || draft.write_or_hold_gate(edit) {
            receipt.initial_labels.insert(key.clone());
        }
    }
}

fn taints(scene: &Scene<'_>, node: &Node, receipt: &mut Receipt, draft: &mut Draft<'_>) {
    let context = scene.context;
    let Some(listings) = context.listings else { return };
    for (id, offer) in &scene.offers.initial_taints {
        if receipt.initial_taints.contains(id) || scene.record.taints.contains_key(id) {
            continue;
        }
        let is_settled = match listings.age(id, node, context.node_first_seen, context.now) {
            Age::Old => false,
            Age::SeenBefore => true,
            Age::New => {
                node.taint(id).is_some()
                    || draft.write_or_hold_gate(Edit::Taint(taint(id, &offer.value), None))
            }
        };
        if is_settled {
            receipt.initial_taints.insert(id.clone());
        }
    }
}
