//! What a group has to do with the key that `--key` names.

use capi_label_sync_api::record::Record;
use capi_label_sync_api::report::{Finding, KeyField, KeyUse, ReportStatus, SourceKind};
use capi_label_sync_api::view::Machine;
use capi_label_sync_api::{Effect, LabelKey, TaintId};
use capi_label_sync_plan::{Class, ITS_FAILURE_DOMAIN, Inventory, KeyChange, Member, Reason};
use serde::Serialize;

use crate::fleet::FleetGroup;
use crate::table::source_cell;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum KeyState {
    Given,
    Refused,
    OutOfScope,
    /// It is leaving, kept or a stray.
    NoSource,
}

#[derive(Debug, Serialize)]
pub struct GroupKey {
    pub state: KeyState,
    pub given: Vec<Given>,
}

/// The key as one label, annotation or taint.
#[derive(Debug, Serialize)]
pub struct Given {
    pub field: KeyField,
    /// `None` for an annotation, and for Machines' own labels, which may differ.
    pub value: Option<String>,
    pub effect: Option<Effect>,
    #[serde(rename = "use", skip_serializing_if = "Option::is_none")]
    pub key_use: Option<KeyUse>,
    pub source: SourceKind,
    pub policy: Option<String>,
}

impl Given {
    fn new(field: KeyField, source: SourceKind) -> Self {
        Self { field, value: None, effect: None, key_use: None, source, policy: None }
    }

    fn in_words(&self) -> String {
        let value = self.value.as_ref().map(|value| format!(" {value:?}")).unwrap_or_default();
        let effect = self.effect.map(|effect| format!(":{effect:?}")).unwrap_or_default();
        match self.key_use {
            None => format!("{}{value}{effect}", self.field),
            Some(KeyUse::Initial) => format!("initial {}{value}{effect}", self.field),
            Some(KeyUse::Absent) => format!("absent {} {effect}", self.field),
            Some(KeyUse::FromFailureDomain) => "label, from the failure domain".to_owned(),
        }
    }

    fn of(change: KeyChange) -> Self {
        let (field, _, effect) = change.key.parts();
        let varies = field == KeyField::Label && change.new.as_deref() == Some(ITS_FAILURE_DOMAIN);
        let key_use = if varies { Some(KeyUse::FromFailureDomain) } else { change.key.key_use() };
        let has_value = field != KeyField::Annotation && matches!(key_use, None | Some(KeyUse::Initial));
        Self {
            field,
            value: if has_value { change.new } else { None },
            effect,
            key_use,
            source: change.source.kind(),
            policy: change.source.policy().map(ToString::to_string),
        }
    }
}

/// A report writes a taint as `key=value:Effect`.
fn reported_taint(text: &str) -> Option<(TaintId, &str)> {
    let (key, rest) = text.split_once('=')?;
    let (value, effect) = rest.split_once(':')?;
    Some((format!("{key}:{effect}").parse().ok()?, value))
}

fn reported(report: &ReportStatus, key: &LabelKey) -> Vec<Given> {
    let labels = report.labels.iter().filter(|label| label.key == *key).map(|label| Given {
        value: Some(label.value.to_string()),
        policy: label.policy.clone(),
        ..Given::new(KeyField::Label, label.source)
    });
    let annotation =
        report.annotations.contains(key).then(|| Given::new(KeyField::Annotation, SourceKind::Policy));
    let taints = report.taints.iter().filter_map(|text| reported_taint(text));
    let taints = taints.filter(|(id, _)| id.key == *key).map(|(id, value)| Given {
        value: Some(value.to_owned()),
        effect: Some(id.effect),
        ..Given::new(KeyField::Taint, SourceKind::Policy)
    });
    let others = report.other_keys.iter().filter(|other| other.key == *key).map(|other| Given {
        value: other.value.as_ref().map(ToString::to_string),
        effect: other.effect,
        key_use: Some(other.key_use),
        policy: Some(other.policy.clone()),
        ..Given::new(other.field, SourceKind::Policy)
    });
    labels.chain(annotation).chain(taints).chain(others).collect()
}

fn is_recorded(record: &Record, key: &LabelKey) -> bool {
    record.labels.contains_key(key)
        || record.annotations.contains_key(key)
        || record.taints.keys().chain(record.restart_taints.keys()).any(|id| id.key == *key)
}

