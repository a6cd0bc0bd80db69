//! A workload cluster's pods and DaemonSets, a page at a time. Only `preview` reads them.

use std::time::Duration;

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::ApiResource;
use serde::de::DeserializeOwned;

use crate::list::for_each_listed;
use crate::seen::Raw;
use crate::{Failure, Workload};

/// What is left for a list.
#[derive(Clone, Copy)]
struct Room {
    objects: usize,
    bytes: usize,
}

/// Kubernetes supports 150,000. None is kept, so their size doesn't matter.
const FOR_PODS: Room = Room { objects: 300_000, bytes: usize::MAX };
const FOR_DAEMON_SETS: Room = Room { objects: 5_000, bytes: 64 << 20 };
const DEADLINE: Duration = Duration::from_mins(10);

impl Workload {
    /// `each` gets `None` for one that would not decode.
    #[doc(hidden)]
    pub async fn for_each_pod<T: DeserializeOwned>(
        &self,
        each: impl FnMut(Option<T>),
    ) -> Result<(), Failure> {
        self.for_each(&ApiResource::erase::<Pod>(&()), FOR_PODS, each).await
    }

    #[doc(hidden)]
    pub async fn for_each_daemon_set<T: DeserializeOwned>(
        &self,
        each: impl FnMut(Option<T>),
    ) -> Result<(), Failure> {
        self.for_each(&ApiResource::erase::<DaemonSet>(&()), FOR_DAEMON_SETS, each).await
    }

    async fn for_each<T: DeserializeOwned>(
        &self,
        resource: &ApiResource,
        mut room: Room,
        mut each: impl FnMut(Option<T>),
    ) -> Result<(), Failure> {
        let api = Api::<Raw>::all_with(self.client(), resource);
        let list = for_each_listed(&api, None, |raw| {
            room.objects = room.objects.checked_sub(1).ok_or(Failure::TooLarge)?;
            room.bytes = room.bytes.checked_sub(raw.size()).ok_or(Failure::TooLarge)?;
            each(raw.decode());
            Ok(())
        });
        tokio::time::timeout(DEADLINE, list).await.map_err(|_| Failure::TimedOut)?.map_err(|it| it.failure)
    }
}
