//! Keeps a Node's receipt in step with the write that it goes in.

use capi_label_sync_api::names;
use capi_label_sync_api::receipt::Receipt;

use super::draft::Draft;
use super::scene::Scene;
use crate::Edit;
use crate::refusal::is_cloud_label;

/// Comes after every other edit of the Node. `receipt` has the initial keys that are settled by then.
pub(super) fn plan(scene: &Scene<'_>, mut receipt: Receipt, draft: &mut Draft<'_>) {
    let (Some(node), Ok(stored)) = (scene.node.node(), scene.receipt) else { return };
    let mut vouches_for_an_edit = false;
    for edit in draft.ready() {
        vouches_for_an_edit |= match edit {
            Edit::Label(key, Some(_)) if scene.offers.initial_labels.contains_key(key) => true,
            Edit::Label(key, Some(value)) if is_cloud_label(key) => {
                receipt.cloud_labels.insert(key.clone(), value.clone());
                true
            }
            Edit::Label(key, None) => receipt.cloud_labels.remove(key).is_some(),
            Edit::Taint(taint, None) => scene.offers.initial_taints.contains_key(&taint.id()),
            _ => false,
        };
    }
    if receipt == *stored {
        return;
    }
    let edit = Edit::Annotation(names::RECEIPT.clone(), receipt.to_annotation(node));
    if vouches_for_an_edit {
        draft.write_receipt(edit);
    } else {
        draft.write_sparing_gate(edit);
    }
}
