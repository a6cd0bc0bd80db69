//! The flags that choose a management cluster and a namespace, as kubectl has them.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use capi_label_sync_access::{Connection, Management};
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

// Flatten this into a command that reads a cluster.
#[derive(Debug, Clone, clap::Args)]
pub struct ClusterArgs {
    /// The management cluster's kubeconfig [default: $KUBECONFIG, then ~/.kube/config]
    #[arg(long, value_name = "FILE", help_heading = "Cluster options")]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig context to use [default: the current one]
    #[arg(long, value_name = "NAME", help_heading = "Cluster options")]
    pub context: Option<String>,

    /// The namespace to look in [default: the context's]
    #[arg(short, long, help_heading = "Cluster options")]
    pub namespace: Option<String>,

    /// Look in every namespace
    #[arg(short = 'A', long, help_heading = "Cluster options")]
    pub all_namespaces: bool,
}

impl ClusterArgs {
    /// A client whose `default_namespace()` is that of `-n`, or else the context's. It sends nothing yet.
    ///
    /// Requests have no deadline, since a watch may be quiet for long: give each its own.
    pub async fn connect(&self) -> Result<Client> {
        let mut config = self.config().await?;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        Client::try_from(config).context("can't use the kubeconfig")
    }

    /// The management cluster, over a connection whose every request has a deadline.
    pub async fn management(&self) -> Result<Management> {
        let config = self.config().await?;
        let connection = Connection::new(config).context("can't use the kubeconfig")?;
        Ok(Management::discover(&connection).await?)
    }

    /// The namespace to look in, or `None` for all. As in kubectl, `-A` wins over `-n`.
    pub fn scope<'a>(&self, client: &'a Client) -> Option<&'a str> {
        (!self.all_namespaces).then(|| client.default_namespace())
    }

    pub async fn config(&self) -> Result<Config> {
        let mut config = self.context_config().await?;
        if let Some(namespace) = &self.namespace {
            config.default_namespace.clone_from(namespace);
        }
        Ok(config)
    }

    async fn context_config(&self) -> Result<Config> {
        let read = self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        let kubeconfig = match read {
            Ok(kubeconfig) => kubeconfig,
            Err(KubeconfigError::ReadConfig(..) | KubeconfigError::FindPath)
                if self.chooses_nothing()
                    && let Ok(config) = Config::incluster() =>
            {
                return Ok(config);
            }
            Err(error) => return Err(without_file_contents(error)),
        };
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let config = Config::from_custom_kubeconfig(kubeconfig, &options)
            .await
            .context("can't use the kubeconfig (choose a context with --context)")?;
        // kube panics on a token that can't go in a header.
        let auth = serde_json::to_value(&config.auth_info)?;
        ensure!(
            !auth["token"].as_str().is_some_and(|token| token.contains(char::is_control)),
            "the kubeconfig's token has a line break or another control character in it: remove that"
        );
        Ok(config)
    }

    fn chooses_nothing(&self) -> bool {
        self.kubeconfig.is_none() && self.context.is_none() && std::env::var_os("KUBECONFIG").is_none()
    }
}

/// A parse error quotes the lines around it, and those may hold a credential.
fn without_file_contents(error: KubeconfigError) -> anyhow::Error {
    match error {
        KubeconfigError::Parse(error) => {
            let line = error.location().map(|at| format!(" at line {}", at.line())).unwrap_or_default();
            anyhow!("the kubeconfig is not valid{line}: check it with `kubectl config view`")
        }
        other => {
            anyhow::Error::new(other).context("no kubeconfig (name one with --kubeconfig or $KUBECONFIG)")
        }
    }
}
