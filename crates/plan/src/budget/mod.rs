//! NodeLabelBudget: which disruptive changes wait, and when each Node may take them.
//!
//! ```text
//! Catalog ──► Cover ──► plan() ── held ──► Pacer ◄──► Lobby ──► status()
//! (all)     (a group)      ▲             (a Cluster)  (the fleet)
//!                          └── permits ────┘
//! ```
//!
//! A plan holds every disruptive change that it has no permit for, so a lost `Pacer` lets nothing through.

mod brakes;
mod candidate;
mod catalog;
mod cover;
mod estimate;
mod held;
mod id;
mod pace;
mod pacer;
mod places;
mod room;
mod status;
mod terms;
mod wait;

pub use self::brakes::Brakes;
pub use self::candidate::Observation;
pub use self::catalog::{Catalog, Listing};
pub use self::cover::Cover;
pub use self::estimate::{Load, estimate};
pub use self::held::Held;
pub use self::id::{BudgetId, ClusterId};
pub use self::pacer::{Occasion, Pacer};
pub use self::places::{Lobby, Places};
pub use self::room::{Progress, Sight};
pub use self::status::{share, status, without_clusters};
pub use self::terms::Budget;
pub use self::wait::{Ailment, Stop, Wait};
