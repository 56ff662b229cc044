//! The `ironbloom` command, on files and on real servers. `REDIS_SERVER` picks the binary.

mod audit;
mod check;
mod connections;
mod copy;
mod dedupe;
mod failover;
mod forms;
#[allow(dead_code, unused_imports, reason = "the server's tests use the rest")]
#[path = "../server/harness/mod.rs"]
mod harness;
mod java;
mod json;
mod lists;
mod load;
mod manners;
mod modules;
mod precedence;
mod relay;
mod sentinel;
mod shards;
mod streams;
mod syntaxes;
mod tool;
