//! `ironbloom info`.

use anyhow::Result;
use serde_json::{Value, json};

use crate::protocol::Stats;
use crate::server::Access;
use crate::store::Place;
use crate::terminal::Output;

const EXAMPLES: &str = "\
Examples:
  ironbloom info blocked
  ironbloom info file:blocked.ibf --json";

/// Describe one filter
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Info {
    /// A key, or file:PATH
    #[arg(value_parser = Place::parser())]
    filter: Place,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Info {
    pub fn run(self, access: &Access, output: &mut Output) -> Result<()> {
        let shards = self.filter.open(access)?.stats()?;
        let stats = Stats::combined(&shards);
        let fields = [
            ("name", json!(self.filter.to_string())),
            ("kind", json!(stats.kind)),
            ("format", json!(stats.format)),
            ("form", json!(stats.form.name())),
            ("version", json!(stats.version)),
            ("shards", json!(shards.len())),
            ("items", json!(stats.items)),
            ("capacity", json!(stats.capacity)),
            ("overflow_items", json!(stats.overflow_items)),
            ("reserved_capacity", json!(stats.reserved_capacity)),
            ("expansion", json!(stats.expansion)),
            ("layers", json!(stats.layers)),
            ("bytes", json!(stats.bytes)),
            ("target_error", json!(stats.target_error)),
            ("current_error", json!(stats.current_error)),
            ("reserved", json!(stats.trusted)),
            ("window", json!(stats.window)),
            ("untrusted_because", json!(stats.untrusted_because)),
            ("trust_expires_in", json!(stats.trust_expires_in)),
        ];
        if self.json {
            output.line(Value::from_iter(fields).to_string());
            return Ok(());
        }
        for (label, value) in fields {
            // Programs know the field by the name that `BF.STATS` has for it.
            let label = if label == "reserved" { "trusted" } else { label };
            match value {
                Value::Null => {}
                Value::String(text) => output.line(format!("{label:18} {text}")),
                Value::Number(rate) if rate.is_f64() => {
                    output.line(format!("{label:18} {:.2e}", rate.as_f64().unwrap_or_default()));
                }
                other => output.line(format!("{label:18} {other}")),
            }
        }
        Ok(())
    }
}
