//! The amendment for each object that an edit names.

use capi_label_sync_api::Namespace;
use capi_label_sync_plan::budget::BudgetId;

use super::{
    amendment::{self, Amendment},
    outcome::{Overlay, Remark},
};
use crate::{
    error::Result,
    group::{Group, Sort},
    json,
    object::{Kind, Object},
    sides::Sides,
};

impl Overlay {
    /// `controlled` is the Cluster whose control plane it is.
    pub(super) fn amend(&mut self, objects: Sides<Option<&Object>>, controlled: Option<&str>) -> Result<()> {
        let Some(object) = objects.latest() else { return Ok(()) };
        let id = &object.id;
        if object.kind == Kind::Budget {
            let budget = BudgetId { namespace: id.namespace.as_str().into(), name: id.name.as_str().into() };
            self.reach.budgets.insert(budget.clone());
            self.budgets.push((budget, objects.new.map(decode).transpose()?));
            return Ok(());
        }
        let cluster = match object.kind {
            Kind::Cluster => Some(id.name.as_str()),
            Kind::Policy | Kind::ClusterClass | Kind::Template => None,
            _ => controlled.or(objects.old.unwrap_or(object).cluster.as_deref()),
        };
        let sort = controlled.map(|_| Sort::of_control_plane(&id.kind)).or(Sort::of_worker(object.kind));
        let Some(kind) = amendment::kind_of(object, sort) else { return Ok(()) };
        let namespace = Namespace::from(id.namespace.as_str());
        self.reach.clusters.extend(cluster.map(|cluster| (namespace.clone(), cluster.into())));
        if object.kind == Kind::Policy {
            self.reach.policies.insert((namespace.clone(), id.name.as_str().into()));
        }
        let amendment = match (objects.both(), objects.new, object.kind, sort) {
            (_, None, ..) => Amendment::Delete(kind, namespace, id.name.as_str().into()),
            (_, Some(new), Kind::Policy, _) => Amendment::Policy(decode(new)?),
            (_, Some(new), Kind::HealthCheck, _) => Amendment::HealthCheck(decode(new)?),
            (None, ..) => {
                self.remarks.push(Remark::new(id, "not in the cluster, so there is no Node to change yet."));
                return Ok(());
            }
            (Some(both), _, _, Some(sort)) => {
                let read = |object| Ok(Group::read(object, sort, cluster.unwrap_or_default())?.view);
                Amendment::Group(kind, Box::new(both.try_map(read)?))
            }
            (Some(both), _, Kind::Cluster, None) => Amendment::Cluster(Box::new(both.try_map(decode)?)),
            (Some(both), ..) => Amendment::Machine(Box::new(both.try_map(decode)?)),
        };
        self.amendments.push(amendment);
        Ok(())
    }
}

pub(super) fn decode<T: serde::de::DeserializeOwned>(object: &Object) -> Result<T> {
    json::decode(&object.json()?).map_err(|cause| object.unreadable(cause))
}
