//! What `isacov report` writes: one JSON document, and one HTML file that needs nothing else.

mod anchors;
mod details;
mod document;
mod file;
mod fit;
mod tabs;

pub use document::json;
pub use file::html;