fn mentions(findings: &[Finding], key: &LabelKey) -> bool {
    findings.iter().any(|finding| finding.key.as_deref() == Some(key.as_str()))
}

/// Some Node goes without the label for want of one.
fn lacks_failure_domain(group: &FleetGroup, key: &LabelKey) -> bool {
    let warnings = group.status().into_iter().flat_map(|report| &report.warnings);
    let mut about_key = warnings.filter(|warning| warning.key.as_deref() == Some(key.as_str()));
    about_key.any(|warning| Reason::parse(&warning.reason) == Some(Reason::NoFailureDomain))
}

fn given(group: &FleetGroup, machines: &[&Machine], key: &LabelKey) -> Vec<Given> {
    let plan = &group.plan;
    let mut given = match group.status() {
        Some(report) if group.hidden_policies.is_some() => reported(report, key),
        _ => Vec::new(),
    };
    for change in plan.changes_from(None, |_| false).into_iter().filter(|it| it.key.parts().1 == key) {
        let own = Given::of(change);
        if !given.iter().any(|known| (known.field, known.effect) == (own.field, own.effect)) {
            given.push(own);
        }
    }
    if lacks_failure_domain(group, key) && machines.iter().all(|machine| machine.failure_domain.is_none()) {
        given.retain(|it| it.key_use != Some(KeyUse::FromFailureDomain));
    }
    let has_its_own = |machine: &&Machine| {
        machine.meta.labels.contains_key(key)
            && !machine.claimed_labels.contains(key)
            && !machine.core_labels.contains(key)
    };
    let is_carried = plan.in_scope(key) && plan.label_refusal(key).is_none();
    if given.is_empty() && is_carried && machines.iter().any(has_its_own) {
        given.push(Given::new(KeyField::Label, SourceKind::Machine));
    }
    let has_annotation = |machine: &&Machine| machine.core_extras.annotations.contains_key(key);
    if given.is_empty() && plan.annotation_included_by(key).is_some() && machines.iter().any(has_annotation) {
        given.push(Given::new(KeyField::Annotation, SourceKind::Machine));
    }
    given
}

/// Whether some Node may have it, though no source does. An outdated report counts: it is all that is known.
fn lingers(group: &FleetGroup, machines: &[&Machine], key: &LabelKey) -> bool {
    let is_reported = group.status().is_some_and(|report| {
        let lists = [&report.obstacles, &report.conflicts, &report.strays, &report.warnings];
        !reported(report, key).is_empty() || lists.into_iter().any(|findings| mentions(findings, key))
    });
    let pools = group.report.as_ref().and_then(|report| report.record().ok());
    let mut records = machines.iter().filter_map(|machine| machine.record.as_ref().ok()).chain(&pools);
    let leads = group.report.as_ref().and_then(|report| report.leads().ok()).unwrap_or_default();
    is_reported
        || leads.entries.keys().any(|lead| lead.key() == key)
        || records.any(|record| is_recorded(record, key))
}

impl GroupKey {
    /// `None` when nothing ties the group to the key.
    pub fn of(group: &FleetGroup, inventory: &Inventory, key: &LabelKey) -> Option<Self> {
        let machines: Vec<_> =
            inventory.members(&group.plan).into_iter().filter_map(Member::machine).collect();
        let given = given(group, &machines, key);
        let issues = group.plan.node_labels().issues;
        let is_refused =
            issues.iter().any(|it| it.class() == Class::Refusal && it.key() == Some(key.as_str()))
                || group.status().is_some_and(|report| mentions(&report.refusals, key));
        let state = if is_refused {
            KeyState::Refused
        } else if group.out_of_scope().contains(key) {
            KeyState::OutOfScope
        } else if !given.is_empty() {
            KeyState::Given
        } else if lingers(group, &machines, key) {
            KeyState::NoSource
        } else {
            return None;
        };
        Some(Self { state, given })
    }

    /// For the table: what it is, and its source.
    pub fn cells(&self) -> [String; 2] {
        if self.state != KeyState::Given {
            return [format!("{:?}", self.state), "-".to_owned()];
        }
        let what = self.given.iter().map(Given::in_words);
        let mut sources: Vec<_> =
            self.given.iter().map(|it| source_cell(Some(it.source), it.policy.as_ref())).collect();
        sources.dedup();
        [what.collect::<Vec<_>>().join(", "), sources.join(", ")]
    }
}
