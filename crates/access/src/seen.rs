//! Decoding in two steps, so that one object that won't decode doesn't stop a list or a watch.

use std::borrow::Cow;

use capi_label_sync_api::view::Node;
use capi_label_sync_api::{Name, Namespace, ResourceVersion, Uid};
use kube::api::{ApiResource, ObjectMeta};
use kube::core::DynamicResourceScope;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// An object that exists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seen<T> {
    pub namespace: Namespace,
    pub name: Name,
    pub uid: Uid,
    pub resource_version: ResourceVersion,
    /// `None` when it would not decode.
    pub view: Option<T>,
}

/// An object's JSON with just enough decoded for kube to list and watch it.
#[derive(Clone, Debug)]
pub(crate) struct Raw<const METADATA_ONLY: bool = false> {
    meta: Box<ObjectMeta>,
    json: Box<RawValue>,
}

impl<const METADATA_ONLY: bool> Raw<METADATA_ONLY> {
    pub(crate) fn decode<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(self.json.get()).ok()
    }

    pub(crate) fn size(&self) -> usize {
        self.json.get().len()
    }

    pub(crate) fn decode_node(&self) -> Option<Node> {
        self.decode().or_else(|| Node::unreadable(self.json.as_ref()).ok())
    }

    pub(crate) fn seen<T>(&self, view: Option<T>) -> Seen<T> {
        let ObjectMeta { namespace, name, uid, resource_version, .. } = self.meta.as_ref();
        let [namespace, name, uid, version] =
            [namespace, name, uid, resource_version].map(|s| s.as_deref().unwrap_or_default());
        Seen {
            namespace: namespace.into(),
            name: name.into(),
            uid: uid.into(),
            resource_version: version.into(),
            view,
        }
    }
}

impl<'de, const METADATA_ONLY: bool> Deserialize<'de> for Raw<METADATA_ONLY> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Identity,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Identity {
            name: String,
            namespace: Option<String>,
            uid: String,
            resource_version: String,
        }
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let Head { metadata: id } = serde_json::from_str(json.get()).map_err(D::Error::custom)?;
        // These end up in URLs and logs, and no real API server would have stored others.
        let is_plain = |text: &str| {
            (1..=253).contains(&text.len())
                && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b))
        };
        if ![&id.name, &id.uid, &id.resource_version].into_iter().all(|text| is_plain(text)) {
            return Err(D::Error::custom("not an object's name, UID and resourceVersion"));
        }
        let (name, uid, resource_version) = (Some(id.name), Some(id.uid), Some(id.resource_version));
        let meta =
            ObjectMeta { name, namespace: id.namespace, uid, resource_version, ..ObjectMeta::default() };
        Ok(Self { meta: Box::new(meta), json })
    }
}

impl<const METADATA_ONLY: bool> kube::Resource for Raw<METADATA_ONLY> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn metadata_api() -> bool {
        METADATA_ONLY
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}
