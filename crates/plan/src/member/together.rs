//! Keeps a label off a Node that lacks the included annotation that it may have been written with.
//!
//! Longhorn, for one, reads a host's disk list once, when it first sees its label. No object says what one write
//! held, so a label goes with an annotation if they have the same source or the same domain.

use capi_label_sync_api::LabelKey;
use capi_label_sync_api::report::SourceKind;

use super::decide::Decisions;
use super::draft::Draft;
use super::scene::Scene;
use crate::{Edit, Issue, Source};

fn belong_together(
    scene: &Scene<'_>,
    (label, source): (&LabelKey, SourceKind),
    annotation: &LabelKey,
) -> bool {
    let is_in_template = || {
        scene.group.group().is_some_and(|group| group.template_extras.annotations.contains_key(annotation))
    };
    source == SourceKind::Machine
        || (source == SourceKind::Template && is_in_template())
        || (label.domain().is_some() && label.domain() == annotation.domain())
}

pub(super) fn plan(scene: &Scene<'_>, decisions: &Decisions, draft: &mut Draft<'_>) {
    hold_labels(scene, decisions, draft);
    hold_removals(scene, draft);
}

fn hold_labels(scene: &Scene<'_>, decisions: &Decisions, draft: &mut Draft<'_>) {
    let Some(node) = scene.node.node() else { return };
    for annotation in &scene.offers.included_annotations {
        let offer = scene.offers.annotations.get(annotation);
        if offer.is_some_and(|offer| node.annotation(annotation) == Some(&offer.value)) {
            continue;
        }
        let goes_now =
            draft.ready().iter().any(|it| matches!(it, Edit::Annotation(key, Some(_)) if key == annotation));
        for (label, decision) in decisions {
            let source = decision.source.as_ref().map(Source::kind);
            if !source.is_some_and(|source| belong_together(scene, (label, source), annotation)) {
                continue;
            }
            let sets_it = |edit: &Edit| matches!(edit, Edit::Label(key, Some(_)) | Edit::Listed(key, true) if key == label);
            draft.plan.unconditional.edits.retain(|edit| !sets_it(edit));
            if !goes_now && draft.put_off(sets_it) {
                draft.note(Issue::AwaitsAnnotation { label: label.clone(), annotation: annotation.clone() });
            }
        }
    }
}

/// On the way out, the annotation is the one that waits.
fn hold_removals(scene: &Scene<'_>, draft: &mut Draft<'_>) {
    let included = scene.record.annotations.iter();
    let mut included =
        included.filter(|(_, it)| it.from != SourceKind::Policy && it.policy.is_some()).peekable();
    if included.peek().is_none() {
        return;
    }
    let waiting = draft.plan.goal.iter().filter(|edit| !draft.ready().contains(edit));
    let staying = waiting.filter_map(|edit| match edit {
        // With no entry it is on core's list, as a Machine's own label is.
        Edit::Label(key, None) => {
            Some((key.clone(), scene.record.labels.get(key).map_or(SourceKind::Machine, |entry| entry.from)))
        }
        _ => None,
    });
    let staying: Vec<_> = staying.collect();
    for (annotation, _) in included {
        if staying.iter().any(|(label, source)| belong_together(scene, (label, *source), annotation)) {
            draft.put_off(|edit| matches!(edit, Edit::Annotation(key, None) if key == annotation));
        }
    }
}
