//! One live reading of the management cluster, for `status` and `explain`: each group's plan beside its report.

mod controller;
mod group;
mod name;
mod reading;
mod scope;
mod standing;

pub use self::controller::{Liveness, all_leases};
pub use self::group::FleetGroup;
pub use self::name::{Candidate, Query, Sort};
pub use self::reading::{Fleet, policy_crd, reporter};
pub use self::scope::{Scope, forbidden};
pub use self::standing::Doubt;
