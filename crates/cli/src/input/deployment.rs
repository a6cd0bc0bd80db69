//! A MachineDeployment of either API version, as core's webhook would store it.

use anyhow::{Context, Result, ensure};
use capi_label_sync_api::{
    LabelValue, Selector,
    names::{CLUSTER_NAME, DEPLOYMENT_NAME},
    view::Group,
};
use jiff::Timestamp;
use serde::Deserialize;

use super::Object;

#[derive(Debug)]
pub struct Deployment<'a> {
    pub object: &'a Object,
    pub group: Group,
    pub rollout_after: Option<Timestamp>,
    name: LabelValue,
}

impl<'a> Deployment<'a> {
    pub fn read(object: &'a Object) -> Result<Self> {
        Self::defaulted(object).with_context(|| object.place())
    }

    fn defaulted(object: &'a Object) -> Result<Self> {
        let mut group = Group::deserialize(&object.json)?;
        for (field, present) in [
            ("spec.clusterName", !group.cluster.as_str().is_empty()),
            ("spec.template.spec.infrastructureRef", group.template.infrastructure_ref().is_some()),
        ] {
            ensure!(present, "{field} is missing: give the whole object, not a patch or a file cut short");
        }

        let name: LabelValue = object.id.name.parse().context("metadata.name must be a label value")?;
        let cluster: LabelValue =
            group.cluster.as_str().parse().context("spec.clusterName must be a label value")?;
        let template_labels = &mut group.template_labels.valid;
        if group.selector.is_empty() {
            group.selector.match_labels.insert(DEPLOYMENT_NAME.clone(), name.clone());
            template_labels.insert(DEPLOYMENT_NAME.clone(), name.clone());
        }
        for labels in [&mut group.meta.labels, template_labels, &mut group.selector.match_labels] {
            labels.insert(CLUSTER_NAME.clone(), cluster.clone());
        }

        let spec = &object.json["spec"];
        let after = spec["rollout"]["after"].as_str().or(spec["rolloutAfter"].as_str());
        Ok(Self { object, group, rollout_after: after.map(str::parse).transpose()?, name })
    }

    /// Whether the Machines that this made would still be found by `selector`.
    pub fn machines_match(&self, selector: &Selector) -> bool {
        let mut labels = self.group.template_labels.valid.clone();
        labels.insert(DEPLOYMENT_NAME.clone(), self.name.clone());
        selector.matches(&labels)
    }
}
