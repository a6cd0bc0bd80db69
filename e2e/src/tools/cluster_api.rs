//! Core's manager, with its own CRDs and webhooks, and clusterctl.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cache::Cache;
use super::go;

const MODULE: &str = "sigs.k8s.io/cluster-api";

/// The releases of core that the lab runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CoreVersion {
    /// Serves `v1beta2` and `v1beta1`.
    Current,
    /// Serves only `v1beta1`.
    Older,
}

pub(crate) struct CoreRelease {
    pub manager: PathBuf,
    manifests: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct CoreManifests {
    pub crds: Vec<Value>,
    pub webhooks: Vec<Value>,
}

impl CoreVersion {
    pub fn tag(self) -> &'static str {
        match self {
            Self::Current => "v1.13.5",
            Self::Older => "v1.10.10",
        }
    }

    /// The newest API version that it serves, which the lab speaks to it.
    pub fn api_version(self) -> &'static str {
        match self {
            Self::Current => "v1beta2",
            Self::Older => "v1beta1",
        }
    }

    pub(crate) fn release(self) -> Result<CoreRelease> {
        let dir = Cache::locate()?.entry(&format!("core-{}", self.tag()), |dir| {
            go::install(dir, MODULE, self.tag(), "")?;
            // Kept as JSON, since every lab reads these megabytes and YAML is slow to parse.
            let manifests = read_manifests(&go::source(dir, MODULE, self.tag())?.join("config"))?;
            Ok(fs::write(dir.join("manifests.json"), serde_json::to_vec(&manifests)?)?)
        })?;
        Ok(CoreRelease { manager: dir.join("cluster-api"), manifests: dir.join("manifests.json") })
    }
}

impl CoreRelease {
    pub fn manifests(&self) -> Result<CoreManifests> {
        Ok(serde_json::from_slice(&fs::read(&self.manifests)?)?)
    }
}

fn read_manifests(config: &Path) -> Result<CoreManifests> {
    let documents = |path: &Path| -> Result<Vec<Value>> {
        serde_saphyr::from_multiple(&fs::read_to_string(path)?).with_context(|| path.display().to_string())
    };
    let mut crds = Vec::new();
    for file in fs::read_dir(config.join("crd/bases"))? {
        for mut crd in documents(&file?.path())? {
            let plural = crd["spec"]["names"]["plural"].as_str().context("a CRD has no plural")?;
            if config.join(format!("crd/patches/webhook_in_{plural}.yaml")).exists() {
                crd["spec"]["conversion"]["strategy"] = "Webhook".into();
            }
            crds.push(crd);
        }
    }
    Ok(CoreManifests { crds, webhooks: documents(&config.join("webhook/manifests.yaml"))? })
}

/// The real clusterctl, stamped with its version as a release is.
pub fn clusterctl() -> Result<PathBuf> {
    let tag = CoreVersion::Current.tag();
    let dir = Cache::locate()?.entry(&format!("clusterctl-{tag}"), |dir| {
        let stamp = format!("-X {MODULE}/version.gitVersion={tag}");
        go::install(dir, &format!("{MODULE}/cmd/clusterctl"), tag, &stamp)
    })?;
    Ok(dir.join("clusterctl"))
}

/// The real CRD of `KubeadmConfigTemplate`, to check a sample against.
pub fn kubeadm_template_crd() -> Result<Value> {
    const FILE: &str = "bootstrap.cluster.x-k8s.io_kubeadmconfigtemplates.yaml";
    let tag = CoreVersion::Current.tag();
    let dir = Cache::locate()?.entry(&format!("kubeadm-crd-{tag}"), |dir| {
        let source = go::source(dir, MODULE, tag)?.join("bootstrap/kubeadm/config/crd/bases").join(FILE);
        let crd: Value = serde_saphyr::from_str(&fs::read_to_string(source)?)?;
        Ok(fs::write(dir.join("crd.json"), serde_json::to_vec(&crd)?)?)
    })?;
    Ok(serde_json::from_slice(&fs::read(dir.join("crd.json"))?)?)
}
