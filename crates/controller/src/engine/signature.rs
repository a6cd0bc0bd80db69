//! How this controller signs its reports, and notices those that another has written.

use capi_label_sync_api::names;
use capi_label_sync_api::report::{PolicyCrd, Reporter};
use capi_label_sync_api::view::Report;

use crate::settings::new_identity;

#[derive(Debug)]
pub struct Signature {
    reporter: Reporter,
    /// Of this engine alone. It goes along with a write and never causes one, so a restart rewrites nothing.
    writer: String,
    has_warned: bool,
}

impl Signature {
    pub fn new(reporter: Reporter) -> Self {
        Self { reporter, writer: new_identity(), has_warned: false }
    }

    pub fn reporter(&self) -> &Reporter {
        &self.reporter
    }

    pub fn writer(&self) -> &str {
        &self.writer
    }

    pub fn set_policy_crd(&mut self, crd: PolicyCrd) {
        self.reporter.policy_crd = crd;
    }

    /// Takes in a report of ours that has been rewritten. Returns who did it, the first time that it was not us.
    pub fn note_rewrite<'a>(&mut self, report: &'a Report) -> Option<&'a str> {
        let writer = report.meta.annotation(&names::WRITER).unwrap_or("unknown");
        // The first release keeps our annotation, and says nothing of the CRD.
        let is_older =
            report.status.as_ref().is_some_and(|status| status.controller.policy_crd == PolicyCrd::default())
                && self.reporter.policy_crd != PolicyCrd::default();
        if self.has_warned || (writer == self.writer && !is_older) {
            return None;
        }
        self.has_warned = true;
        Some(if is_older { "an older release" } else { writer })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::fixtures::report;

    #[test]
    fn another_writer_is_named_once() {
        let mut signature = Signature::new(Reporter::default());
        let by = |writer: &str| {
            let mut report = report(1);
            report.meta.annotations.insert(names::WRITER.as_str().into(), writer.into());
            report
        };
        assert_eq!(signature.note_rewrite(&by(signature.writer())), None);
        assert_eq!(signature.note_rewrite(&by("laptop")), Some("laptop"));
        assert_eq!(signature.note_rewrite(&by("laptop")), None);
    }
}
