//! What is kept from one Cluster to the next, since many share a class.

use std::{collections::BTreeMap, rc::Rc};

use capi_label_sync_yaml::footprint;

use super::class::Class;
use crate::{
    error::Result,
    gotemplate::Engine,
    object::{Id, Object},
};

const MAX_KEPT: usize = 16 << 20;

pub struct Workshop {
    pub(super) engine: Engine,
    /// One or two versions of each.
    classes: BTreeMap<Id, Vec<(Object, Rc<Class>)>>,
    kept: usize,
}

impl Workshop {
    pub fn new() -> Self {
        Self { engine: Engine::new(), classes: BTreeMap::new(), kept: 0 }
    }

    pub(super) fn class(&mut self, object: &Object) -> Result<Rc<Class>> {
        let mut versions = self.classes.get(&object.id).into_iter().flatten();
        if let Some((_, class)) = versions.find(|(known, _)| known.is_same(object)) {
            return Ok(class.clone());
        }
        if self.kept > MAX_KEPT {
            self.classes.clear();
            self.kept = 0;
        }
        self.kept += footprint(&object.json()?);
        let class = Rc::new(Class::read(object)?);
        self.classes.entry(object.id.clone()).or_default().push((object.clone(), class.clone()));
        Ok(class)
    }
}
