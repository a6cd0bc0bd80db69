//! Lists that are read once.

use kube::Api;
use kube::api::ListParams;

use crate::seen::Raw;
use crate::{Error, Failure, Seen};

/// Tried in turn while a page is over the size limit, or one tenant's large objects would stop a list for all.
pub(crate) const PAGE_SIZES: [u32; 3] = [250, 32, 7];

/// A consistent list, read in pages.
pub(crate) async fn list<T>(
    api: &Api<Raw>,
    selector: Option<&str>,
    decode: impl Fn(&Raw) -> Option<T>,
) -> Result<Vec<Seen<T>>, Error> {
    let mut all = Vec::new();
    let keep = |raw: &Raw| {
        all.push(raw.seen(decode(raw)));
        Ok(())
    };
    for_each_listed(api, selector, keep).await?;
    Ok(all)
}

/// As [`list`], with only one page in memory.
pub(crate) async fn for_each_listed(
    api: &Api<Raw>,
    selector: Option<&str>,
    mut each: impl FnMut(&Raw) -> Result<(), Failure>,
) -> Result<(), Error> {
    let mut sizes = PAGE_SIZES.into_iter();
    let mut params = ListParams { limit: sizes.next(), ..ListParams::default() };
    params.label_selector = selector.map(str::to_owned);
    loop {
        let page = match api.list(&params).await.map_err(Error::from) {
            Err(error) if error.failure == Failure::TooLarge => {
                params.limit = Some(sizes.next().ok_or(error)?);
                continue;
            }
            page => page?,
        };
        page.items.iter().try_for_each(&mut each)?;
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(());
        }
    }
}
