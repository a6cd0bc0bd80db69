//! The real kubeadm bootstrap and control plane managers.

use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use super::ApiServer;
use super::manager::Launcher;
use crate::process::Process;
use crate::tools::kubeadm_managers;

/// They run for as long as this is kept. Their webhooks stay, so use it on servers of a scenario's own.
#[must_use]
pub struct Kubeadm {
    pub processes: Vec<Arc<Process>>,
}

impl Kubeadm {
    pub async fn start(server: &ApiServer) -> Result<Self> {
        // Core finds the version to speak to a provider by these.
        let contracts = json!({"cluster.x-k8s.io/v1beta1": "v1beta1", "cluster.x-k8s.io/v1beta2": "v1beta2"});
        let mut processes = Vec::new();
        for (name, release) in kubeadm_managers()? {
            processes.push(Launcher::install(server, name, release, &contracts).await?.launch(&[]).await?);
        }
        Ok(Self { processes })
    }
}
