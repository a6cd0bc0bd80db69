//! `--cluster`: the one Cluster to release.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use capi_label_sync_api::{Name, Namespace};

pub(super) type Clusters = BTreeSet<(Namespace, Name)>;

/// Those of `concerned` that are to be released. A name never stands for several, since a release can't be undone.
pub(super) fn narrowed(mut concerned: Clusters, only: Option<&Name>) -> Result<Clusters> {
    let Some(only) = only else { return Ok(concerned) };
    concerned.retain(|(_, name)| name == only);
    let namespaces: Vec<_> = concerned.iter().map(|(namespace, _)| namespace.as_str()).collect();
    ensure!(
        namespaces.len() < 2,
        "several namespaces have a Cluster {only}: {}. Choose one with -n, and without -A",
        namespaces.join(", ")
    );
    Ok(concerned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_two_namespaces_have_is_refused() {
        let all = Clusters::from([("a", "x"), ("a", "y"), ("b", "y")].map(|(n, c)| (n.into(), c.into())));
        assert_eq!(narrowed(all.clone(), None).unwrap(), all);
        assert_eq!(narrowed(all.clone(), Some(&"x".into())).unwrap(), [("a".into(), "x".into())].into());
        let error = narrowed(all, Some(&"y".into())).unwrap_err().to_string();
        assert!(error.contains("a, b") && error.contains("-n"), "{error}");
    }
}
