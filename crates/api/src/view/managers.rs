//! `managedFields`, and which of the field managers are core's.
//!
//! That rule is here and not in `plan` because its result is a public field of the views, which a program
//! gets by deserializing with this crate alone.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use smol_str::SmolStr;

use crate::wire::or_default;
use crate::{LabelKey, Labels, names};

const TOPOLOGY: &str = "capi-topology";

/// Each control plane provider names its manager as it likes.
fn delivers_templates(manager: &str) -> bool {
    matches!(manager, "capi-machineset" | "capi-machinepool")
        || manager.to_ascii_lowercase().replace('-', "").contains("controlplane")
}

/// Who holds which keys by server-side apply. Each view takes what it needs and drops the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Managers {
    applied: Vec<Applied>,
    /// The last write of ours that changed anything.
    pub we_wrote: Option<Timestamp>,
    /// The last write of anything but the status.
    pub edited: Option<Timestamp>,
    /// The last write of whoever set `providerID` or `providerIDList`. That field is at least so old.
    pub provided: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Applied {
    manager: SmolStr,
    fields: MetadataFields,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub(super) struct MetadataFields {
    #[serde(rename = "f:labels", deserialize_with = "field_names")]
    pub labels: Vec<SmolStr>,
    #[serde(rename = "f:annotations", deserialize_with = "field_names")]
    pub annotations: Vec<SmolStr>,
}

#[expect(clippy::zero_sized_map_values, reason = "the wire form is a map")]
fn field_names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<SmolStr>, D::Error> {
    BTreeMap::<SmolStr, IgnoredAny>::deserialize(deserializer).map(|fields| fields.into_keys().collect())
}

impl<'de> Deserialize<'de> for Managers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Fields {
            #[serde(rename = "f:metadata")]
            metadata: MetadataFields,
            #[serde(rename = "f:spec")]
            spec: SpecFields,
        }
        #[derive(Default, Deserialize)]
        struct SpecFields {
            #[serde(rename = "f:providerID")]
            id: Option<IgnoredAny>,
            #[serde(rename = "f:providerIDList")]
            ids: Option<IgnoredAny>,
        }
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "camelCase", default)]
        struct Entry {
            manager: SmolStr,
            operation: SmolStr,
            subresource: SmolStr,
            time: Option<Timestamp>,
            fields_v1: Fields,
        }
        let entries: Vec<Entry> = or_default(deserializer)?;
        let latest = |counts: fn(&Entry) -> bool| {
            entries.iter().filter(|entry| counts(entry)).filter_map(|entry| entry.time).max()
        };
        let we_wrote = latest(|entry| entry.manager == names::FIELD_MANAGER);
        let edited = latest(|entry| entry.subresource.is_empty());
        let provided = latest(|entry| entry.fields_v1.spec.id.or(entry.fields_v1.spec.ids).is_some());
        let applied = entries.into_iter().filter(|entry| entry.operation == "Apply");
        let applied =
            applied.map(|entry| Applied { manager: entry.manager, fields: entry.fields_v1.metadata });
        Ok(Self { applied: applied.collect(), we_wrote, edited, provided })
    }
}

impl Managers {
    /// Those of a Machine's labels that core, or the control plane provider, delivered from a template.
    pub(super) fn template_labels(&self, labels: &Labels) -> BTreeSet<LabelKey> {
        self.labels(labels, delivers_templates)
    }

    pub(super) fn our_labels(&self, labels: &Labels) -> BTreeSet<LabelKey> {
        self.labels(labels, |manager| manager == names::FIELD_MANAGER)
    }

    /// Those of `labels` that some manager accepted by `by` holds.
    fn labels(&self, labels: &Labels, by: impl Fn(&str) -> bool) -> BTreeSet<LabelKey> {
        let fields =
            self.applied.iter().filter(|entry| by(&entry.manager)).flat_map(|entry| &entry.fields.labels);
        fields.filter_map(|field| Some(labels.get_key_value(field.strip_prefix("f:")?)?.0.clone())).collect()
    }

    pub(super) fn topology_annotations(&self) -> BTreeSet<SmolStr> {
        let entries = self.applied.iter().filter(|entry| entry.manager == TOPOLOGY);
        let fields = entries.flat_map(|entry| &entry.fields.annotations);
        fields.filter_map(|field| field.strip_prefix("f:").map(SmolStr::from)).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_label_is_the_templates_only_if_core_or_a_control_plane_provider_applied_it() {
        let labels: Labels = serde_json::from_value(json!({"a": "1"})).unwrap();
        for (manager, operation, is_templates) in [
            ("capi-machineset", "Apply", true),
            ("capi-machinepool", "Apply", true),
            ("capi-kubeadmcontrolplane", "Apply", true),
            ("RKE2-Control-Plane", "Apply", true),
            ("capi-machineset", "Update", false),
            ("capi-topology", "Apply", false),
            ("capi-label-sync", "Apply", false),
            ("kubectl", "Apply", false),
        ] {
            let fields = json!({"f:metadata": {"f:labels": {"f:a": {}}}});
            let entries = json!([{"manager": manager, "operation": operation, "fieldsV1": fields}]);
            let managers: Managers = serde_json::from_value(entries).unwrap();
            assert_eq!(
                managers.template_labels(&labels).contains("a"),
                is_templates,
                "{manager} {operation}"
            );
        }
    }
}
