//! Who wins when several sources have one key.

use std::cmp::Reverse;

use capi_label_sync_api::policy::PolicySpec;
use capi_label_sync_api::record::PolicyRef;
use capi_label_sync_api::report::SourceKind;

use crate::{Field, Source};

/// The lower wins. The template is first because core puts its value back on a Machine.
fn rank(field: Field, source: SourceKind) -> u8 {
    match source {
        // It describes one host, which no policy can.
        SourceKind::Machine if field == Field::Annotation => 1,
        SourceKind::Template => 0,
        SourceKind::Group => 1,
        SourceKind::Policy => 2,
        SourceKind::Machine => 3,
    }
}

/// Sorts policies, the strongest first: by priority, then by name, then a namespace's own before a global one.
pub(crate) fn among_policies(id: &PolicyRef, spec: &PolicySpec) -> impl Ord + use<> {
    (Reverse(spec.priority), id.name.clone(), id.global.is_some())
}

/// No policy outranks another here. They are offered in the order of [`among_policies`], and the first stays.
pub(crate) fn outranks(field: Field, challenger: &Source, holder: &Source) -> bool {
    rank(field, challenger.kind()) < rank(field, holder.kind())
}

/// For a label. Of two from one sort of source, the earlier.
pub(crate) fn strongest<T>(
    candidates: impl IntoIterator<Item = T>,
    source_of: impl Fn(&T) -> SourceKind,
) -> Option<T> {
    candidates.into_iter().min_by_key(|candidate| rank(Field::Label, source_of(candidate)))
}
