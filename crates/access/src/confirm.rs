//! The live read before a removal. Only the group is read for itself: many can share the rest.

use std::sync::Arc;

use capi_label_sync_api::Namespace;
use capi_label_sync_api::report::{CrdState, PolicyCrd};
use capi_label_sync_plan::{GroupPlan, Inventory, Kind, Object};
use futures::future::try_join_all;

use crate::error::optional;
use crate::load::fill;
use crate::{Error, Failure, Management, Seen};

/// One namespace's policies, and the state of their CRD just afterwards.
#[derive(Debug)]
pub struct LivePolicies {
    policies: Vec<Seen<Object>>,
    crd: PolicyCrd,
}

/// The namespaces whose policies reach a group.
pub fn reach_of(plan: &GroupPlan) -> impl Iterator<Item = &Namespace> {
    let global = plan.installation().global_policy_namespace.as_ref();
    [Some(plan.namespace()), global.filter(|global| *global != plan.namespace())].into_iter().flatten()
}

impl Management {
    #[doc(hidden)]
    pub async fn live_policies(&self, namespace: &Namespace) -> Result<Arc<LivePolicies>, Error> {
        let policies = optional(self.list(&Kind::NodeLabelPolicy, Some(namespace)).await)?;
        // After the policies: if they went with their CRD, this shows it.
        let crd = self.policy_crd().await?;
        if crd.state == CrdState::Installed && policies.is_none() {
            return Err(Failure::NotFound.into());
        }
        Ok(Arc::new(LivePolicies { policies: policies.unwrap_or_default(), crd }))
    }

    /// Whether a plan's group, Cluster and policies are still as it saw them.
    pub async fn confirm(&self, plan: &GroupPlan) -> Result<bool, Error> {
        let cluster = self.get(&Kind::Cluster, plan.namespace(), &plan.cluster().meta.name);
        let policies = try_join_all(reach_of(plan).map(|namespace| self.live_policies(namespace)));
        self.confirm_with(plan, cluster, policies).await
    }

    /// As [`Self::confirm`], with reads that the caller makes. `policies` are those of each of [`reach_of`].
    #[doc(hidden)]
    pub async fn confirm_with(
        &self,
        plan: &GroupPlan,
        cluster: impl Future<Output = Result<Option<Seen<Object>>, Error>>,
        policies: impl Future<Output = Result<Vec<Arc<LivePolicies>>, Error>>,
    ) -> Result<bool, Error> {
        let group = async {
            let Some((kind, group)) = plan.object_kind().zip(plan.group()) else { return Ok(None) };
            Ok(Some((self.get(&kind, plan.namespace(), &group.meta.name).await?, kind)))
        };
        let (group, cluster, reads) = futures::try_join!(group, cluster, policies)?;
        let mut live = Inventory::new(plan.installation().clone());
        for read in &reads {
            live.set_policy_crd(read.crd);
            fill(&mut live, &Kind::NodeLabelPolicy, read.policies.iter().cloned());
        }
        if let Some((group, kind)) = group {
            fill(&mut live, &kind, group);
        }
        fill(&mut live, &Kind::Cluster, cluster);
        Ok(reads.iter().all(|read| read.crd == live.policy_crd()) && live.confirms(plan))
    }
}
