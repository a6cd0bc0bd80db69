//! The versions of the kubeconfig Secrets. Their content never reaches the engine.

use std::collections::HashMap;

use capi_label_sync_access::{SECRET_SUFFIXES, Watched};
use capi_label_sync_api::ResourceVersion;

use super::feed::{FeedState, Update};
use crate::engine::ids::{ClusterKey, ObjectKey};

#[derive(Default)]
pub struct Secrets {
    versions: HashMap<ObjectKey, ResourceVersion>,
    feed: FeedState,
}

/// The Clusters that a Secret of this name would be a kubeconfig of.
fn clusters_of((namespace, name): &ObjectKey) -> Vec<ClusterKey> {
    let names = SECRET_SUFFIXES.iter().filter_map(|suffix| name.as_str().strip_suffix(suffix));
    names.map(|cluster| ClusterKey::new(namespace, &cluster.into())).collect()
}

impl Secrets {
    /// Returns the Clusters whose kubeconfig may have changed.
    pub fn take_event(&mut self, event: Watched<()>) -> Vec<ClusterKey> {
        let mut changed = Vec::new();
        for update in self.feed.updates(event, || self.versions.keys().cloned().collect()) {
            let (key, version) = match update {
                Update::Present(seen) => ((seen.namespace, seen.name), Some(seen.resource_version)),
                Update::Gone(key) => (key, None),
            };
            let clusters = clusters_of(&key);
            if clusters.is_empty() || self.versions.get(&key) == version.as_ref() {
                continue;
            }
            changed.extend(clusters);
            match version {
                Some(version) => self.versions.insert(key, version),
                None => self.versions.remove(&key),
            };
        }
        changed
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::fixtures::{cluster_key, machine, seen};

    fn put(name: &str, version: u32) -> Watched<()> {
        Watched::Put(seen(&machine("c", name, version).meta, Some(())))
    }

    #[test]
    fn a_cluster_is_named_when_its_kubeconfig_comes_changes_or_goes_and_not_when_it_is_listed_again() {
        let mut secrets = Secrets::default();
        assert_eq!(secrets.take_event(put("east-ca", 1)), []);
        assert_eq!(secrets.take_event(put("east-kubeconfig", 1)), [cluster_key("east")]);
        assert_eq!(secrets.take_event(put("east-kubeconfig", 1)), []);
        assert_eq!(secrets.take_event(put("east-kubeconfig", 2)), [cluster_key("east")]);
        secrets.take_event(Watched::Listing);
        assert_eq!(secrets.take_event(Watched::Listed), [cluster_key("east")]);
    }

    #[test]
    fn a_name_that_two_clusters_could_own_names_both() {
        let changed = Secrets::default().take_event(put("east-label-sync-kubeconfig", 1));
        assert_eq!(changed, [cluster_key("east"), cluster_key("east-label-sync")]);
    }
}
