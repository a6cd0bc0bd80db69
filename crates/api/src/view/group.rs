//! One view for MachineDeployments, MachineSets, MachinePools and control planes.

use std::collections::{BTreeMap, BTreeSet};

use capi_label_sync_template::MachineTemplate;
use jiff::Timestamp;
use serde::Deserialize;
use smol_str::SmolStr;

use super::core_extras::MachineTaint;
use super::{Annotations, CoreExtras, Meta};
use crate::wire::{if_readable, or_default};
use crate::{InvalidLabel, LabelKey, Labels, Name, ProviderId, Selector, names};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
#[non_exhaustive]
pub struct Group {
    pub api_version: SmolStr,
    pub kind: SmolStr,
    pub meta: Meta,
    /// Empty for a control plane, which its Cluster refers to instead.
    pub cluster: Name,
    pub selector: Selector,
    pub template_labels: TemplateLabels,
    pub template_extras: CoreExtras,
    pub template: MachineTemplate,
    /// A MachinePool's instances.
    pub provider_ids: BTreeSet<ProviderId>,
    /// A MachinePool has listed each of its instances at least since then.
    pub provided_since: Option<Timestamp>,
    topology_annotations: BTreeSet<SmolStr>,
}

impl Group {
    pub fn is_topology_owned(&self) -> bool {
        self.meta.labels.contains_key(&names::TOPOLOGY_OWNED)
    }

    /// Whether the Cluster's topology sets this annotation, and so would revert an edit of it.
    pub fn topology_sets(&self, annotation: &LabelKey) -> bool {
        self.topology_annotations.contains(annotation.as_str())
    }
}

/// The API server doesn't check a template's labels, and not every provider's webhook does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "BTreeMap<SmolStr, SmolStr>")]
pub struct TemplateLabels {
    pub valid: Labels,
    pub invalid: Vec<(SmolStr, InvalidLabel)>,
}

impl From<BTreeMap<SmolStr, SmolStr>> for TemplateLabels {
    fn from(raw: BTreeMap<SmolStr, SmolStr>) -> Self {
        let mut labels = Self::default();
        for (key, value) in raw {
            match key.parse().and_then(|key| Ok((key, value.parse()?))) {
                Ok(label) => labels.valid.extend([label]),
                Err(cause) => labels.invalid.push((key, cause)),
            }
        }
        labels
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wire {
    #[serde(default)]
    api_version: SmolStr,
    #[serde(default)]
    kind: SmolStr,
    metadata: Meta,
    #[serde(default, deserialize_with = "or_default")]
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    cluster_name: Name,
    selector: Option<Selector>,
    template: Option<Template>,
    machine_template: Option<ControlPlaneTemplate>,
    #[serde(rename = "providerIDList")]
    provider_ids: Option<BTreeSet<ProviderId>>,
}

#[derive(Default, Deserialize)]
struct Template {
    metadata: Option<TemplateMeta>,
    spec: Option<TemplateSpec>,
}

#[derive(Default, Deserialize)]
struct TemplateSpec {
    #[serde(default, deserialize_with = "if_readable")]
    taints: Option<Vec<MachineTaint>>,
    #[serde(flatten)]
    rolling: MachineTemplate,
}

#[derive(Default, Deserialize)]
struct ControlPlaneTemplate {
    metadata: Option<TemplateMeta>,
    #[serde(default, deserialize_with = "if_readable")]
    spec: Option<ControlPlaneTemplateSpec>,
}

#[derive(Deserialize)]
struct ControlPlaneTemplateSpec {
    taints: Option<Vec<MachineTaint>>,
}

#[derive(Default, Deserialize)]
struct TemplateMeta {
    labels: Option<TemplateLabels>,
    #[serde(default, deserialize_with = "if_readable")]
    annotations: Option<Annotations>,
}

impl From<Wire> for Group {
    fn from(Wire { api_version, kind, mut metadata, spec }: Wire) -> Self {
        let template = spec.template.unwrap_or_default();
        let control_plane = spec.machine_template.unwrap_or_default();
        let template_meta = template.metadata.or(control_plane.metadata).unwrap_or_default();
        let template_spec = template.spec.unwrap_or_default();
        let taints = template_spec.taints.or_else(|| control_plane.spec?.taints);
        let managers = std::mem::take(&mut metadata.managers);
        Self {
            api_version,
            kind,
            topology_annotations: managers.topology_annotations(),
            provided_since: managers.provided,
            meta: metadata,
            cluster: spec.cluster_name,
            selector: spec.selector.unwrap_or_default(),
            template_labels: template_meta.labels.unwrap_or_default(),
            template_extras: CoreExtras::new(template_meta.annotations.unwrap_or_default(), taints),
            template: template_spec.rolling,
            provider_ids: spec.provider_ids.unwrap_or_default(),
        }
    }
}
