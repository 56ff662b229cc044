//! `ironbloom load`.

use anyhow::{Context, Result, ensure};
use indicatif::HumanBytes;
use ironbloom::forms::Form;
use ironbloom::raw::{Family, Kind, Spec, Unlimited};
use ironbloom::{Filter, ListBuilder, Sharded};

use crate::input::{Items, List, Role, Summary};
use crate::protocol::{MAX_SHARDS, Terms};
use crate::server::Access;
use crate::sizing;
use crate::store::{Place, Store};
use crate::terminal::{Output, counted};

/// Enough for their memory accesses to overlap, and few enough to stay in the cache.
const ITEMS_AN_ADD: usize = 4096;

const EXAMPLES: &str = "\
Examples:
  ironbloom load blocked hosts.txt adblock.txt.gz --as domains
  ironbloom load blocked hosts.txt --as domains --subdomains --except allowed.txt
  ironbloom load nets drop.txt --as ips
  ironbloom load cloud ranges.json --as ips --field prefixes.ip_prefix
  ironbloom load popular top-1m.csv --as domains --column 2
  ironbloom load file:pwned.ibf hashes.txt --as hex
  ironbloom load known ids.zst --as lines --error 0.01 --shards 64";

/// Build the smallest filter for a list, and swap it in
///
/// The old filter stays if a file has no items, is cut short, or has many lines that cannot be read.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("form", |form| form.required(true)))]
pub struct Load {
    /// A key, or file:PATH
    #[arg(value_parser = Place::parser())]
    filter: Place,
    #[command(flatten)]
    input: List,
    /// The false-positive rate
    #[arg(long, value_name = "P", default_value = sizing::DEFAULT_ERROR, value_parser = sizing::error_rate)]
    error: f64,
    /// With --as lines or keys, build a Bloom filter with room for this many items, if most are to come
    #[arg(long, value_name = "N", value_parser = sizing::capacity())]
    capacity: Option<u64>,
    /// Spread the filter over this many keys, and so over the nodes of a cluster
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = 1..=i64::from(MAX_SHARDS))]
    shards: i64,
    /// Load even if over 5% of a file cannot be read, or the filter loses over half of its items
    #[arg(long)]
    force: bool,
}

impl Load {
    pub fn run(self, access: &Access, output: &mut Output) -> Result<()> {
        self.input.check()?;
        ensure!(
            self.bloom_capacity().is_none() || !self.input.has_exceptions(),
            "a Bloom filter has no exceptions: give --except or --capacity, not both"
        );
        let mut store = self.filter.open(access)?;
        if let Store::Key(server, _) = &store {
            // Before the list is read, which may take long.
            server.remote.module.native(Family::Bloom)?;
        }
        let old_items =
            if self.force { store.exists().map(|_| 0)? } else { store.items_at_stake()? };

        let (shards, summary) = match self.bloom_capacity() {
            Some(capacity) => self.build_bloom(capacity)?,
            None => self.build_list()?,
        };
        let items: u64 = shards.iter().map(Filter::len).sum();
        let report = summary.to_string();
        ensure!(items > 0, "the input has no items\n{report}");
        ensure!(
            items * 2 >= old_items,
            "the list has {}, under half of the {old_items} in {}; give --force if that is right\n{report}",
            counted(items, "item"),
            self.filter,
        );

        let terms = Terms { may_replace: true, as_ours: true };
        let stats = store.write(shards.into(), terms)?;
        output.line(report);
        output.line(format!(
            "loaded {} into {}: {}{}, error rate {:e}",
            counted(items, "distinct item"),
            self.filter,
            HumanBytes(stats.bytes),
            if self.shards > 1 { format!(" in {} shards", self.shards) } else { String::new() },
            stats.target_error.unwrap_or(self.error),
        ));
        Ok(())
    }

    /// Only a Bloom filter can be made larger than its list. A list takes later adds without that.
    fn bloom_capacity(&self) -> Option<u64> {
        self.capacity.filter(|_| matches!(self.input.form(), Form::Lines | Form::Keys))
    }

    fn build_list(&self) -> Result<(Vec<Filter>, Summary)> {
        let mut list = ListBuilder::sharded(self.input.form(), self.error, self.shards as usize)?;
        let summary = self.input.read(self.force, |role, entry| match role {
            Role::Entry => Ok(list.add_entry(entry)?),
            Role::Exception => Ok(list.except_entry(entry)?),
            Role::Reinstated => Ok(list.reinstate_entry(entry)?),
        })?;
        Ok((list.build_shards().context("cannot build the filter")?, summary))
    }

    fn build_bloom(&self, capacity: u64) -> Result<(Vec<Filter>, Summary)> {
        let (mut filter, mut items) = (self.empty_filter(capacity)?, Items::default());
        let mut flush = |items: &mut Items| {
            filter.insert_each(&items.iter().collect::<Vec<_>>())?;
            items.truncate(0);
            Ok(())
        };
        let summary = self.input.read(self.force, |_, entry| {
            items.push(entry);
            if items.len() == ITEMS_AN_ADD { flush(&mut items) } else { Ok(()) }
        })?;
        flush(&mut items)?;
        Ok((filter.into_shards(), summary))
    }

    fn empty_filter(&self, capacity: u64) -> Result<Sharded> {
        let mut each = capacity.div_ceil(self.shards as u64);
        if self.shards > 1 {
            // Four standard deviations, so that hardly any shard has to grow.
            each += 4 * each.isqrt();
        }
        let spec = Spec { form: self.input.form(), ..Spec::new(Kind::Bloom, self.error, each) };
        let shards = (0..self.shards).map(|_| Filter::new(spec, &Unlimited));
        shards.collect::<Result<_, _>>().map(Sharded::new).context("cannot build the filter")
    }
}
