//! Signs that the input is not the edit that is going to be made.

use super::outcome::{Overlay, Remark};
use crate::{
    object::{Kind, Object, Objects},
    sides::Sides,
};

/// Their objects stand for manifests that a tool renders in the cluster.
const DEPLOYERS: [&str; 3] = ["argoproj.io", "helm.toolkit.fluxcd.io", "kustomize.toolkit.fluxcd.io"];

impl Overlay {
    pub(super) fn doubt(&mut self, files: Sides<&Objects>, cluster: &Objects) {
        let all = || files.into_iter().flat_map(Objects::iter);
        if self.amendments.is_empty() && all().all(|it| !it.kind.always_counts()) {
            let message =
                "no policy, group, Machine, Cluster or class is in it, and nothing else gives a Node keys.";
            self.remarks.push(Remark::new(&"The input", message));
        }

        let has_nodes = |it: &&Object| {
            matches!(
                it.kind,
                Kind::Cluster | Kind::ControlPlane | Kind::MachineDeployment | Kind::MachinePool
            )
        };
        let mut staying = files.old.iter().filter(has_nodes).filter(|it| files.new.get(&it.id).is_some());
        if let Some(absent) = staying.find(|it| cluster.get(&it.id).is_none()) {
            let message =
                "OLD has it and the cluster doesn't, so this may be the wrong place. Check -n and --context.";
            self.gaps.push(Remark::new(&absent.id, message));
        }

        let is_edited = |it: &&Object| !files.map(|side| side.get(&it.id)).is_untouched();
        if let Some(deployer) = all().filter(|it| DEPLOYERS.contains(&it.id.group.as_str())).find(is_edited) {
            let message = "what it deploys is not in the input. Render that, and preview the result.";
            self.gaps.push(Remark::new(&deployer.id, message));
        }
    }
}
