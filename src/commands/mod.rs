//! The commands. `table` lists them; a handler parses, acts, propagates and replies.
//!
//! Handlers get the command's name as argument 0, and may rely on the arity in the table.

#![forbid(unsafe_code)]

mod adding;
mod addition;
mod calculating;
mod creating;
mod deleting;
mod dimensions;
mod dumping;
mod guarding;
mod inspecting;
mod lookups;
mod merging;
pub mod options;
pub mod packed;
mod refilling;
mod specs;
mod strict;
mod syntax;
mod table;
mod time;
mod words;

pub(crate) use table::TABLE;

use crate::host::{Failure, Reply};

type Response = Result<Reply, Failure>;

const NOT_FOUND: &str = "ERR not found";
const NO_FILTER: &str = "NOFILTER not found";
const EXISTS: &str = "ERR item exists";
