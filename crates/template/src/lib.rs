//! Decides whether two Cluster API machine templates differ by a rollout.
//!
//! A [`MachineTemplate`] is read from the `spec.template.spec` of a MachineDeployment or MachineSet, in
//! `v1beta1` or `v1beta2`. It keeps only what Cluster API compares, so two of them are equal exactly when
//! Cluster API would not replace Machines to get from one to the other. So are their [`TemplateHash`]es.
//!
//! ```
//! use capi_label_sync_template::{Field, MachineTemplate};
//!
//! let old: MachineTemplate = serde_json::from_str(r#"{"version": "1.33.1", "nodeDrainTimeout": "5m"}"#)?;
//! let same: MachineTemplate = serde_json::from_str(r#"{"version": "v1.33.1"}"#)?;
//! let new: MachineTemplate = serde_json::from_str(r#"{"version": "v1.34.0"}"#)?;
//!
//! assert_eq!(old.hash(), same.hash());
//! assert_eq!(old.differences(&new)[0].field, Field::Version);
//! # Ok::<(), serde_json::Error>(())
//! ```

mod difference;
mod hash;
mod reference;
mod template;

pub use difference::{Difference, Field};
pub use hash::{ParseHashError, TemplateHash};
pub use reference::Reference;
pub use template::MachineTemplate;
