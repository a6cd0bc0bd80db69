//! Installs and launches one of Cluster API's managers.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{ApiServer, http_ok};
use crate::audit::CORE_USER;
use crate::process::{Process, Sandbox, free_port};
use crate::tools::ManagerRelease;

pub(super) struct Launcher {
    name: &'static str,
    sandbox: Arc<Sandbox>,
    manager: PathBuf,
    kubeconfig: PathBuf,
    certificates: PathBuf,
    webhook_port: u16,
    health_port: u16,
}

impl Launcher {
    /// Installs the manager's CRDs, with these labels, and its webhooks.
    pub async fn install(
        server: &ApiServer,
        name: &'static str,
        release: ManagerRelease,
        crd_labels: &Value,
    ) -> Result<Self> {
        let mut manifests = release.manifests()?;
        let launcher = Self::new(server, name, release.manager)?;
        let webhook = |path: &str| {
            let url = format!("https://127.0.0.1:{}{path}", launcher.webhook_port);
            json!({"url": url, "caBundle": server.authority.base64()})
        };
        for crd in &mut manifests.crds {
            crd["metadata"]["labels"] = crd_labels.clone();
            if let Some(conversion) = crd["spec"].get_mut("conversion") {
                conversion["webhook"] =
                    json!({"conversionReviewVersions": ["v1"], "clientConfig": webhook("/convert")});
            }
        }
        for mut configuration in manifests.webhooks {
            for hook in configuration["webhooks"].as_array_mut().into_iter().flatten() {
                let path =
                    hook["clientConfig"]["service"]["path"].as_str().context("a webhook has no path")?;
                hook["clientConfig"] = webhook(path);
                // The most that Kubernetes allows, for a busy machine.
                hook["timeoutSeconds"] = 30.into();
            }
            // Every manager's are called the same.
            let sort = configuration["metadata"]["name"].as_str().context("a configuration has no name")?;
            configuration["metadata"]["name"] = format!("{name}-{sort}").into();
            server.apply(configuration).await?;
        }
        server.install_crds(manifests.crds).await?;
        Ok(launcher)
    }

    fn new(server: &ApiServer, name: &'static str, manager: PathBuf) -> Result<Self> {
        let sandbox = server.sandbox.clone();
        let (certificates, serving) = (sandbox.path("webhook"), server.serving_identity()?);
        fs::create_dir(&certificates)?;
        fs::write(certificates.join("tls.crt"), serving.certificate)?;
        fs::write(certificates.join("tls.key"), serving.key)?;
        let kubeconfig = sandbox.write("kubeconfig", server.administrator(CORE_USER)?.to_string())?;
        Ok(Self {
            name,
            sandbox,
            manager,
            kubeconfig,
            certificates,
            webhook_port: free_port()?,
            health_port: free_port()?,
        })
    }

    pub async fn launch(&self, flags: &[&str]) -> Result<Arc<Process>> {
        let mut command = self.sandbox.command(&self.manager);
        command.arg("--kubeconfig").arg(&self.kubeconfig).arg("--webhook-cert-dir").arg(&self.certificates);
        command.args([
            &format!("--webhook-port={}", self.webhook_port),
            &format!("--health-addr=127.0.0.1:{}", self.health_port),
            "--diagnostics-address=0",
            "--feature-gates=ClusterTopology=true,MachinePool=true",
        ]);
        command.args(flags);
        let process = self.sandbox.spawn(self.name, command)?;
        process.until_ready(async || http_ok(self.health_port, "/readyz").await.map(drop)).await?;
        Ok(Arc::new(process))
    }
}
