//! An etcd. A lab's API servers share one.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::http_ok;
use crate::process::{Process, Sandbox, free_port};
use crate::tools::Program;

#[derive(Clone)]
pub(crate) struct Etcd {
    pub url: String,
    pub process: Arc<Process>,
    port: u16,
    data: PathBuf,
}

fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let copy = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy_tree(&entry.path(), &copy)?;
        } else {
            fs::copy(entry.path(), copy)?;
        }
    }
    Ok(())
}

impl Etcd {
    pub async fn start(sandbox: &Arc<Sandbox>) -> Result<Self> {
        let port = free_port()?;
        let url = format!("http://127.0.0.1:{port}");
        let peer = format!("http://127.0.0.1:{}", free_port()?);
        let mut command = sandbox.command(Program::Etcd.path()?);
        let data = sandbox.path("etcd");
        command.arg("--data-dir").arg(&data).args([
            "--unsafe-no-fsync",
            &format!("--listen-client-urls={url}"),
            &format!("--advertise-client-urls={url}"),
            &format!("--listen-peer-urls={peer}"),
            &format!("--initial-advertise-peer-urls={peer}"),
            &format!("--initial-cluster=default={peer}"),
        ]);
        let etcd = Self { url, process: Arc::new(sandbox.spawn("etcd", command)?), port, data };
        etcd.until_ready().await?;
        Ok(etcd)
    }

    async fn until_ready(&self) -> Result<()> {
        self.process.until_ready(async || http_ok(self.port, "/health").await.map(drop)).await
    }

    /// The copy is what a crash would have left.
    pub fn back_up(&self, to: &Path) -> Result<()> {
        self.process.freeze()?;
        copy_tree(&self.data, to).and(self.process.thaw())
    }

    pub async fn restore(&self, backup: &Path) -> Result<()> {
        self.process.kill()?;
        fs::remove_dir_all(&self.data)?;
        fs::rename(backup, &self.data)?;
        self.process.respawn()?;
        self.until_ready().await
    }
}
