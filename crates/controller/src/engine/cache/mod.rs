//! What the watches have shown. Each cache takes in events and answers, and says what changed.

mod budgets;
mod feed;
mod floors;
mod objects;
mod reports;
mod secrets;

pub use budgets::Budgets;
pub use floors::Floors;
pub use objects::{ObjectChange, Objects};
pub use reports::{ReportChange, Reports};
pub use secrets::Secrets;
