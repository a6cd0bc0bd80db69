//! A group's NodeLabelReport as an object: its name, its owner, and what is kept of the stored one.

use std::collections::BTreeMap;

use capi_label_sync_api::report::{NodeLabelReport, ReportSpec, ReportStatus};
use capi_label_sync_api::view::{Group, Report};
use capi_label_sync_api::{GroupId, LabelValue, names};
use capi_label_sync_plan::GroupPlan;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;

use crate::engine::ids::report_name;

pub struct ReportObject<'a> {
    plan: &'a GroupPlan,
    id: &'a GroupId,
    group: &'a Group,
    stored: Option<&'a Report>,
    writer: &'a str,
}

/// The annotations that entitle us to remove keys.
#[derive(Debug, Default)]
pub struct Records {
    pub record: Option<String>,
    pub leads: Option<String>,
}

fn as_text(map: &BTreeMap<impl ToString, impl ToString>) -> BTreeMap<String, String> {
    map.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

impl<'a> ReportObject<'a> {
    /// `None` when there is no report and none may be made.
    pub fn of(plan: &'a GroupPlan, stored: Option<&'a Report>, writer: &'a str) -> Option<Self> {
        let group = plan.group()?;
        // `clusterctl move` pauses a Cluster, and must not find reports appearing behind it.
        let is_leaving = plan.paused().is_some() || group.meta.deleting || plan.cluster().meta.deleting;
        if stored.is_none() && is_leaving {
            return None;
        }
        Some(Self { plan, id: plan.id()?, group, stored, writer })
    }

    pub fn stored_status(&self) -> Option<&'a ReportStatus> {
        self.stored?.status.as_ref()
    }

    pub fn stored_record(&self) -> Option<&'a str> {
        self.stored?.meta.annotation(&names::RECORD)
    }

    /// Whether the stored report says this already, of this very group.
    pub fn is_stored_with(&self, status: &ReportStatus, records: &Records) -> bool {
        let is_in_place = self.stored.is_some_and(|report| {
            report.spec == self.spec()
                && report.meta.owner.as_ref().is_some_and(|owner| owner.uid == self.group.meta.uid)
                && report.meta.annotation(&names::LEADS) == records.leads.as_deref()
        });
        is_in_place
            && self.stored_status() == Some(status)
            && self.stored_record() == records.record.as_deref()
    }

    fn spec(&self) -> ReportSpec {
        ReportSpec {
            cluster_name: self.plan.cluster().meta.name.clone(),
            group_kind: self.id.kind,
            group_name: self.group.meta.name.clone(),
        }
    }

    /// Other people's labels and annotations stay.
    pub fn with(&self, status: ReportStatus, Records { record, leads }: Records) -> NodeLabelReport {
        let kept = self.stored.map(|stored| &stored.meta);
        let mut labels = kept.map(|meta| as_text(&meta.labels)).unwrap_or_default();
        if let Ok(cluster) = self.plan.cluster().meta.name.as_str().parse::<LabelValue>() {
            labels.insert(names::CLUSTER_NAME.to_string(), cluster.to_string());
        }
        let mut annotations = kept.map(|meta| as_text(&meta.annotations)).unwrap_or_default();
        annotations.insert(names::WRITER.to_string(), self.writer.to_owned());
        for (key, value) in [(&names::RECORD, record), (&names::LEADS, leads)] {
            match value {
                Some(value) => annotations.insert(key.to_string(), value),
                None => annotations.remove(key.as_str()),
            };
        }

        let mut report = NodeLabelReport::new(report_name(self.id).as_str(), self.spec());
        report.status = Some(status);
        let meta = &mut report.metadata;
        meta.labels = Some(labels);
        meta.annotations = Some(annotations);
        meta.namespace = Some(self.plan.namespace().to_string());
        meta.resource_version = kept.map(|meta| meta.resource_version.to_string());
        meta.owner_references = Some(vec![OwnerReference {
            api_version: self.group.api_version.to_string(),
            kind: self.group.kind.to_string(),
            name: self.group.meta.name.to_string(),
            uid: self.group.meta.uid.to_string(),
            controller: Some(true),
            block_owner_deletion: None,
        }]);
        report
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::fixtures::{parse, pool_plan, report};

    #[test]
    fn a_paused_group_keeps_its_report_and_gets_no_new_one() {
        let plan = pool_plan(&json!({"annotations": {names::PAUSED.as_str(): ""}}), []);
        assert!(ReportObject::of(&plan, None, "us").is_none());
        assert!(ReportObject::of(&plan, Some(&report(1)), "us").is_some());
    }

    #[test]
    fn a_report_keeps_what_others_put_on_it_and_is_then_found_to_be_stored() {
        let plan = pool_plan(&json!({}), []);
        let mut old = report(7);
        old.meta.annotations =
            [("theirs".into(), "x".into()), (names::RECORD.as_str().into(), "{}".into())].into();
        let status = ReportStatus::default();
        let new = ReportObject::of(&plan, Some(&old), "us").unwrap().with(status.clone(), Records::default());
        assert_eq!(json!(new.metadata.annotations), json!({"theirs": "x", names::WRITER.as_str(): "us"}));
        assert_eq!(new.metadata.resource_version.as_deref(), Some("7"));

        let mut new: Report = parse(json!(new));
        assert!(
            ReportObject::of(&plan, Some(&new), "us").unwrap().is_stored_with(&status, &Records::default())
        );
        new.meta.owner.as_mut().unwrap().uid = "a namesake's".into();
        assert!(
            !ReportObject::of(&plan, Some(&new), "us").unwrap().is_stored_with(&status, &Records::default())
        );
    }
}
