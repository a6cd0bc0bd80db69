//! The real Cluster API controller manager, with its own CRDs and webhooks.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use serde_json::json;

use super::{ApiServer, http_ok};
use crate::audit::CORE_USER;
use crate::process::{Process, Sandbox, free_port, lock};
use crate::tools::CoreVersion;

pub struct Core {
    version: CoreVersion,
    launcher: Launcher,
    process: Mutex<Arc<Process>>,
}

struct Launcher {
    sandbox: Arc<Sandbox>,
    manager: PathBuf,
    kubeconfig: PathBuf,
    certificates: PathBuf,
    webhook_port: u16,
    health_port: u16,
}

impl Core {
    pub(crate) async fn install(server: &ApiServer, version: CoreVersion) -> Result<Self> {
        let release = version.release()?;
        let mut manifests = release.manifests()?;
        let launcher = Launcher::new(server, release.manager)?;
        let webhook = |path: &str| {
            let url = format!("https://127.0.0.1:{}{path}", launcher.webhook_port);
            json!({"url": url, "caBundle": server.authority.base64()})
        };
        for crd in &mut manifests.crds {
            // `clusterctl move` finds kinds by this label.
            crd["metadata"]["labels"]["clusterctl.cluster.x-k8s.io"] = "".into();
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
            server.apply(configuration).await?;
        }
        server.install_crds(manifests.crds).await?;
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

impl Launcher {
    fn new(server: &ApiServer, manager: PathBuf) -> Result<Self> {
        let sandbox = server.sandbox.clone();
        let (certificates, serving) = (sandbox.path("webhook"), server.serving_identity()?);
        fs::create_dir(&certificates)?;
        fs::write(certificates.join("tls.crt"), serving.certificate)?;
        fs::write(certificates.join("tls.key"), serving.key)?;
        let kubeconfig = sandbox.write("kubeconfig", server.administrator(CORE_USER)?.to_string())?;
        Ok(Self {
            sandbox,
            manager,
            kubeconfig,
            certificates,
            webhook_port: free_port()?,
            health_port: free_port()?,
        })
    }

    async fn launch(&self, flags: &[&str]) -> Result<Arc<Process>> {
        let mut command = self.sandbox.command(&self.manager);
        command.arg("--kubeconfig").arg(&self.kubeconfig).arg("--webhook-cert-dir").arg(&self.certificates);
        command.args([
            &format!("--webhook-port={}", self.webhook_port),
            &format!("--health-addr=127.0.0.1:{}", self.health_port),
            "--diagnostics-address=0",
            "--feature-gates=ClusterTopology=true,MachinePool=true",
        ]);
        command.args(flags);
        let process = self.sandbox.spawn("core", command)?;
        process.until_ready(async || http_ok(self.health_port, "/readyz").await.map(drop)).await?;
        Ok(Arc::new(process))
    }
}
