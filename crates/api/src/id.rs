//! The identifiers of objects, kept apart by type.

use std::borrow::{Borrow, Cow};
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

macro_rules! identifier {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(SmolStr);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": "string"})
            }
        }
    };
}

identifier!(
    /// An object's `metadata.name`.
    Name
);
identifier!(
    /// An object's `metadata.namespace`.
    Namespace
);
identifier!(
    /// An object's `metadata.uid`.
    Uid
);
identifier!(
    /// An object's `metadata.resourceVersion`.
    ResourceVersion
);
identifier!(
    /// What ties a Machine to its Node.
    ProviderId
);
identifier!(
    /// Changes each time a Node boots.
    BootId
);

impl ResourceVersion {
    /// Whether this version of an object came before `other`. False when they aren't numbers.
    pub fn precedes(&self, other: &Self) -> bool {
        matches!((self.0.parse::<u128>(), other.0.parse::<u128>()), (Ok(a), Ok(b)) if a < b)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum GroupKind {
    MachineDeployment,
    MachinePool,
    MachineSet,
    ControlPlane,
}

impl fmt::Display for GroupKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::MachineDeployment => "MachineDeployment",
            Self::MachinePool => "MachinePool",
            Self::MachineSet => "MachineSet",
            Self::ControlPlane => "ControlPlane",
        })
    }
}

/// A group within its namespace. A control plane goes by its Cluster's name, since a Cluster has only one
/// and objects of two providers may share a name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupId {
    pub kind: GroupKind,
    pub name: Name,
}

impl GroupId {
    pub fn new(kind: GroupKind, name: &Name) -> Self {
        Self { kind, name: name.clone() }
    }
}
