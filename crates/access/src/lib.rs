//! How capi-label-sync reads and writes management and workload clusters.
//!
//! Every request goes through a [`Connection`], which gives it a deadline and a size limit and never retries. It
//! speaks HTTP/2 where the server does, and pings tell a quiet watch from a dead one.
//! [`Management`] speaks whichever API version core serves. [`Workload`] is made from a kubeconfig that a
//! tenant may have written, and talks to a server that a tenant may run.
//!
//! kube logs bodies that it can't decode. A program that uses this crate must leave kube's log targets off.
//!
//! An item that is hidden from these docs is for this project's own crates, and may change in any release.

mod backoff;
mod budgets;
mod checked_write;
mod claims;
#[doc(hidden)]
pub mod confirm;
mod connection;
mod crd;
mod discovery;
mod error;
mod hints;
mod kubeconfig;
#[cfg(test)]
mod limit_tests;
mod list;
mod load;
mod management;
mod meter;
#[doc(hidden)]
pub mod patch;
mod pods;
mod provenance;
mod seen;
mod source;
#[doc(hidden)]
pub mod tested;
mod throttle;
mod transport;
mod watch;
#[cfg(test)]
mod watch_tests;
mod workload;

#[doc(hidden)]
pub use backoff::pause_after_refusals;
pub use connection::Connection;
#[doc(hidden)]
pub use crd::CrdWatch;
pub use discovery::DiscoveryError;
pub use error::{Error, Failure};
pub use load::LoadError;
pub use management::{Management, SECRET_SUFFIXES};
pub use seen::Seen;
pub use watch::{Watch, Watched};
#[doc(hidden)]
pub use workload::Followed;
pub use workload::{NodeEvent, Workload};
