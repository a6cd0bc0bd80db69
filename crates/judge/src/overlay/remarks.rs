//! What `diff` would say of an edit, as far as it bears on a preview.

use super::outcome::{Overlay, Remark};
use crate::report::{Entry, Report, Verdict, WarningCode};

impl Overlay {
    pub(super) fn take_in(&mut self, report: &Report) {
        for it in &report.unjudged {
            let message = format!("Machines may be replaced, which diff can't judge: {}.", it.reason);
            self.drains.push(Remark::new(&format!("{} {}/{}", it.kind, it.namespace, it.name), message));
        }
        for entry in report.entries() {
            let mut subject = format!("{} {}/{}", entry.kind, entry.namespace, entry.name);
            if let Some(cluster) = entry.cluster.as_ref().filter(|_| entry.topology) {
                subject = format!("{subject} of Cluster {cluster}");
            }
            self.drains.extend(why_machines_go(entry).map(|why| Remark::new(&subject, why)));
            for warning in entry.warnings.iter().filter(|warning| explains_an_absence(warning.code)) {
                self.remarks
                    .push(Remark::new(&subject, format!("{}.", warning.message.trim_end_matches('.'))));
            }
        }
    }
}

fn why_machines_go(entry: &Entry) -> Option<String> {
    if entry.verdict == Verdict::Rollout {
        return Some("the edit replaces Machines. diff says why.".to_owned());
    }
    if entry.warnings.iter().any(|warning| warning.code == WarningCode::ReplicasUnset) {
        return Some("without spec.replicas it may be scaled down, usually to 1.".to_owned());
    }
    let mut fields = entry.in_place_fields.iter();
    let replicas = fields.find(|it| it.object.is_none() && it.field == "spec.replicas")?;
    let [old, new] = [&replicas.old, &replicas.new].map(|count| count.as_ref()?.parse::<u64>().ok());
    let (old, new) = old.zip(new)?;
    (new < old).then(|| format!("it is scaled down from {old} to {new}."))
}

/// Whether it tells why Nodes won't get what was written.
fn explains_an_absence(code: WarningCode) -> bool {
    matches!(
        code,
        WarningCode::LabelOutOfScope
            | WarningCode::LabelRefused
            | WarningCode::LabelConflict
            | WarningCode::ControlPlaneNotSelected
            | WarningCode::TopologyOwned
            | WarningCode::EditRefused
    )
}
