//! The items of the API's lists. Every serialised name here is stable: add freely, but rename and
//! drop nothing.

mod advice;
mod cause;
mod change;
mod divergence;
mod kernel;
mod leak;
mod location;
mod method;
mod value;
mod worklist;

pub use cause::CauseFields;
pub use change::ChangeItem;
pub use divergence::DivergenceItem;
pub use kernel::{FeatureItem, KernelItem};
pub use leak::LeakItem;
pub use location::ScanItem;
pub use method::MethodItem;
pub use value::{FormattedValue, Observed, Room};
pub use worklist::WorklistItem;
