//! The old side of `diff NEW`: the cluster's objects that the input has, refers to or can reach.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use capi_label_sync_api::names::{self, CORE_API_GROUP};
use capi_label_sync_judge::{
    Id, Kind, Link, Object, Objects, POLICY_GROUP, POLICY_VERSION, links, needs,
    report::{Warning, WarningCode},
};
use kube::Client;

use super::catalog::{Catalog, Failure, Listing, Prepare};

const BUDGET: &str = "NodeLabelBudget";

pub struct Request<'a> {
    pub file: &'a Objects,
    pub shared: &'a Objects,
    pub all_namespaces: bool,
    pub global_policy_namespace: &'a str,
    pub prepare: Prepare,
}

/// Whether there can be a verdict without a listing.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    #[default]
    Optional,
    Required,
}

#[derive(Default)]
struct Wanted {
    listings: BTreeMap<Listing, Need>,
    /// An object is read in the file's API version, as kubectl would merge it, or else in its class's.
    versions: BTreeMap<Id, String>,
    /// Where the old side is judged in another version than that.
    old_versions: BTreeMap<Id, String>,
}

pub struct Reading {
    /// The objects to apply the input to.
    pub cluster: Objects,
    /// The same objects, in the versions that their controllers have been reading.
    pub old: Objects,
    pub warnings: Vec<Warning>,
}

/// Each object in every version that it was listed in.
#[derive(Default)]
struct Fetched(BTreeMap<Id, Vec<Object>>);

impl Fetched {
    fn add(&mut self, mut object: Object) {
        object.is_context = true;
        self.0.entry(object.id.clone()).or_default().push(object);
    }

    /// Each in the first of its `versions` that was listed, or in any if none is asked for.
    fn pick(&self, versions: &[&BTreeMap<Id, String>]) -> Objects {
        let mut picked = Objects::default();
        for (id, listed) in &self.0 {
            let asked: Vec<_> = versions.iter().filter_map(|versions| versions.get(id)).collect();
            let found = asked.iter().find_map(|version| listed.iter().find(|it| it.api_version == **version));
            if let Some(object) = if asked.is_empty() { listed.first() } else { found } {
                picked.insert(object.clone());
            }
        }
        picked
    }
}

