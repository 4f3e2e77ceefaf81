//! The passes on the shape of the control flow.

mod cases;
mod chains;
mod cleaner;
mod common;
mod dead_ends;
mod forward;
mod lookup;
mod select;
mod spacing;
mod subject;
mod switches;
mod table;

pub(crate) use cleaner::{clean, form_plain_selects, form_selects, lay_out};
pub(crate) use common::merge_common_code;
pub(crate) use table::build_tables;
