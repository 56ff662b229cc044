//! `ironbloom audit`: `survey` walks the keys of each `node`, `problems` judges each filter,
//! `findings` keeps count, and `print` reports.

mod findings;
mod node;
mod print;
mod problems;
mod survey;

use std::collections::BTreeMap;
use std::ffi::OsString;

use anyhow::Result;
use ironbloom::raw::Family;

use crate::protocol::Remote;
use crate::server::{Access, Server};
use crate::terminal::Output;

const EXAMPLES_FOR_PEOPLE: usize = 5;
/// A series for each of 100,000 keys would swamp Prometheus. The counts cover them all.
const EXAMPLES_FOR_PROGRAMS: usize = 100;

const EXAMPLES: &str = "\
Examples:
  ironbloom audit
  ironbloom audit --match 'shown:*' --json --all
  ironbloom audit --counters > metrics.tmp && mv metrics.tmp ironbloom.prom";

/// Find the filters that need attention, in every database of every primary
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Audit {
    /// Look only at the keys that match this pattern, as SCAN takes it
    #[arg(long = "match", value_name = "GLOB", default_value = "*")]
    pattern: OsString,
    /// List every key that has a problem, and not only the largest
    #[arg(long)]
    all: bool,
    /// Print one JSON object
    #[arg(long, group = "format")]
    json: bool,
    /// Print the module's counters and the findings in Prometheus's text format
    #[arg(long, group = "format")]
    prometheus: bool,
    /// Print only the counters, in that format, and scan no keys
    #[arg(long, group = "format", conflicts_with_all = ["pattern", "all"])]
    counters: bool,
}

impl Audit {
    pub fn run(self, access: &Access, output: &mut Output) -> Result<()> {
        let server = &mut access.connect()?;
        if self.counters {
            return print_counters(server, output);
        }
        let (print, examples): (fn(_, _), _) = match (self.json, self.prometheus) {
            (true, _) => (print::json, EXAMPLES_FOR_PROGRAMS),
            (_, true) => (print::prometheus, EXAMPLES_FOR_PROGRAMS),
            _ => (print::text, EXAMPLES_FOR_PEOPLE),
        };
        let examples = if self.all { usize::MAX } else { examples };
        let survey = survey::Survey::of(server, self.pattern.as_encoded_bytes(), examples)?;
        print(&survey, output);
        Ok(())
    }
}

fn print_counters(server: &mut Server, output: &mut Output) -> Result<()> {
    // With no counters, no alert would ever fire.
    server.remote.module.native(Family::Bloom)?;
    let mut nodes = BTreeMap::new();
    for node in &server.run(Remote::primaries)? {
        nodes.insert(node.to_string(), node::counters(server, node)?);
    }
    print::counters(&nodes, output);
    Ok(())
}
