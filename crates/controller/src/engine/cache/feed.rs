//! One watch of the management cluster. It turns a list into the same updates as a watch gives.

use std::collections::BTreeSet;

use capi_label_sync_access::{Seen, Watched};
use capi_label_sync_api::view::Meta;

use super::floors::Floors;
use crate::engine::ids::ObjectKey;

/// What became of one object.
#[derive(Debug, PartialEq, Eq)]
pub enum Update<T> {
    Present(Seen<T>),
    Gone(ObjectKey),
}

#[derive(Debug, Default)]
pub struct FeedState {
    /// While a list is under way, the objects that it has not shown yet.
    unlisted: BTreeSet<ObjectKey>,
    floors: Floors,
}

impl FeedState {
    /// `known` gives the objects that this feed has shown so far.
    pub fn updates<T>(
        &mut self,
        event: Watched<T>,
        known: impl FnOnce() -> BTreeSet<ObjectKey>,
    ) -> Vec<Update<T>> {
        match event {
            Watched::Listing => {
                self.floors.clear();
                self.unlisted = known();
                Vec::new()
            }
            // After a resume there was no list, and nothing is gone.
            Watched::Listed => std::mem::take(&mut self.unlisted).into_iter().map(Update::Gone).collect(),
            Watched::Put(seen) => {
                self.unlisted.remove(&(seen.namespace.clone(), seen.name.clone()));
                if self.floors.admit(&seen.uid, &seen.resource_version) {
                    vec![Update::Present(seen)]
                } else {
                    Vec::new()
                }
            }
            Watched::Deleted(seen) => {
                self.floors.forget(&seen.uid);
                vec![Update::Gone((seen.namespace, seen.name))]
            }
            // What is known stands. Nothing is removed on its word alone: that takes a live read.
            Watched::Failed(_) => Vec::new(),
        }
    }

    /// An answer has shown this version ahead of the watch.
    pub fn raise_floor(&mut self, object: &Meta) {
        self.floors.raise(&object.uid, &object.resource_version);
    }
}

#[cfg(test)]
mod tests {
    use capi_label_sync_access::Failure;

    use super::*;
    use crate::engine::fixtures::{machine, namespace, seen};

    fn take(feed: &mut FeedState, event: Watched<()>) -> Vec<Update<()>> {
        feed.updates(event, || ["a", "b"].map(|name| (namespace(), name.into())).into())
    }

    fn put(name: &str, version: u32) -> Watched<()> {
        Watched::Put(seen(&machine("c", name, version).meta, Some(())))
    }

    #[test]
    fn what_a_whole_list_leaves_out_is_gone_and_a_failure_takes_nothing() {
        let mut feed = FeedState::default();
        take(&mut feed, Watched::Listing);
        assert_eq!(take(&mut feed, Watched::Failed(Failure::TimedOut.into())), []);
        take(&mut feed, Watched::Listing);
        assert_eq!(take(&mut feed, put("a", 1)).len(), 1);
        assert_eq!(take(&mut feed, Watched::Listed), [Update::Gone((namespace(), "b".into()))]);
    }

    #[test]
    fn an_object_that_is_written_during_a_list_is_neither_taken_back_nor_gone() {
        let mut feed = FeedState::default();
        take(&mut feed, Watched::Listing);
        feed.raise_floor(&machine("c", "a", 5).meta);
        assert_eq!(take(&mut feed, put("a", 4)), []);
        take(&mut feed, put("b", 1));
        assert_eq!(take(&mut feed, Watched::Listed), []);
    }

    #[test]
    fn its_own_list_is_believed_though_it_is_older_than_an_earlier_answer() {
        let mut feed = FeedState::default();
        feed.raise_floor(&machine("c", "a", 5).meta);
        take(&mut feed, Watched::Listing);
        assert_eq!(take(&mut feed, put("a", 4)).len(), 1);
    }
}
