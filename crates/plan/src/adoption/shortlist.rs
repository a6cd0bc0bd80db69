//! The keys on their way into a policy, and those that have dropped out.

use capi_label_sync_api::policy::PolicySpec;

use super::finding::{Key, LeftOut, Setting};
use super::limits;

#[derive(Default)]
pub(super) struct Shortlist {
    pub settings: Vec<Setting>,
    pub dropped: Vec<(Key, LeftOut)>,
}

impl Shortlist {
    /// Says whether any was dropped.
    pub(super) fn drop_each(&mut self, mut objection: impl FnMut(&Setting) -> Option<LeftOut>) -> bool {
        let before = self.dropped.len();
        self.settings.retain(|setting| {
            let Some(why) = objection(setting) else { return true };
            self.dropped.push((setting.key(), why));
            false
        });
        self.dropped.len() > before
    }

    /// `selectors` with as many of the settings as a policy can hold.
    pub(super) fn fit_into(&mut self, selectors: &PolicySpec) -> PolicySpec {
        let mut spec = selectors.clone();
        self.drop_each(|setting| {
            let excess = limits::exceeded(&spec, setting);
            if excess.is_none() {
                setting.add_to(&mut spec);
            }
            excess
        });
        spec
    }
}
