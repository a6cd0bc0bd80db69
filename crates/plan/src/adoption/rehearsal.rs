//! Plans a group with a new policy in place, to find the keys that it must not have.

use capi_label_sync_api::{LabelKey, LabelValue};

use super::finding::{Key, LeftOut, Setting};
use super::reading::Reading;
use super::sample::Sample;
use crate::{Edit, GroupPlan, Issue, Member, NodeLookup, Plan, Source, plan};

pub(super) struct Rehearsal<'a> {
    /// With the policy.
    group: &'a GroupPlan,
    members: &'a [Member<'a>],
    samples: &'a [Sample<'a>],
    /// The refusals, of the group and of each member.
    refusals: Vec<Issue>,
    /// The Node edits that only the policy causes.
    edits: Vec<Edit>,
    plans: Vec<Plan>,
}

fn node_edits(plan: &Plan) -> impl Iterator<Item = &Edit> {
    plan.goal.iter().chain(plan.node.iter().flat_map(|change| &change.edits))
}

impl<'a> Rehearsal<'a> {
    pub(super) fn run(group: &'a GroupPlan, reading: &'a Reading<'a>) -> Self {
        let Reading { members, samples, context, .. } = reading;
        let mut issues = group.node_labels().issues;
        let mut edits = Vec::new();
        let mut plans = Vec::new();
        for sample in samples {
            let mut after = plan(group, sample.member, NodeLookup::Found(sample.node), context);
            let is_new = |edit: &&Edit| node_edits(&sample.plan).all(|old| old != *edit);
            edits.extend(node_edits(&after).filter(is_new).cloned());
            issues.append(&mut after.outcome.issues);
            plans.push(after);
        }
        issues.retain(|issue| matches!(issue, Issue::Refused { .. }));
        Self { group, members, samples, refusals: issues, edits, plans }
    }

    pub(super) fn changes_a_node(&self) -> bool {
        !self.edits.is_empty()
    }

    /// The source that has another value for a label. A Machine's own would lose to the policy, and be overwritten.
    fn contradiction(&self, key: &LabelKey, value: &LabelValue) -> Option<Source> {
        let strongest = self.group.strongest_source(key, None).filter(|wanted| wanted.value != *value);
        if let Some(wanted) = strongest {
            return Some(wanted.source);
        }
        let mut machines = self.members.iter().filter_map(|member| member.machine());
        let odd = machines.find(|machine| machine.meta.labels.get(key).is_some_and(|own| own != value))?;
        Some(if self.group.template_has(Some(odd), key) { Source::Template } else { Source::Machine })
    }

    /// Whether each Node would be given the value that it has.
    fn is_given(&self, key: &LabelKey) -> bool {
        let mut both = self.plans.iter().zip(self.samples);
        both.all(|(plan, sample)| {
            plan.labels.get(key).is_some_and(|it| it.value.as_ref() == sample.node.labels.get(key))
        })
    }

    /// Why the policy must not have this.
    pub(super) fn objection(&self, setting: &Setting) -> Option<LeftOut> {
        let key = setting.key();
        let place = (key.field(), key.valid()?);
        if let Setting::Label(key, value) = setting
            && let Some(source) = self.contradiction(key, value)
        {
            return Some(LeftOut::Contradicted(source));
        }
        let refusal = self.refusals.iter().find_map(|issue| match issue {
            Issue::Refused { field, key, cause, .. }
                if (*field, key.as_str()) == (place.0, place.1.as_str()) =>
            {
                Some(LeftOut::Refused(cause.clone()))
            }
            _ => None,
        });
        let is_written = self.edits.iter().any(|edit| match edit {
            Edit::Listed(key, _) => key == place.1,
            _ => edit.field_and_key() == place,
        });
        let is_withheld = matches!(&key, Key::Label(key) if !self.is_given(key));
        refusal.or((is_written || is_withheld).then_some(LeftOut::WouldChangeNode))
    }
}
