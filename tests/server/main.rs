//! The module's behaviour, on real servers. `REDIS_SERVER` picks the binary.

mod access;
mod arguments;
#[cfg(feature = "client-tests")]
mod check;
mod clients;
mod cluster;
mod coexist;
mod counting;
mod crash_model;
mod cuckoo;
mod damage;
mod docs;
mod dumps;
mod footprint;
mod full_memory;
mod guard;
#[cfg(feature = "client-tests")]
mod guard_recipe;
mod harness;
mod keyspace;
mod limits;
mod lists;
mod loading;
mod merge;
mod packed;
mod persistence;
mod recorded_replies;
mod redisbloom_format;
mod redisbloom_peers;
mod refills;
mod replication;
mod reserving;
mod robustness;
mod settings;
mod sizing;
mod trust;
mod upgrade;
mod window;
