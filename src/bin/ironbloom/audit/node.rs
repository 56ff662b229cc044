//! What a node tells about itself, with no scan: its counters, databases and limits.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::problems::Limits;
use crate::protocol::{Address, command};
use crate::server::Server;

/// The module's `INFO` fields, without their prefix.
pub type Counters = BTreeMap<String, u64>;

/// The prefix of the module's `INFO` fields and settings.
fn module_name(server: &Server) -> &'static str {
    if server.remote.module.coexists { "ironbloom" } else { "bf" }
}

fn info(server: &mut Server, node: &Address, section: &str) -> Result<Vec<(String, String)>> {
    let text: String = server.ask_node(node, command("INFO", section))?;
    let fields = text.lines().filter_map(|line| line.split_once(':'));
    Ok(fields.map(|(name, value)| (name.into(), value.into())).collect())
}

/// The databases that hold keys.
pub fn databases(server: &mut Server, node: &Address) -> Result<Vec<i64>> {
    let fields = info(server, node, "keyspace")?;
    Ok(fields.iter().filter_map(|(name, _)| name.strip_prefix("db")?.parse().ok()).collect())
}

pub fn counters(server: &mut Server, node: &Address) -> Result<Counters> {
    let prefix = module_name(server);
    let counter = |(name, value): (String, String)| {
        Some((name.strip_prefix(prefix)?.strip_prefix('_')?.into(), value.parse().ok()?))
    };
    Ok(info(server, node, prefix)?.into_iter().filter_map(counter).collect())
}

pub fn limits(server: &mut Server, node: &Address) -> Result<Limits> {
    let prefix = module_name(server);
    let names = [
        &format!("{prefix}.bf-max-size"),
        &format!("{prefix}.cf-max-expansions"),
        "proto-max-bulk-len",
    ];
    let settings: HashMap<String, u64> =
        server.ask_node(node, command("CONFIG", ("GET", &names[..])))?;
    let [max_size, max_expansions, max_payload] = names.map(|name| settings.get(name).copied());
    let max_payload = max_payload.filter(|_| server.remote.is_cluster());
    Ok(Limits { max_size, max_expansions, max_payload })
}
