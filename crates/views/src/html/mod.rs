//! The parts of pages. Each is a finished view struct, whose template decides nothing. Forms, paging
//! and the frame around a page are its site's business.

mod block_bar;
pub mod cell;
pub mod comparison;
pub mod kernel;
pub mod kernels;
pub mod leaks;
mod place;
pub mod test;
pub mod worklist;

pub const STYLESHEET: &str = include_str!("../../static/isacov.css");
pub const ICON: &str = include_str!("../../static/icon.svg");
