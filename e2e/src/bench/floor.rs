//! The floor: a bare client that patches each Node, or each Machine and then its Node, and decodes no answer.

use anyhow::{Context, Result};
use kube::Client;
use kube::api::{Patch, PatchParams};
use kube::core::Request;
use serde_json::{Value, json};

use super::parallel::for_each;
use super::series::Series;
use super::watch::{NODES, machines_of};
use crate::kinds::Kind;
use crate::lab::Lab;
use crate::objects::name_of;
use crate::provider::node_name_of;
use crate::servers::ApiServer;
use crate::tools::CoreVersion;

/// Not the lab's own user, so that the floor pays for the audit log as the others do.
pub(super) const USER: &str = "floor";

pub(super) struct Floor {
    machines: (Client, Request),
    nodes: (Client, Request),
    /// The names of each Machine and its Node.
    pairs: Vec<(String, String)>,
}

impl Floor {
    /// For all the Machines of the lab.
    pub async fn new(lab: &Lab, workload: &ApiServer) -> Result<Self> {
        let pair = |machine: &Value| {
            let provider_id = machine["spec"]["providerID"].as_str().context("a Machine has no Node")?;
            Ok((name_of(machine).to_owned(), node_name_of(provider_id).to_owned()))
        };
        Ok(Self {
            machines: (lab.management().administrator(USER)?.client()?, machines_of(lab)),
            nodes: (workload.administrator(USER)?.client()?, Request::new(NODES)),
            pairs: lab.list(Kind::MACHINE).await?.iter().map(pair).collect::<Result<_>>()?,
        })
    }

    pub async fn label(&self, series: Series, key: &str, value: Option<&str>) -> Result<()> {
        let merge = Patch::Merge(json!({"metadata": {"labels": {key: value}}}));
        let params = PatchParams { field_manager: Some(USER.into()), ..PatchParams::default() };
        let send = async |(client, url): &(Client, Request), name: &str, patch: &Patch<Value>| {
            client.request_text(url.patch_metadata(name, &params, patch)?).await?;
            anyhow::Ok(())
        };
        for_each(&self.pairs, async |(machine, node)| {
            if series == Series::FloorApply {
                let body = value.map_or(json!({}), |value| json!({"metadata": {"labels": {key: value}}}));
                let apply = Patch::Apply(Kind::MACHINE.manifest(CoreVersion::Current, machine, body));
                send(&self.machines, machine, &apply).await?;
            } else if series != Series::FloorNodes {
                send(&self.machines, machine, &merge).await?;
            }
            send(&self.nodes, node, &merge).await
        })
        .await
    }

    pub fn node_names(&self) -> impl Iterator<Item = &str> {
        self.pairs.iter().map(|(_, node)| node.as_str())
    }
}
