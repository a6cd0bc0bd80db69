//! Starting a controller in a lab.

use std::path::PathBuf;

use anyhow::Result;

use crate::controller::Controller;
use crate::lab::Lab;
use crate::process::free_port;
use crate::servers::Kubeconfig;
use crate::tools;

#[must_use]
pub struct ControllerBuilder<'a> {
    lab: &'a Lab,
    everywhere: bool,
    flags: Vec<String>,
    kubeconfig: Option<Kubeconfig>,
    program: Option<PathBuf>,
}

impl Lab {
    /// A controller for this namespace. The scenario must be registered as `own_controller` or `alone`.
    pub fn controller(&self) -> ControllerBuilder<'_> {
        ControllerBuilder::new(self)
    }
}

impl<'a> ControllerBuilder<'a> {
    fn new(lab: &'a Lab) -> Self {
        Self { lab, everywhere: false, flags: Vec::new(), kubeconfig: None, program: None }
    }

    /// Without `--namespace`. On shared servers, give it a `--watch-filter` instead.
    pub fn everywhere(self) -> Self {
        Self { everywhere: true, ..self }
    }

    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// With this kubeconfig, and without installing the manifests.
    pub fn kubeconfig(self, kubeconfig: Kubeconfig) -> Self {
        Self { kubeconfig: Some(kubeconfig), ..self }
    }

    /// Another build of the product.
    pub fn program(self, program: impl Into<PathBuf>) -> Self {
        Self { program: Some(program.into()), ..self }
    }

    /// Starts it and waits for `/readyz`.
    pub async fn start(self) -> Result<Controller> {
        let controller = self.spawn().await?;
        controller.until_ready().await?;
        Ok(controller)
    }

    /// Starts it and doesn't wait.
    pub async fn spawn(self) -> Result<Controller> {
        let lab = self.lab;
        let kubeconfig = if let Some(kubeconfig) = self.kubeconfig {
            kubeconfig
        } else {
            lab.install_manifests().await?;
            lab.controller_kubeconfig().await?
        };
        let sandbox = &lab.management().sandbox;
        let health_port = free_port()?;
        let metrics_port = free_port()?;
        let mut command = sandbox.command(self.program.map_or_else(tools::product, Ok)?);
        command.args(["run", "--kubeconfig"]).arg(lab.file("kubeconfig", kubeconfig.to_string())?);
        command.arg(format!("--health-addr=127.0.0.1:{health_port}"));
        command.arg(format!("--diagnostics-address=127.0.0.1:{metrics_port}"));
        if !self.everywhere {
            command.args(["--namespace", lab.namespace()]);
        }
        if !self.flags.iter().any(|flag| flag.starts_with("--log-level")) {
            command.args(std::env::var("CAPI_LABEL_SYNC_LOG").map(|level| format!("--log-level={level}")));
        }
        command.args(self.flags);
        let process = sandbox.spawn(&format!("controller-{}", lab.namespace()), command)?;
        lab.show_on_failure(&process);
        Ok(Controller::new(process, health_port, metrics_port))
    }
}
