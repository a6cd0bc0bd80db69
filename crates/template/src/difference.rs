//! Which fields two templates differ in.

use std::fmt;

use crate::MachineTemplate;

/// A field that causes a rollout. It displays as its path under `spec.template.spec`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Field {
    Version,
    FailureDomain,
    BootstrapConfigRef,
    BootstrapDataSecretName,
    InfrastructureRef,
}

impl Field {
    const ALL: [Self; 5] = [
        Self::Version,
        Self::FailureDomain,
        Self::BootstrapConfigRef,
        Self::BootstrapDataSecretName,
        Self::InfrastructureRef,
    ];
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Version => "version",
            Self::FailureDomain => "failureDomain",
            Self::BootstrapConfigRef => "bootstrap.configRef",
            Self::BootstrapDataSecretName => "bootstrap.dataSecretName",
            Self::InfrastructureRef => "infrastructureRef",
        })
    }
}

/// One reason for a rollout. A value is `None` where the field is not set.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    pub field: Field,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl MachineTemplate {
    /// Why core would roll from `self` to `new`, in the order of [`Field`]. Empty exactly when they are equal.
    pub fn differences(&self, new: &Self) -> Vec<Difference> {
        Field::ALL
            .into_iter()
            .filter(|&field| self.differs_in(field, new))
            .map(|field| Difference { field, old: self.shown(field), new: new.shown(field) })
            .collect()
    }

    fn differs_in(&self, field: Field, other: &Self) -> bool {
        match field {
            Field::Version => self.version != other.version,
            Field::FailureDomain => self.failure_domain != other.failure_domain,
            Field::BootstrapConfigRef => self.config_ref != other.config_ref,
            Field::BootstrapDataSecretName => self.data_secret_name != other.data_secret_name,
            Field::InfrastructureRef => self.infrastructure_ref != other.infrastructure_ref,
        }
    }

    fn shown(&self, field: Field) -> Option<String> {
        match field {
            Field::Version => self.version.clone(),
            Field::FailureDomain => self.failure_domain.clone(),
            Field::BootstrapConfigRef => self.config_ref.as_ref().map(ToString::to_string),
            Field::BootstrapDataSecretName => self.data_secret_name.clone(),
            Field::InfrastructureRef => self.infrastructure_ref.as_ref().map(ToString::to_string),
        }
    }
}
