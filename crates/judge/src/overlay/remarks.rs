//! What `diff` would say of an edit, as far as it bears on a preview.

use super::Remark;
use crate::report::{Report, Verdict, WarningCode};

pub fn of(report: &Report) -> Vec<Remark> {
    let mut remarks = Vec::new();
    for it in &report.unjudged {
        let message = format!("Machines may be replaced, which diff can't judge: {}.", it.reason);
        remarks.push(Remark::new(&format!("{} {}/{}", it.kind, it.namespace, it.name), message));
    }
    for entry in report.entries() {
        let mut subject = format!("{} {}/{}", entry.kind, entry.namespace, entry.name);
        if let Some(cluster) = entry.cluster.as_ref().filter(|_| entry.topology) {
            subject = format!("{subject} of Cluster {cluster}");
        }
        if entry.verdict == Verdict::Rollout {
            let message = "the edit replaces Machines. The pods that this drains are not listed: run diff.";
            remarks.push(Remark::new(&subject, message));
        }
        let warnings = entry.warnings.iter().filter(|warning| explains_an_absence(warning.code));
        remarks.extend(
            warnings.map(|it| Remark::new(&subject, format!("{}.", it.message.trim_end_matches('.')))),
        );
    }
    remarks
}

/// Whether it tells why Nodes won't get what was written.
fn explains_an_absence(code: WarningCode) -> bool {
    matches!(
        code,
        WarningCode::LabelOutOfScope
            | WarningCode::LabelRefused
            | WarningCode::LabelConflict
            | WarningCode::TopologyOwned
            | WarningCode::EditRefused
    )
}
