//! How Kubernetes writes things in JSON.

use serde::{Deserialize, Deserializer};

/// Go writes `null` for an empty map or list, and so do hand-written manifests.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// The API group of an `apiVersion`.
pub(crate) fn api_group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// For a field that the object can do without.
pub(crate) fn if_readable<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    serde_json::Value::deserialize(deserializer).map(|value| T::deserialize(value).ok())
}
