//! The answer to a write arrives before the watch shows it. Floors keep the watch from taking us back in time.

use std::collections::HashMap;

use capi_label_sync_api::{ResourceVersion, Uid};

/// One watch's. Another's list says nothing about the events that this one still has on their way.
#[derive(Debug, Default)]
pub struct Floors(HashMap<Uid, ResourceVersion>);

impl Floors {
    pub fn raise(&mut self, uid: &Uid, version: &ResourceVersion) {
        self.0.insert(uid.clone(), version.clone());
    }

    /// Whether a watch event is as new as the last answer about that object. If so, its floor has done its job.
    pub fn admit(&mut self, uid: &Uid, version: &ResourceVersion) -> bool {
        if self.0.get(uid).is_some_and(|floor| version.precedes(floor)) {
            return false;
        }
        self.forget(uid);
        true
    }

    pub fn forget(&mut self, uid: &Uid) {
        self.0.remove(uid);
    }

    /// For when this watch lists again. After a restore of etcd, the versions that we wrote may never come.
    pub fn clear(&mut self) {
        self.0 = HashMap::new();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_floor_holds_back_older_versions_of_its_own_object_until_the_watch_has_reached_it() {
        let mut floors = Floors::default();
        floors.raise(&"a".into(), &"10".into());
        let mut admit = |uid: &str, version: &str| floors.admit(&uid.into(), &version.into());
        assert!(!admit("a", "9"));
        assert!(admit("b", "9"));
        assert!(admit("a", "10"));
        assert!(admit("a", "9"));
    }
}
