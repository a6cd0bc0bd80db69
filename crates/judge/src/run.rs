//! What every step of one comparison shares.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::{
    error::Result,
    family::Family,
    group::{Group, Sort},
    ledger::Ledger,
    live::Live,
    nodes::Planner,
    object::{Id, Kind, Object, Objects},
    report::{Entry, Verdict, Warning, WarningCode},
    rules::History,
    sides::Sides,
};

pub struct Run<'a> {
    pub objects: Sides<&'a Objects>,
    /// Set when the old side is a cluster.
    pub live: Option<&'a Live>,
    pub now: Timestamp,
    pub family: Family<'a>,
    pub planner: Planner,
    pub ledger: Ledger,
    /// Those that concern no one entry.
    pub warnings: Vec<Warning>,
    /// The name of the Cluster that refers to each control plane.
    pub control_planes: BTreeMap<&'a Id, &'a str>,
    /// The namespaces of classes that are missing or can't be read, and so may use any template there.
    pub unknown_classes: BTreeSet<String>,
    /// By the name of a class that is missing, a Cluster that wants it.
    pub wanting_class: BTreeMap<String, &'a Id>,
    /// By name, the namespace of a class that is there.
    pub classes: BTreeMap<&'a str, &'a str>,
    /// The objects that some entry answers for.
    claimed: BTreeSet<&'a Id>,
}

impl<'a> Run<'a> {
    pub fn new(
        objects: Sides<&'a Objects>,
        live: Option<&'a Live>,
        planner: Planner,
        now: Timestamp,
    ) -> Self {
        Self {
            objects,
            live,
            now,
            family: Family::new(objects.old),
            planner,
            ledger: Ledger::default(),
            warnings: live.map(|live| [&live.warnings[..], &live.kept].concat()).unwrap_or_default(),
            control_planes: BTreeMap::new(),
            unknown_classes: BTreeSet::new(),
            wanting_class: BTreeMap::new(),
            classes: objects
                .new
                .of_kind(Kind::ClusterClass)
                .map(|it| (&*it.id.name, &*it.id.namespace))
                .collect(),
            claimed: BTreeSet::new(),
        }
    }

    pub fn pair(&self, id: &Id) -> Sides<Option<&'a Object>> {
        self.objects.map(|side| side.get(id))
    }

    /// The objects that pass a test and that nothing has claimed yet, by namespace and name.
    pub fn unclaimed(&self, test: impl Fn(&Object) -> bool) -> BTreeSet<&'a Id> {
        let all = self.objects.into_iter().flat_map(Objects::iter);
        all.filter(|it| test(it) && !self.claimed.contains(&it.id)).map(|it| &it.id).collect()
    }

    pub fn claim(&mut self, id: &Id) -> Sides<Option<&'a Object>> {
        let pair = self.pair(id);
        self.claimed.extend(pair.latest().map(|object| &object.id));
        pair
    }

    pub fn is_claimed(&self, id: &Id) -> bool {
        self.claimed.contains(id)
    }

    /// Whether every group and Cluster that the edit can reach is at hand.
    pub fn sees_everything(&self) -> bool {
        self.live.is_some_and(|live| live.warnings.is_empty())
    }

    /// `id` is that of the group's object in the cluster. Files can't tell, even a dump, which may be partial.
    pub fn history(&self, id: &Id, group: &Group) -> Result<History> {
        match group.sort {
            Sort::Deployment if self.live.is_some() => {
                self.family.of_deployment(id, &group.view.template, self.now)
            }
            Sort::Kubeadm if self.live.is_some() => self.family.of_control_plane(&group.cluster(), self.now),
            _ => Ok(History::unknown(self.now)),
        }
    }

    /// Lists a group, unless it is `context` that the edit leaves alone.
    pub fn add_group(&mut self, mut entry: Entry, is_context: bool) -> Result<()> {
        entry.settle();
        let has_news = entry.warnings.iter().any(|warning| warning.code != WarningCode::ClusterUnknown);
        if is_context && entry.verdict == Verdict::Unchanged && !has_news {
            return Ok(());
        }
        self.ledger.add_group(entry)
    }
}
