//! What the API server lets one policy hold.

use capi_label_sync_api::policy::PolicySpec;

use super::finding::{LeftOut, Setting};

const LABELS: usize = 256;
const ANNOTATIONS: usize = 64;
pub(super) const ANNOTATION_CHARACTERS: usize = 8192;
const TAINTS: usize = 32;
pub(super) const EXPRESSIONS: usize = 64;

/// Why the API server would refuse `spec` with this added.
pub(super) fn exceeded(spec: &PolicySpec, setting: &Setting) -> Option<LeftOut> {
    let is_full = match setting {
        Setting::Annotation(_, value) if value.chars().count() > ANNOTATION_CHARACTERS => {
            return Some(LeftOut::ValueTooLong);
        }
        Setting::FromFailureDomain(_) => spec.labels_from.len() >= LABELS,
        Setting::Label(..) => spec.labels.len() >= LABELS,
        Setting::Annotation(..) => spec.annotations.len() >= ANNOTATIONS,
        Setting::Taint(_) => spec.taints.len() >= TAINTS,
    };
    is_full.then_some(LeftOut::PolicyFull)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limits_are_the_crds() {
        let crd = serde_json::to_value(&capi_label_sync_api::crds()[0]).unwrap();
        let spec =
            &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"];
        for (pointer, limit) in [
            ("/labels/maxProperties", LABELS),
            ("/labelsFrom/maxProperties", LABELS),
            ("/annotations/maxProperties", ANNOTATIONS),
            ("/annotations/additionalProperties/maxLength", ANNOTATION_CHARACTERS),
            ("/taints/maxItems", TAINTS),
            ("/groupSelector/properties/matchExpressions/maxItems", EXPRESSIONS),
        ] {
            assert_eq!(spec.pointer(pointer), Some(&limit.into()), "{pointer}");
        }
    }
}
