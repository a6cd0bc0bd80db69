//! Counts each key over a group's Nodes, and sorts it: someone else's, left out, or fit for a policy.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use capi_label_sync_api::view::Manager;
use capi_label_sync_api::{KeyPattern, LabelKey, Name, Taint, TaintId};

use super::finding::{Finding, Key, LeftOut, Setting, Variant};
use super::sample::{Claim, Sample};
use super::writers::{Owner, Writer};
use super::{known_keys, secrecy};
use crate::refusal::{forbidden, is_cloud_label};
use crate::{GroupPlan, Refusal};

#[derive(Default)]
struct Tally<'a> {
    values: BTreeMap<&'a str, Vec<&'a Name>>,
    claims: Vec<Claim>,
}

pub(super) enum Verdict {
    Others(Owner),
    LeftOut(LeftOut),
    /// With the writers that we don't know.
    Fit(Setting, BTreeSet<Manager>),
}

pub(super) struct Census<'a> {
    group: &'a GroupPlan,
    samples: &'a [Sample<'a>],
    tallies: BTreeMap<Key, Tally<'a>>,
}

impl Tally<'_> {
    fn first<T>(&self, pick: impl Fn(&Claim) -> Option<T>) -> Option<T> {
        self.claims.iter().find_map(pick)
    }

    fn has_a_person(&self) -> bool {
        self.claims.contains(&Claim::By(Writer::Person))
    }

    fn may_be_a_persons(&self) -> bool {
        let may_be = |claim: &Claim| {
            matches!(claim, Claim::By(Writer::Person | Writer::Unfamiliar(_)) | Claim::Presumed)
        };
        self.claims.iter().any(may_be)
    }

    /// A person's part in another's key is worth a word.
    fn owned_by(&self, owner: Owner) -> Verdict {
        if self.may_be_a_persons() {
            Verdict::LeftOut(LeftOut::AlsoOwned(owner))
        } else {
            Verdict::Others(owner)
        }
    }

    fn unfamiliar(&self) -> BTreeSet<Manager> {
        let unfamiliar = self.claims.iter().filter_map(|claim| match claim {
            Claim::By(Writer::Unfamiliar(manager)) => Some(manager.clone()),
            _ => None,
        });
        unfamiliar.collect()
    }

    /// Why no policy may have the key, whatever the operator says.
    fn barred(&self, group: &GroupPlan, key: &Key) -> Option<Verdict> {
        let refusal = key.valid().and_then(|it| forbidden(key.field(), it, group.is_control_plane()));
        match refusal {
            // A person who sets a zone has no cloud controller to do it.
            Some(_) if self.has_a_person() && matches!(key, Key::Label(key) if is_cloud_label(key)) => {
                self.given()
            }
            Some(Refusal::OwnedByClusterApi) if !self.has_a_person() => {
                Some(Verdict::Others(Owner::ClusterApi))
            }
            Some(Refusal::OwnedByKubernetes) if !self.has_a_person() => {
                Some(Verdict::Others(Owner::Kubernetes))
            }
            Some(refusal) => Some(Verdict::LeftOut(LeftOut::Refused(refusal))),
            None => self.given(),
        }
    }

    fn given(&self) -> Option<Verdict> {
        let contradicted = self.first(|claim| match claim {
            Claim::Contradicted(source) => Some(Verdict::LeftOut(LeftOut::Contradicted(source.clone()))),
            _ => None,
        });
        let given = self.first(|claim| match claim {
            Claim::Given(owner) => Some(self.owned_by(owner.clone())),
            _ => None,
        });
        contradicted.or(given)
    }

    /// Why the key isn't taken for a person's.
    fn doubted(&self, key: &Key) -> Option<Verdict> {
        if let Some(owner) = key.valid().and_then(known_keys::rewriter) {
            let is_bookkeeping = matches!(key, Key::Annotation(_));
            return Some(if is_bookkeeping { Verdict::Others(owner) } else { self.owned_by(owner) });
        }
        let owner = self.first(|claim| match claim {
            Claim::By(Writer::Other(owner)) => Some(owner.clone()),
            _ => None,
        });
        if let Some(owner) = owner {
            return Some(self.owned_by(owner));
        }
        if matches!(key, Key::Taint(id) if known_keys::is_startup_taint(&id.key)) {
            return Some(Verdict::LeftOut(LeftOut::StartupTaint));
        }
        if self.may_be_a_persons() {
            return None;
        }
        let suspect = self.first(|claim| match claim {
            Claim::MaybeOwned(manager) => Some(LeftOut::MaybeOwned(manager.clone())),
            _ => None,
        });
        Some(Verdict::LeftOut(suspect.unwrap_or(LeftOut::Untraced)))
    }

    /// The value that all of `nodes` have.
    fn common_value(&self, nodes: usize) -> Option<&str> {
        let (value, holders) = self.values.first_key_value()?;
        (self.values.len() == 1 && holders.len() == nodes).then_some(value)
    }
}

