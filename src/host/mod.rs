//! Every call into the server, and every difference between servers.
//!
//! What may be done depends on what the server handed over. A [`Setup`] registers, during the
//! load. A [`Call`] opens keys to read, and a [`WriteCall`] opens one [`WriteKey`], through which
//! changes are propagated. A callback has no client and none of these, only what `server` offers.
//!
//! This uses the raw bindings of `redis-module`. Its wrappers panic on NUL
//! bytes and on key types newer than itself, treat log text as a format
//! string, and cost about 25 ns for each argument.

#![allow(unsafe_code, reason = "this is the boundary with the server's C interface")]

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
pub mod loading;
pub mod metrics;
mod mode;
pub mod origin;
mod propagation;
mod rdb;
pub mod refills;
pub mod registry;
mod reply;
pub mod sentinel;
pub mod server;
pub mod settings;
mod strings;
pub mod terms;
pub mod trust;

pub use context::Context;
pub use entry::{Call, WriteCall};
pub use key::{Changed, ReadKey, WriteKey};
pub use limits::Limits;
pub use loading::Setup;
pub(crate) use loading::on_load;
pub use propagation::{Word, has_followers};
pub use reply::{Failure, Reply};
pub use strings::Arg;
pub use trust::Trust;

use std::ffi::c_int;

const OK: c_int = redis_module::raw::REDISMODULE_OK as c_int;
const ERR: c_int = redis_module::raw::REDISMODULE_ERR as c_int;

/// Turns the status of a registration into an error that names it.
fn registered(status: c_int, what: impl std::fmt::Debug) -> Result<(), String> {
    if status == OK { Ok(()) } else { Err(format!("the server refused to register {what:?}")) }
}
