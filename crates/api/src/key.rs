//! Label keys and values, by Kubernetes' rules.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use smol_str::SmolStr;

pub(crate) const NODE_DOMAIN: &str = "node.cluster.x-k8s.io";
pub(crate) const ROLE_DOMAIN: &str = "node-role.kubernetes.io";
const RESTRICTED_DOMAIN: &str = "node-restriction.kubernetes.io";

pub type Labels = BTreeMap<LabelKey, LabelValue>;

/// Why some text is not a key, a value or a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidLabel {
    #[error(
        "a key's name must be 1 to 63 letters, digits, '-', '_' or '.', and start and end with a letter or digit"
    )]
    Name,
    #[error("the part of a key before '/' must be a lower-case DNS name of at most 253 characters")]
    Domain,
    #[error(
        "a value must be empty, or at most 63 letters, digits, '-', '_' or '.' that start and end with a letter or digit"
    )]
    Value,
    #[error("a taint's effect must be NoSchedule, PreferNoSchedule or NoExecute")]
    Effect,
}

/// Gives a type with `FromStr` and `Display` the same text form in serde.
macro_rules! serde_as_text {
    ($name:ty) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                smol_str::SmolStr::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;

macro_rules! checked_text {
    ($(#[$doc:meta])* $name:ident, $check:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(SmolStr);

        impl $name {
            /// For the constants in `names`, which a test checks.
            pub(crate) const fn known(text: &'static str) -> Self {
                Self(SmolStr::new_static(text))
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::str::FromStr for $name {
            type Err = InvalidLabel;

            fn from_str(text: &str) -> Result<Self, InvalidLabel> {
                $check(text).map(|()| Self(text.into()))
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }

        serde_as_text!($name);
    };
}

checked_text!(
    /// The key of a label, an annotation or a taint.
    LabelKey,
    check_key
);
checked_text!(
    /// The value of a label or a taint.
    LabelValue,
    check_value
);

impl LabelKey {
    /// The part before `/`.
    pub fn domain(&self) -> Option<&str> {
        self.0.split_once('/').map(|(domain, _)| domain)
    }

    /// The part after `/`, or the whole key.
    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or(&self.0, |(_, name)| name)
    }

    /// Whether the key is in `domain` or one of its subdomains.
    pub fn is_under(&self, domain: &str) -> bool {
        self.domain().is_some_and(|own| own == domain || is_subdomain(own, domain))
    }

    /// Whether core copies this key from Machines to Nodes without being asked to.
    pub fn in_default_domain(&self) -> bool {
        // Core takes a key with no '/' as its own domain.
        let own = self.domain().unwrap_or(&self.0);
        own == ROLE_DOMAIN
            || [RESTRICTED_DOMAIN, NODE_DOMAIN]
                .iter()
                .any(|domain| own == *domain || is_subdomain(own, domain))
    }

    /// Whether the NodeRestriction admission plugin keeps a kubelet from setting this key.
    pub fn is_restricted(&self) -> bool {
        self.is_under(RESTRICTED_DOMAIN)
    }
}

impl Default for LabelValue {
    fn default() -> Self {
        Self::known("")
    }
}

pub(crate) fn is_subdomain(name: &str, of: &str) -> bool {
    name.strip_suffix(of).is_some_and(|rest| rest.ends_with('.'))
}

fn is_word(text: &str, edge: fn(u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(|b| edge(*b))
        && bytes.last().is_some_and(|b| edge(*b))
        && bytes.iter().all(|b| edge(*b) || inner.contains(b))
}

fn is_name(text: &str) -> bool {
    text.len() <= 63 && is_word(text, |b| b.is_ascii_alphanumeric(), b"-_.")
}

pub(crate) fn check_domain(text: &str) -> Result<(), InvalidLabel> {
    let is_part = |part| is_word(part, |b| b.is_ascii_lowercase() || b.is_ascii_digit(), b"-");
    (text.len() <= 253 && text.split('.').all(is_part)).then_some(()).ok_or(InvalidLabel::Domain)
}

fn check_key(text: &str) -> Result<(), InvalidLabel> {
    let name = match text.split_once('/') {
        Some((domain, name)) => check_domain(domain).map(|()| name)?,
        None => text,
    };
    is_name(name).then_some(()).ok_or(InvalidLabel::Name)
}

fn check_value(text: &str) -> Result<(), InvalidLabel> {
    (text.is_empty() || is_name(text)).then_some(()).ok_or(InvalidLabel::Value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_follow_the_rules_of_kubernetes() {
        let name = "n".repeat(63);
        let domain = "d".repeat(253);
        for key in ["a", "A_b.c-9", "example.com/Tier", &name, &format!("{domain}/{name}")] {
            assert_eq!(key.parse::<LabelKey>().unwrap().as_str(), key);
        }
        for key in ["", "-a", "a.", "a b", "é", "a/b/c", "example.com/", &format!("{name}n")] {
            assert_eq!(key.parse::<LabelKey>(), Err(InvalidLabel::Name), "{key}");
        }
        for key in ["/a", "Example.com/a", "a..b/c", "a_b/c", "a-.b/c", &format!("{domain}d/a")] {
            assert_eq!(key.parse::<LabelKey>(), Err(InvalidLabel::Domain), "{key}");
        }
    }

    #[test]
    fn a_value_may_be_empty_but_not_long_or_spaced() {
        for (value, valid) in [("", true), ("1.10", true), ("a b", false), (&"v".repeat(64), false)] {
            assert_eq!(value.parse::<LabelValue>().is_ok(), valid, "{value}");
        }
    }

    #[test]
    fn the_default_domains_are_those_that_core_copies() {
        for (key, copied) in [
            ("node-role.kubernetes.io/gpu", true),
            ("x.node-role.kubernetes.io/gpu", false),
            ("node-restriction.kubernetes.io/a", true),
            ("x.node-restriction.kubernetes.io/a", true),
            ("x.node.cluster.x-k8s.io/a", true),
            ("node.cluster.x-k8s.io", true),
            ("xnode.cluster.x-k8s.io/a", false),
            ("cluster.x-k8s.io/a", false),
            ("gpu", false),
        ] {
            assert_eq!(key.parse::<LabelKey>().unwrap().in_default_domain(), copied, "{key}");
        }
    }
}
