//! How a session's tasks reach the management cluster, and the session.

use std::sync::Arc;

use capi_label_sync_access::{Management, Workload};
use tokio::sync::mpsc;

use super::live_reads::LiveReads;
use crate::engine::{ClusterKey, Epoch, Input};
use crate::shared::Shared;

#[expect(clippy::large_enum_variant, reason = "nearly every message is an input")]
pub(super) enum Message {
    Input(Input),
    Connected(ClusterKey, Epoch, Option<Workload>),
    /// An API version stopped being served, as after an upgrade of core.
    Rediscover,
}

/// What every task of a session has.
#[derive(Clone)]
pub(super) struct Handle {
    pub management: Management,
    pub live_reads: Arc<LiveReads>,
    pub shared: Arc<Shared>,
    pub inbox: mpsc::Sender<Message>,
}

impl Handle {
    pub(super) async fn send(&self, message: Message) {
        // The inbox closes only as the session ends, and this task with it.
        self.inbox.send(message).await.ok();
    }
}
