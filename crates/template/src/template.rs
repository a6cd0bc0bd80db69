//! The fields of a machine template that cause a rollout.

use serde::Deserialize;

use crate::Reference;

/// What core compares of a `spec.template.spec`. `==` means that core would not roll from one to the other.
#[derive(Debug, Clone, PartialEq, Eq, Default, Deserialize)]
#[serde(from = "Written")]
pub struct MachineTemplate {
    pub(crate) version: Option<String>,
    pub(crate) failure_domain: Option<String>,
    pub(crate) config_ref: Option<Reference>,
    pub(crate) data_secret_name: Option<String>,
    pub(crate) infrastructure_ref: Option<Reference>,
}

impl MachineTemplate {
    /// The template that `bootstrap.configRef` names.
    pub fn bootstrap_ref(&self) -> Option<&Reference> {
        self.config_ref.as_ref()
    }

    /// The failure domain of each Machine that is made from it.
    pub fn failure_domain(&self) -> Option<&str> {
        self.failure_domain.as_deref()
    }

    /// The template that `infrastructureRef` names.
    pub fn infrastructure_ref(&self) -> Option<&Reference> {
        self.infrastructure_ref.as_ref()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Written {
    version: Option<String>,
    failure_domain: Option<String>,
    bootstrap: Option<Bootstrap>,
    infrastructure_ref: Option<Reference>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bootstrap {
    config_ref: Option<Reference>,
    data_secret_name: Option<String>,
}

impl From<Written> for MachineTemplate {
    fn from(written: Written) -> Self {
        let bootstrap = written.bootstrap.unwrap_or_default();
        Self {
            version: unless_empty(written.version).map(with_leading_v),
            failure_domain: unless_empty(written.failure_domain),
            config_ref: unless_empty(bootstrap.config_ref),
            // Core holds this one by pointer, so an empty name differs from none.
            data_secret_name: bootstrap.data_secret_name,
            infrastructure_ref: unless_empty(written.infrastructure_ref),
        }
    }
}

/// Core can't tell an empty value from a missing one.
fn unless_empty<T: Default + PartialEq>(value: Option<T>) -> Option<T> {
    value.filter(|value| *value != T::default())
}

/// Core's webhook does this before anything is stored.
fn with_leading_v(version: String) -> String {
    if version.starts_with('v') { version } else { format!("v{version}") }
}
