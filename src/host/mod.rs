//! Every call into the server, and every difference between servers.
//!
//! This uses the raw bindings of `redis-module`. Its wrappers panic on NUL
//! bytes and on key types newer than itself, treat log text as a format
//! string, and cost about 25 ns for each argument.

/// A function of the module API that every supported server has.
macro_rules! api {
    ($function:ident) => {{ redis_module::raw::$function }.expect(stringify!($function))};
}

mod allocator;
mod capabilities;
mod context;
pub mod data_types;
pub mod entry;
mod key;
pub mod limits;
mod log;
pub mod metrics;
pub mod registry;
mod reply;
pub mod settings;

pub use context::{Arg, Context, Word};
pub(crate) use entry::{entry, on_load};
pub use key::Key;
pub use limits::Limits;
pub use reply::{Failure, Reply};

use std::ffi::c_int;

const OK: c_int = redis_module::raw::REDISMODULE_OK as c_int;
const ERR: c_int = redis_module::raw::REDISMODULE_ERR as c_int;

/// Turns the status of a registration into an error that names it.
fn registered(status: c_int, what: impl std::fmt::Debug) -> Result<(), String> {
    if status == OK { Ok(()) } else { Err(format!("the server refused to register {what:?}")) }
}
