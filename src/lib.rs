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

#[cfg(feature = "module")]
#[doc(hidden)]
pub mod commands;
pub mod filter;
#[cfg(feature = "module")]
mod host;
#[cfg(feature = "module")]
mod module;
