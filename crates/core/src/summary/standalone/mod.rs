//! Judges reports without a server. It stands in for the database, and leaves every decision to the
//! rules that the server calls.

mod analysis;
mod prepared;
mod reports;

pub use analysis::Analysis;
pub use prepared::PreparedReport;
pub use reports::Standalone;
