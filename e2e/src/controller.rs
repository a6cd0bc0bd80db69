//! `capi-label-sync run`, as its own process and with the rights that the manifests give it.

use std::ops::Deref;

use anyhow::Result;
use http::StatusCode;

use crate::process::Process;
use crate::servers::{http_get, http_ok};

/// Dropping it kills the process.
pub struct Controller {
    process: Process,
    health_port: u16,
    metrics_port: u16,
}

impl Controller {
    pub(crate) fn new(process: Process, health_port: u16, metrics_port: u16) -> Self {
        Self { process, health_port, metrics_port }
    }

    pub async fn until_ready(&self) -> Result<()> {
        self.process.until_ready(async || http_ok(self.health_port, "/readyz").await.map(drop)).await
    }

    /// Starts it again with the same flags, after `kill -9` if it still runs, and waits for `/readyz`.
    pub async fn restart(&self) -> Result<()> {
        self.process.respawn()?;
        self.until_ready().await
    }

    /// The status of `/healthz` or `/readyz`.
    pub async fn probe(&self, path: &str) -> Result<StatusCode> {
        Ok(http_get(self.health_port, path).await?.0)
    }

    pub async fn metrics(&self) -> Result<String> {
        http_ok(self.metrics_port, "/metrics").await
    }
}

impl Deref for Controller {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}
