//! A group's nodegroup name and role.

use capi_label_sync_api::policy::Roles;
use capi_label_sync_api::record::PolicyRef;
use capi_label_sync_api::view::Group;
use capi_label_sync_api::{GroupKind, InvalidLabel, LabelKey, LabelValue, Labels, Name, names};

use crate::refusal::is_control_plane_role;
use crate::{Field, Issue, Refusal, Source};

#[derive(Debug, Default)]
pub(super) struct Assigned {
    pub labels: Labels,
    pub issues: Vec<Issue>,
    pub unsettled: bool,
}

pub(crate) fn node_group(kind: GroupKind, group: &Group) -> &str {
    if kind == GroupKind::ControlPlane {
        return "default-master";
    }
    let keys = [
        &names::MAGNUM_NODE_GROUP,
        &names::NODE_GROUP,
        &names::TOPOLOGY_DEPLOYMENT_NAME,
        &names::TOPOLOGY_POOL_NAME,
        &names::MAGNUM_HELM_NODE_GROUP,
    ];
    let values =
        keys.into_iter().flat_map(|key| [group.meta.labels.get(key), group.template_labels.valid.get(key)]);
    values.flatten().map(LabelValue::as_str).find(|name| !name.is_empty()).unwrap_or(group.meta.name.as_str())
}

/// Whether the `groupNames` of a policy or a budget let a group through.
pub(crate) fn is_named(names: &[Name], kind: GroupKind, group: &Group) -> bool {
    names.is_empty() || names.iter().any(|name| goes_by(name, kind, group))
}

pub(super) fn goes_by(name: &Name, kind: GroupKind, group: &Group) -> bool {
    *name == group.meta.name || name.as_str() == node_group(kind, group)
}

/// The role, or the keys that make it ambiguous.
fn role<'a>(group: &'a Group, name: &str, roles: &'a Roles) -> Result<&'a str, Vec<LabelKey>> {
    let named = roles.by_node_group.get(name).map(String::as_str);
    if let Some(role) = named.or_else(|| group.meta.labels.get(&names::MAGNUM_ROLE).map(LabelValue::as_str)) {
        return Ok(role);
    }
    for labels in [&group.template_labels.valid, &group.meta.labels] {
        let keys: Vec<_> = labels.keys().filter(|key| key.domain() == Some(names::ROLE_DOMAIN)).collect();
        match keys[..] {
            [] => {}
            [only] => return Ok(only.name()),
            _ => return Err(keys.into_iter().cloned().collect()),
        }
    }
    Ok(&roles.default)
}

fn worker_role_key(role: &str) -> Result<LabelKey, Refusal> {
    let key = format!("{}/{role}", names::ROLE_DOMAIN).parse().map_err(Refusal::Invalid)?;
    if is_control_plane_role(&key) { Err(Refusal::ControlPlaneRoleOnWorker) } else { Ok(key) }
}

pub(super) fn assign(kind: GroupKind, group: &Group, roles: &Roles, policy: &PolicyRef) -> Assigned {
    let mut assigned = Assigned::default();
    let source = || Source::Policy(policy.clone());
    let name = node_group(kind, group);
    let role = match role(group, name, roles) {
        _ if kind == GroupKind::ControlPlane => Ok("master"),
        Ok(role) => match worker_role_key(role) {
            Ok(key) => {
                assigned.labels.insert(key, LabelValue::default());
                Ok(role)
            }
            Err(cause) => Err(Issue::refused(Field::Role, role, source(), cause)),
        },
        Err(roles) => Err(Issue::AmbiguousRole { policy: policy.clone(), roles }),
    };
    assigned.unsettled = role.is_err();
    let role = role.map_err(|issue| assigned.issues.push(issue)).ok();

    let mut named = Vec::new();
    if roles.magnum_labels {
        named.extend([(&names::MAGNUM_NODE_GROUP, Some(name)), (&names::MAGNUM_ROLE, role)]);
    }
    named.push((&names::NODE_GROUP, Some(name)));
    for (key, value) in named {
        match value.map(str::parse::<LabelValue>) {
            Some(Ok(value)) => assigned.labels.extend([(key.clone(), value)]),
            // An object's name can be longer than a label's value.
            Some(Err(_)) => {
                assigned.issues.push(Issue::refused(
                    Field::Label,
                    key.as_str(),
                    source(),
                    Refusal::Invalid(InvalidLabel::Value),
                ));
            }
            None => {}
        }
    }
    assigned
}
