//! Many requests at once.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};

/// Requests under way at once, for the floor and for set-up.
pub(super) const AT_A_TIME: usize = 16;

pub(super) async fn for_each<T>(
    items: impl IntoIterator<Item = T>,
    act: impl AsyncFn(T) -> Result<()>,
) -> Result<()> {
    stream::iter(items).map(|item| act(item)).buffer_unordered(AT_A_TIME).try_collect().await
}