impl Request<'_> {
    /// Each round lists what the objects so far call for.
    pub async fn read(&self, client: &Client) -> Result<Reading> {
        let mut catalog = Catalog::new(client, self.prepare);
        let mut fetched = Fetched::default();
        let mut warnings = Vec::new();
        let mut tried = BTreeSet::new();
        let mut listed = BTreeSet::new();
        loop {
            let Wanted { mut listings, versions, old_versions } = self.wanted(&fetched.pick(&[]))?;
            listings.retain(|listing, need| tried.insert((listing.clone(), *need)));
            if listings.is_empty() {
                let old = fetched.pick(&[&old_versions, &versions]);
                return Ok(Reading { cluster: fetched.pick(&[&versions]), old, warnings });
            }
            // One in a given version stands in for one in any, and not the other way round.
            let mut listings = Vec::from_iter(listings);
            listings.sort_by_key(|(listing, _)| listing.api_version.is_none());
            for (listing, need) in listings {
                if listed.contains(&listing)
                    || listed.contains(&Listing { namespace: None, ..listing.clone() })
                {
                    continue;
                }
                match (catalog.list(&listing, |object| fetched.add(object)).await, need) {
                    (Ok(()), _) => listed.extend([Listing { api_version: None, ..listing.clone() }, listing]),
                    (Err(Failure::NotServed), Need::Optional) => {}
                    (Err(failure @ Failure::Forbidden(_)), Need::Optional) => {
                        let message = format!(
                            "{}: what it holds is left out of this answer",
                            listing.failure(&failure)
                        );
                        // No budget makes a verdict worse, so the answer assumes nothing without them.
                        let code = if listing.kind == BUDGET {
                            WarningCode::Budget
                        } else {
                            WarningCode::Unreadable
                        };
                        let warning = Warning::new(code, message);
                        if !warnings.contains(&warning) {
                            warnings.push(warning);
                        }
                    }
                    (Err(failure), _) => bail!(listing.failure(&failure)),
                }
            }
        }
    }

    fn wanted(&self, cluster: &Objects) -> Result<Wanted> {
        let mut wanted = Wanted::default();
        let has_classes = self.file.has(Kind::ClusterClass);
        for object in self.file.iter() {
            self.want_own(object, has_classes, &mut wanted)?;
        }
        let namespaces = self.namespaces(cluster, &mut wanted)?;
        // MachineDeployments alone reach no other group.
        let is_wide = self.file.iter().any(|it| !matches!(it.kind, Kind::MachineDeployment | Kind::Foreign));
        for &namespace in &namespaces {
            for namespace in [namespace, Some(self.global_policy_namespace)] {
                for kind in ["NodeLabelPolicy", BUDGET] {
                    let any = Listing::any(POLICY_GROUP, kind, namespace);
                    wanted
                        .add(Listing { api_version: Some(POLICY_VERSION.to_owned()), ..any }, Need::Optional);
                }
            }
            let wide = ["MachineDeployment", "MachineSet", "MachinePool", "ClusterClass"]
                .into_iter()
                .filter(|_| is_wide);
            for kind in ["Cluster", "MachineHealthCheck"].into_iter().chain(wide) {
                wanted.optional(CORE_API_GROUP, kind, namespace);
            }
        }
        let is_everywhere = namespaces.contains(&None);
        let in_reach = |object: &&Object| {
            is_everywhere
                || object.kind == Kind::ClusterClass
                || namespaces.contains(&Some(&object.id.namespace))
        };
        let known = self.file.iter().chain(self.shared.iter()).chain(cluster.iter());
        for object in known.filter(in_reach).filter(|_| is_wide) {
            self.want_below(object, is_everywhere, &mut wanted)?;
        }
        Ok(wanted)
    }

    fn want_own(&self, object: &Object, has_classes: bool, wanted: &mut Wanted) -> Result<()> {
        wanted.versions.insert(object.id.clone(), object.api_version.clone());
        let mut listing = Listing::of(&object.id, Some(&object.api_version));
        if object.kind == Kind::MachineDeployment {
            let spec = &object.json()?["spec"];
            if spec["rolloutAfter"].is_string() || spec["rollout"]["after"].is_string() {
                wanted.optional(CORE_API_GROUP, "MachineSet", Some(&object.id.namespace));
            }
        }
        // Its manager compares what is stored, and `v1beta1` hides some of that, such as the order of arguments.
        if object.id.kind == "KubeadmControlPlane" {
            let stored = format!("{}/v1beta2", object.id.group);
            wanted.add(Listing::of(&object.id, Some(&stored)), Need::Optional);
            wanted.old_versions.insert(object.id.clone(), stored);
        }
        if self.all_namespaces && matches!(object.kind, Kind::MachineDeployment | Kind::MachinePool) {
            listing.namespace = None;
        }
        match object.kind {
            Kind::Foreign => {}
            Kind::Template if has_classes => wanted.add(listing, Need::Required),
            Kind::Policy
            | Kind::Budget
            | Kind::Template
            | Kind::HealthCheck
            | Kind::Machine
            | Kind::Provided => {
                wanted.add(listing, Need::Optional);
            }
            _ => wanted.add(listing, Need::Required),
        }
        Ok(())
    }

    /// Where the input's objects are, and the Clusters that they reach from there. `None` stands for all.
    fn namespaces<'a>(
        &'a self,
        cluster: &'a Objects,
        wanted: &mut Wanted,
    ) -> Result<BTreeSet<Option<&'a str>>> {
        let of = |kinds: &[Kind]| -> BTreeSet<_> {
            let objects = self.file.iter().filter(|object| kinds.contains(&object.kind));
            objects.map(|object| object.id.namespace.as_str()).collect()
        };
        let own = self.file.iter().filter(|object| object.kind != Kind::Foreign);
        let mut namespaces: BTreeSet<_> = own.map(|object| Some(object.id.namespace.as_str())).collect();
        if of(&[Kind::Policy, Kind::Budget]).contains(self.global_policy_namespace) {
            namespaces.insert(None);
        }
        // A Cluster may use a class in another namespace.
        let edited = of(&[Kind::ClusterClass, Kind::Template]);
        if cluster.of_kind(Kind::ClusterClass).any(|class| edited.contains(class.id.namespace.as_str())) {
            wanted.optional(CORE_API_GROUP, "Cluster", None);
            for user in cluster.of_kind(Kind::Cluster) {
                if needs(user)?.iter().any(|link| edited.contains(link.id.namespace.as_str())) {
                    namespaces.insert(Some(&user.id.namespace));
                }
            }
        }
        Ok(namespaces)
    }

    fn want_below(&self, object: &Object, is_everywhere: bool, wanted: &mut Wanted) -> Result<()> {
        for Link { id, api_version } in needs(object)? {
            let mut listing = Listing::of(&id, api_version.as_ref());
            if is_everywhere {
                listing.namespace = None;
            }
            wanted.add(listing, Need::Optional);
            if let Some(api_version) = api_version {
                // The input has this class too, and may name the template in another version.
                if object.is_context && self.file.get(&object.id).is_some() {
                    wanted.old_versions.insert(id.clone(), api_version.clone());
                }
                wanted.versions.entry(id).or_insert(api_version);
            }
        }
        let edits_machines = !self.file.iter().all(|it| it.kind.is_ours());
        if object.id.kind == "KubeadmControlPlane" && edits_machines {
            let mut configs =
                Listing::any("bootstrap.cluster.x-k8s.io", "KubeadmConfig", Some(&object.id.namespace));
            configs.selector = Some(names::CONTROL_PLANE.as_str());
            wanted.add(configs, Need::Optional);
        }
        if matches!(object.kind, Kind::Cluster | Kind::MachinePool | Kind::ControlPlane) {
            for written in links(object)?.iter().filter_map(|link| self.file.get(&link.id)) {
                // The provider of a pool or a control plane acts on an edit of what that refers to.
                let decides = object.kind != Kind::Cluster && object.id.kind != "KubeadmControlPlane";
                let need = if decides { Need::Required } else { Need::Optional };
                wanted.add(Listing::of(&written.id, Some(&written.api_version)), need);
            }
        }
        Ok(())
    }
}

impl Wanted {
    fn add(&mut self, listing: Listing, need: Need) {
        let known = self.listings.entry(listing).or_default();
        *known = need.max(*known);
    }

    fn optional(&mut self, group: &str, kind: &str, namespace: Option<&str>) {
        self.add(Listing::any(group, kind, namespace), Need::Optional);
    }
}
