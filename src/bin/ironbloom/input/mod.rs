//! Lists, as people and programs save them, turned into items.
//!
//! `packing` unpacks a file, `text` decodes it, and `rows` cuts it into lines, the cells of a `table`
//! or the values of `json`. `syntax` finds the `items` in each, and `reader` joins those steps into a
//! `batch`. `tally` counts what was left out, and judges whether the file is sound. `files` does
//! all that for each file that the `options` name. For `load`, `list` adds the exceptions and
//! settles the `rules` that depend on each other.

mod batch;
mod files;
mod guess;
mod items;
mod json;
mod list;
mod options;
mod packing;
mod reader;
mod rows;
mod rules;
mod skip;
mod syntax;
mod table;
mod tally;
mod text;

pub use batch::{Batch, Reading};
pub use files::Unread;
pub use items::{Items, Role};
pub use list::{List, Summary};
pub use options::Input;
