//! The files in `config/samples`, applied as their comments say.

use std::fs;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::kinds::Kind;
use crate::lab::Lab;
use crate::objects::Object;
use crate::servers::ApiServer;
use crate::tools;

fn text(file: &str) -> Result<String> {
    let path = tools::checkout().join("config/samples").join(file);
    fs::read_to_string(&path).with_context(|| format!("reading {}", path.display()))
}

/// The one object in a sample.
pub fn sample(file: &str) -> Result<Value> {
    serde_saphyr::from_str(&text(file)?).with_context(|| format!("parsing {file}"))
}

impl ApiServer {
    /// By `kubectl apply`, which refuses unknown fields.
    pub async fn apply_sample(&self, file: &str) -> Result<()> {
        self.kubectl(&["apply", "-f=-"]).stdin(text(file)?).succeeds().await.map(drop)
    }
}

impl Lab {
    /// Applies a sample policy in this namespace.
    pub async fn sample_policy(&self, file: &str) -> Result<Object> {
        self.kubectl(&["apply", "-f=-"]).stdin(text(file)?).succeeds().await?;
        let manifest = sample(file)?;
        Ok(self.object(Kind::POLICY, manifest["metadata"]["name"].as_str().context("it has no name")?))
    }
}
