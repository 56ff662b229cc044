//! Bloom, counting Bloom and cuckoo filters, as a module for Redis and Valkey.
//!
//! - [`filter`]: the data structures and their stored forms. It knows no server.
//! - `host`: every call into the server, and every difference between servers.
//! - [`commands`]: the command table, argument parsing and the handlers.
//!
//! Imports go one way: `commands` uses `host`, and both use `filter`.
//!
//! Only the module's commands, settings and stored formats are stable. The
//! Rust interface is public for the tests and the benchmark.

pub mod commands;
pub mod filter;
mod host;

/// The name that clients and tools look for, as RedisBloom has it.
const MODULE_NAME: &std::ffi::CStr = c"bf";

host::on_load!(MODULE_NAME, load);

fn load(context: &host::Context, arguments: &[host::Arg]) -> Result<(), String> {
    // Settings come first: they can fail, and a failed load must leave no types behind.
    host::settings::register(context, arguments)?;
    host::data_types::register(context)?;
    host::registry::register(context, commands::TABLE)?;
    host::limits::follow_configuration(context)?;
    host::metrics::register(context)
}
