//! A count of replicas that is left out.

use capi_label_sync_api::names;
use serde_json::Value as Json;

use crate::{
    group::Group,
    json,
    report::{Entry, WarningCode},
    sides::Sides,
};

const REPLICAS: &str = "spec.replicas";
const AUTOSCALER_MAX_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size";

/// Core's webhook keeps the count only for a group that the autoscaler has. For any other it is 1.
pub fn judge(groups: Sides<&Group>, trees: &mut Sides<Json>, entry: &mut Entry) {
    if json::at(&trees.old, REPLICAS).is_null() || !json::at(&trees.new, REPLICAS).is_null() {
        return;
    }
    let annotations = &groups.new.view.meta.annotations;
    if [names::AUTOSCALER_MIN_SIZE.as_str(), AUTOSCALER_MAX_SIZE]
        .iter()
        .all(|key| annotations.contains_key(*key))
    {
        json::take(&mut trees.old, REPLICAS);
    } else {
        let message =
            "if applying this removes spec.replicas, the group is scaled to its default, which is usually 1";
        entry.warn(WarningCode::ReplicasUnset, message);
    }
}
