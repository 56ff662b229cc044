//! The commands. `table` lists them; a handler parses, acts, commits and replies.
//!
//! Handlers get the command's name as argument 0, and may rely on the arity in the table.

mod adding;
mod creating;
mod deleting;
mod dumping;
mod inspecting;
mod lookups;
mod merging;
pub mod options;
pub mod packed;
mod syntax;
mod table;
pub mod words;

pub(crate) use table::TABLE;

pub use crate::host::Failure;

use crate::filter::Filter;
use crate::host::{Context, Reply};

type Response = Result<Reply, Failure>;

const NOT_FOUND: &str = "ERR not found";
const EXISTS: &str = "ERR item exists";

/// The time for this filter. Most have no use for it, and skip the clock.
#[inline]
fn time_for(context: &Context, filter: &Filter) -> u64 {
    if filter.spec().is_timed() { context.now() } else { 0 }
}
