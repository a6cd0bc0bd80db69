//! Which keys the policies that select a group let through to its Nodes.

use capi_label_sync_api::policy::PolicySpec;
use capi_label_sync_api::record::PolicyRef;
use capi_label_sync_api::{LabelKey, names};

use super::inputs::Selected;
use crate::refusal::{forbidden, is_cloud_label};
use crate::{Field, Refusal};

/// The strongest policy that is no dry run and passes `test`.
fn first_live(selected: &[Selected], test: impl Fn(&PolicySpec) -> bool) -> Option<&Selected> {
    selected.iter().find(|selected| selected.live && test(&selected.policy.spec))
}

fn sets_or_includes(spec: &PolicySpec, key: &LabelKey) -> bool {
    spec.labels.contains_key(key)
        || spec.labels_from.contains_key(key)
        || spec.include.iter().any(|pattern| pattern.matches(key))
}

/// The one policy whose `roles` counts.
pub(super) fn roles_policy(selected: &[Selected]) -> Option<&Selected> {
    first_live(selected, |spec| spec.roles.is_some())
}

fn allowing_cloud_label<'a>(selected: &'a [Selected], key: &LabelKey) -> Option<&'a Selected> {
    if !is_cloud_label(key) {
        return None;
    }
    first_live(selected, |spec| spec.allow_cloud_labels && sets_or_includes(spec, key))
}

pub(super) fn scoped_by<'a>(selected: &'a [Selected], key: &LabelKey) -> Option<&'a PolicyRef> {
    let is_magnum = *key == names::MAGNUM_ROLE || *key == names::MAGNUM_NODE_GROUP;
    let sets_magnum =
        |s: &&Selected| is_magnum && s.policy.spec.roles.as_ref().is_some_and(|roles| roles.magnum_labels);
    allowing_cloud_label(selected, key)
        .or_else(|| first_live(selected, |spec| sets_or_includes(spec, key)))
        .or_else(|| roles_policy(selected).filter(sets_magnum))
        .map(|selected| &selected.id)
}

pub(super) fn in_scope(selected: &[Selected], key: &LabelKey) -> bool {
    key.in_default_domain() || scoped_by(selected, key).is_some()
}

/// Why no source may give the group this label.
pub(super) fn forbidden_label(selected: &[Selected], key: &LabelKey, control_plane: bool) -> Option<Refusal> {
    if allowing_cloud_label(selected, key).is_some() {
        return None;
    }
    forbidden(Field::Label, key, control_plane)
}

/// The policy that has a Machine's own annotation carried to its Node. Core carries those of its node domain.
pub(super) fn annotation_included_by<'a>(selected: &'a [Selected], key: &LabelKey) -> Option<&'a PolicyRef> {
    if key.is_under(names::CORE_API_GROUP) {
        return None;
    }
    let includes = |spec: &PolicySpec| spec.include_annotations.iter().any(|pattern| pattern.matches(key));
    first_live(selected, includes).map(|selected| &selected.id)
}
