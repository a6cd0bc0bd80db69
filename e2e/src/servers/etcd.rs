//! The one etcd behind all of a lab's API servers.

use std::sync::Arc;

use anyhow::Result;

use super::http_ok;
use crate::process::{Process, Sandbox, free_port};
use crate::tools::Program;

pub(crate) struct Etcd {
    pub url: String,
    pub process: Process,
}

impl Etcd {
    pub async fn start(sandbox: &Arc<Sandbox>) -> Result<Self> {
        let port = free_port()?;
        let url = format!("http://127.0.0.1:{port}");
        let peer = format!("http://127.0.0.1:{}", free_port()?);
        let mut command = sandbox.command(Program::Etcd.path()?);
        command.arg("--data-dir").arg(sandbox.path("etcd")).args([
            "--unsafe-no-fsync",
            &format!("--listen-client-urls={url}"),
            &format!("--advertise-client-urls={url}"),
            &format!("--listen-peer-urls={peer}"),
            &format!("--initial-advertise-peer-urls={peer}"),
            &format!("--initial-cluster=default={peer}"),
        ]);
        let process = sandbox.spawn("etcd", command)?;
        process.until_ready(async || http_ok(port, "/health").await.map(drop)).await?;
        Ok(Self { url, process })
    }
}