fn setting(key: &Key, value: &str) -> Result<Setting, LeftOut> {
    let word = || value.parse().map_err(|cause| LeftOut::Refused(Refusal::Invalid(cause)));
    match key.clone() {
        Key::Label(key) => Ok(Setting::Label(key, word()?)),
        Key::Taint(TaintId { key, effect }) => Ok(Setting::Taint(Taint { key, value: word()?, effect })),
        Key::Annotation(key) if secrecy::looks_secret(key.as_str(), value) => Err(LeftOut::LooksSecret),
        Key::Annotation(key) => Ok(Setting::Annotation(key, value.to_owned())),
        Key::OddAnnotation(_) => Err(LeftOut::OddKey),
    }
}

impl<'a> Census<'a> {
    pub(super) fn take(group: &'a GroupPlan, samples: &'a [Sample<'a>]) -> Self {
        let mut tallies = BTreeMap::<Key, Tally<'a>>::new();
        for sample in samples {
            // A server that isn't Kubernetes could list one taint twice.
            let keys: BTreeMap<_, _> = sample.keys().collect();
            for (key, value) in keys {
                let claim = sample.claim(group, &key, value);
                let tally = tallies.entry(key).or_default();
                tally.values.entry(value).or_default().push(&sample.node.name);
                if !tally.claims.contains(&claim) {
                    tally.claims.push(claim);
                }
            }
        }
        Self { group, samples, tallies }
    }

    /// A key that matches `also` is a person's, on the operator's word.
    pub(super) fn verdicts(&self, also: &[KeyPattern]) -> Vec<(&Key, Verdict)> {
        self.tallies.iter().map(|(key, tally)| (key, self.verdict(key, tally, also))).collect()
    }

    fn verdict(&self, key: &Key, tally: &Tally<'_>, also: &[KeyPattern]) -> Verdict {
        if let Some(verdict) = tally.barred(self.group, key) {
            return verdict;
        }
        let is_vouched_for = key.valid().is_some_and(|key| also.iter().any(|pattern| pattern.matches(key)));
        let doubt = if is_vouched_for { None } else { tally.doubted(key) };
        match (doubt, tally.common_value(self.samples.len())) {
            (None, common) if let Some(label) = self.follows_failure_domain(key, common.is_some()) => {
                let unfamiliar = if is_vouched_for { BTreeSet::new() } else { tally.unfamiliar() };
                Verdict::Fit(Setting::FromFailureDomain(label.clone()), unfamiliar)
            }
            (Some(others @ Verdict::Others(_)), _) => others,
            (Some(also_owned @ Verdict::LeftOut(LeftOut::AlsoOwned(_))), _) => also_owned,
            (_, None) => Verdict::LeftOut(LeftOut::Uneven),
            (Some(doubt), Some(_)) => doubt,
            (None, Some(value)) => match setting(key, value) {
                Ok(setting) if is_vouched_for => Verdict::Fit(setting, BTreeSet::new()),
                Ok(setting) => Verdict::Fit(setting, tally.unfamiliar()),
                Err(why) => Verdict::LeftOut(why),
            },
        }
    }

    /// The label, if each Node has its Machine's failure domain for it. Where all are alike that may be chance,
    /// unless it is the zone.
    fn follows_failure_domain<'k>(&self, key: &'k Key, are_alike: bool) -> Option<&'k LabelKey> {
        let Key::Label(key) = key else { return None };
        let follows = |sample: &Sample<'_>| {
            let domain = sample.member.machine().and_then(|machine| machine.failure_domain.as_deref());
            domain.is_some() && sample.node.label(key) == domain
        };
        let is_telling = !are_alike || (is_cloud_label(key) && key.name() == "zone");
        (is_telling && self.samples.iter().all(follows)).then_some(key)
    }

    pub(super) fn finding(&self, key: &Key, why: LeftOut) -> Finding {
        let values = self.tallies.get(key).into_iter().flat_map(|tally| &tally.values);
        let is_shown = matches!(key, Key::Label(_) | Key::Taint(_));
        let mut variants: Vec<_> = values
            .map(|(value, nodes)| Variant {
                value: if is_shown { value.parse().ok() } else { None },
                nodes: nodes.iter().copied().cloned().collect(),
            })
            .collect();
        variants.sort_by_key(|variant| Reverse(variant.nodes.len()));
        let holders: BTreeSet<_> = variants.iter().flat_map(|variant| &variant.nodes).collect();
        let all = self.samples.iter().map(|sample| &sample.node.name);
        let lacking = all.filter(|name| !holders.contains(name)).cloned().collect();
        Finding { key: key.clone(), variants, lacking, why }
    }
}
