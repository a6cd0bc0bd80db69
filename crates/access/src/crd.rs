//! The CRD of NodeLabelPolicy. Whether an absent policy was deleted depends on it.

use capi_label_sync_api::policy::NodeLabelPolicy;
use capi_label_sync_api::report::{CrdState, PolicyCrd};
use capi_label_sync_api::view::Meta;
use futures::StreamExt;
use futures::stream::BoxStream;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::ApiResource;
use kube::{Api, CustomResourceExt};
use serde::Deserialize;

use crate::seen::Raw;
use crate::source::Source;
use crate::watch::watch;
use crate::{Error, Failure, Management, Watched};

/// Never ends. It may repeat itself.
pub type CrdWatch = BoxStream<'static, Result<PolicyCrd, Error>>;

fn state_of(raw: &Raw<true>) -> Option<PolicyCrd> {
    #[derive(Deserialize)]
    struct Crd {
        metadata: Meta,
    }
    let Crd { metadata } = raw.decode()?;
    let state = if metadata.deleting { CrdState::Terminating } else { CrdState::Installed };
    Some(PolicyCrd::new(state, metadata.created))
}

fn unseen(state: CrdState) -> PolicyCrd {
    PolicyCrd::new(state, None)
}

impl Management {
    fn crds(&self) -> Api<Raw<true>> {
        self.api(&ApiResource::erase::<CustomResourceDefinition>(&()), None)
    }

    #[doc(hidden)]
    pub async fn policy_crd(&self) -> Result<PolicyCrd, Error> {
        match self.crds().get(NodeLabelPolicy::crd_name()).await.map_err(Error::from) {
            Ok(raw) => Ok(state_of(&raw).unwrap_or(unseen(CrdState::Unreadable))),
            Err(error) if error.failure == Failure::NotFound => Ok(unseen(CrdState::Missing)),
            Err(error) if error.failure == Failure::Forbidden => Ok(unseen(CrdState::Unreadable)),
            Err(error) => Err(error),
        }
    }

    #[doc(hidden)]
    pub fn watch_policy_crd(&self) -> CrdWatch {
        let mut is_listed = false;
        let events =
            watch(Source::named(self.crds(), NodeLabelPolicy::crd_name()), self.recovery(), state_of);
        let states = events.filter_map(move |event| {
            let state = match event {
                Watched::Listing => {
                    is_listed = false;
                    None
                }
                Watched::Put(seen) => {
                    is_listed = true;
                    Some(Ok(seen.view.unwrap_or(unseen(CrdState::Unreadable))))
                }
                Watched::Listed if is_listed => None,
                Watched::Listed | Watched::Deleted(_) => Some(Ok(unseen(CrdState::Missing))),
                Watched::Failed(error) if error.failure == Failure::Forbidden => {
                    Some(Ok(unseen(CrdState::Unreadable)))
                }
                Watched::Failed(error) => Some(Err(error)),
            };
            std::future::ready(state)
        });
        states.boxed()
    }
}
