//! Lets groups share the live reads before a removal. Any read will do that began after the group asked.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use capi_label_sync_access::confirm::{LivePolicies, reach_of};
use capi_label_sync_access::{Error, Management, Seen};
use capi_label_sync_api::Namespace;
use capi_label_sync_plan::{GroupPlan, Kind, Object};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared, WeakShared, try_join_all};
use jiff::Timestamp;

use super::clock::Clock;
use crate::engine::ClusterKey;

/// A group whose turn comes later than this has a new read made, and so finds an undo whose watch is late.
const KEPT_FOR: Duration = Duration::from_secs(5);

type Read<T> = BoxFuture<'static, Result<T, Error>>;

struct Begun<T> {
    at: Timestamp,
    read: WeakShared<Read<T>>,
}

/// The latest read of each thing.
struct Latest<K, T> {
    clock: Clock,
    reads: Mutex<HashMap<K, Begun<T>>>,
}

impl<K: Eq + Hash, T: Clone + Send + Sync + 'static> Latest<K, T> {
    fn new(clock: Clock) -> Self {
        Self { clock, reads: Mutex::default() }
    }

    /// `read` is made only if none has begun since `asked`.
    fn since(&self, asked: Timestamp, key: K, read: Read<T>) -> Shared<Read<T>> {
        let mut reads = self.reads.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(shared) = reads.get(&key).filter(|it| it.at >= asked).and_then(|it| it.read.upgrade()) {
            return shared;
        }
        let shared = read.shared();
        reads.retain(|_, it| it.read.upgrade().is_some());
        reads.extend(shared.downgrade().map(|read| (key, Begun { at: self.clock.now(), read })));
        let kept = shared.clone();
        tokio::spawn(async move {
            // It goes on when those that wait for it give up, or the next would find it past its deadline.
            futures::join!(kept.clone().map(drop), tokio::time::sleep(KEPT_FOR));
            drop(kept);
        });
        shared
    }
}

pub(super) struct LiveReads {
    policies: Latest<Namespace, Arc<LivePolicies>>,
    clusters: Latest<ClusterKey, Option<Seen<Object>>>,
}

impl LiveReads {
    pub(super) fn new(clock: Clock) -> Self {
        Self { policies: Latest::new(clock), clusters: Latest::new(clock) }
    }

    /// Whether the plan's group, Cluster and policies were as it saw them at some time after `asked`.
    pub(super) async fn confirm(
        &self,
        management: &Management,
        plan: &GroupPlan,
        asked: Timestamp,
    ) -> Result<bool, Error> {
        let cluster = ClusterKey::new(plan.namespace(), &plan.cluster().meta.name);
        let (server, key) = (management.clone(), cluster.clone());
        let read = async move { server.get(&Kind::Cluster, key.namespace(), key.name()).await };
        let cluster = self.clusters.since(asked, cluster, read.boxed());
        let policies = reach_of(plan).map(|namespace| {
            let (server, key) = (management.clone(), namespace.clone());
            self.policies.since(
                asked,
                namespace.clone(),
                async move { server.live_policies(&key).await }.boxed(),
            )
        });
        let policies = try_join_all(policies.collect::<Vec<_>>());
        management.confirm_with(plan, cluster, policies).await
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_read_is_shared_by_those_that_asked_before_it_began_and_only_for_a_while() {
        let clock = Clock::start();
        let latest = Latest::new(clock);
        let read = |asked, key, number: u8| latest.since(asked, key, async move { Ok(number) }.boxed());
        let before = clock.now();
        assert_eq!(read(before, "a", 1).await, Ok(1));
        sleep(Duration::from_secs(1)).await;
        assert_eq!(read(before, "a", 2).await, Ok(1));
        assert_eq!(read(before, "b", 3).await, Ok(3));
        assert_eq!(read(clock.now(), "a", 4).await, Ok(4));
        sleep(KEPT_FOR * 2).await;
        assert_eq!(read(before, "a", 5).await, Ok(5));
    }
}
