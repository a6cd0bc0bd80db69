//! The real Cluster API controller manager, with its own CRDs and webhooks.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::json;

use super::ApiServer;
use super::manager::Launcher;
use crate::process::{Process, lock};
use crate::tools::CoreVersion;

pub struct Core {
    version: CoreVersion,
    launcher: Launcher,
    process: Mutex<Arc<Process>>,
}

impl Core {
    pub(crate) async fn install(server: &ApiServer, version: CoreVersion) -> Result<Self> {
        // `clusterctl move` finds kinds by this label.
        let labels = json!({"clusterctl.cluster.x-k8s.io": ""});
        let launcher = Launcher::install(server, "core", version.release()?, &labels).await?;
        let process = Mutex::new(launcher.launch(&[]).await?);
        Ok(Self { version, launcher, process })
    }

    pub fn version(&self) -> CoreVersion {
        self.version
    }

    pub fn process(&self) -> Arc<Process> {
        lock(&self.process).clone()
    }

    /// Its webhooks stop too, so writes to Machines and groups fail.
    pub fn stop(&self) -> Result<()> {
        self.process().kill()
    }

    /// Starts it again, stopped or not, with these extra flags.
    pub async fn restart(&self, flags: &[&str]) -> Result<()> {
        self.stop()?;
        let process = self.launcher.launch(flags).await?;
        *lock(&self.process) = process;
        Ok(())
    }
}
