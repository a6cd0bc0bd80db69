//! What a soak has to show for itself.

use std::collections::BTreeMap;

/// How often each thing was done or checked.
#[derive(Default)]
pub struct Counts(BTreeMap<&'static str, usize>);

impl Counts {
    pub fn add(&mut self, what: &'static str, count: usize) {
        *self.0.entry(what).or_default() += count;
    }

    pub fn print(&self) {
        for (what, count) in &self.0 {
            println!("{count:7}  {what}");
        }
    }
}
