//! The resources of capi-label-sync and its views of Cluster API's.
//!
//! - [`policy`], [`budget`] and [`report`] are the CRDs, and [`record`] is the annotation on Machines. Users
//!   store these, so their serialized forms only ever grow.
//! - [`view`] reads the few fields of core's kinds that the rules need, from either API version.
//! - Keys, values and patterns are valid by construction.

pub mod budget;
mod crd;
#[doc(hidden)]
pub mod hint_entries;
mod id;
mod key;
#[doc(hidden)]
pub mod leads;
pub mod names;
mod pattern;
pub mod policy;
#[doc(hidden)]
pub mod receipt;
pub mod record;
pub mod report;
mod schema;
mod selector;
mod taint;
pub mod view;
mod wire;

pub use crd::{all_crds, budget_crd, crds};
pub use id::{BootId, GroupId, GroupKind, Name, Namespace, ProviderId, ResourceVersion, Uid};
pub use key::{InvalidLabel, LabelKey, LabelValue, Labels};
pub use pattern::KeyPattern;
pub use selector::{Operator, Requirement, Selector};
pub use taint::{Effect, Taint, TaintId};
