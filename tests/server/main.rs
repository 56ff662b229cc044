//! The module's behaviour, on real servers. `REDIS_SERVER` picks the binary.

mod access;
mod arguments;
#[cfg(feature = "client-tests")]
mod clients;
mod cluster;
mod counting;
mod crash_model;
mod cuckoo;
mod damage;
mod docs;
mod dumps;
mod footprint;
mod guard;
mod harness;
mod keyspace;
mod limits;
mod merge;
mod packed;
mod persistence;
mod recorded_replies;
mod redisbloom_format;
mod replication;
mod robustness;
mod settings;
mod sizing;
mod window;
