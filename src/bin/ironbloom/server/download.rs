//! A filter from a server, a chunk at a time.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use ironbloom::Filter;
use ironbloom::filter::{Buckets, Chunk, Family, Format, Kind, LOOSEST_ERROR, Spec, Unlimited};
use redis::Value;

use super::{Commands, Level, Request, Server, parsed, refusal};
use crate::interrupt;
use crate::terminal::{self, shown};

/// A filter that cannot be scanned live may be written only now and then.
const ATTEMPTS: u32 = 5;

struct Scan<'a> {
    server: &'a mut Server,
    key: &'a [u8],
    commands: Commands,
    is_live: bool,
}

impl Server {
    /// A copy with every item that the filter held when this began.
    pub fn download(&mut self, key: &[u8], commands: Commands) -> Result<Filter> {
        let mut scan =
            Scan { server: self, key, commands, is_live: commands.level == Level::Current };
        for _ in 0..ATTEMPTS {
            if let Some(filter) =
                scan.attempt().with_context(|| format!("cannot read {}", shown(key)))?
            {
                return Ok(filter);
            }
        }
        let cause = match commands.level {
            Level::First => "ironbloom 0.1 has no live scan",
            _ => "its kind has no live scan",
        };
        bail!(
            "{} changed during each of {ATTEMPTS} scans, and {cause}. Pause its writers, or \
             COPY it to another key on the server and copy that",
            shown(key)
        )
    }
}

impl Scan<'_> {
    /// None if the filter changed in a way that spoils the copy.
    fn attempt(&mut self) -> Result<Option<Filter>> {
        let mut reply = self.reply(0)?;
        // The server knows which kinds it can scan live, and any other error will come again.
        if self.is_live && refusal(&reply).is_some() {
            self.is_live = false;
            reply = self.reply(0)?;
        }
        let Some(header) = chunk(reply)? else { return self.empty_cuckoo_filter() };
        let mut filter =
            Filter::from_header(self.commands.family, header.cursor, &header.data, &Unlimited)?;
        let progress = terminal::progress("downloading", Some(filter.bytes()));
        let mut cursor = header.cursor;
        while filter.check_complete().is_err() {
            interrupt::check()?;
            let reply = self.reply(cursor)?;
            if refusal(&reply).is_some_and(|words| words.contains("restart")) {
                return Ok(None);
            }
            let Some(next) = chunk(reply)? else { return Ok(None) };
            filter.load_chunk(next.cursor, &next.data)?;
            progress.inc(next.data.len() as u64);
            cursor = next.cursor;
        }
        let is_stamped = self.is_live || filter.spec().kind.format() == Format::Native;
        let is_sound = is_stamped || self.is_unspoilt(&header, &filter)?;
        Ok(is_sound.then_some(filter))
    }

    /// RedisBloom sends not even a header for a cuckoo filter with no items.
    fn empty_cuckoo_filter(&mut self) -> Result<Option<Filter>> {
        let info: HashMap<String, u64> =
            self.server.ask(self.commands.of("INFO", self.key), self.key)?;
        let field = |name| info.get(name).copied().context("the server sent no header");
        if field("Number of items inserted")? > 0 {
            return Ok(None);
        }
        let (size, max_iterations) =
            (field("Bucket size")?.try_into()?, field("Max iterations")?.try_into()?);
        let kind = Kind::RedisCuckoo(Buckets { size, max_iterations });
        let capacity = field("Number of buckets")?.saturating_mul(size.into());
        let expansion = field("Expansion rate")?.try_into()?;
        // The format has no rate of its own; it follows from the buckets.
        let spec = Spec { expansion, ..Spec::new(kind, LOOSEST_ERROR, capacity) };
        Ok(Some(Filter::new(spec, &Unlimited)?))
    }

    /// A cursor of RedisBloom's format cannot tell of a change, but its header counts them. Adds only set a Bloom
    /// filter's bits, whereas they move a cuckoo filter's items past the scan.
    fn is_unspoilt(&mut self, header: &Chunk, copy: &Filter) -> Result<bool> {
        let Some(again) = chunk(self.reply(0)?)? else { return Ok(false) };
        if again == *header || self.commands.family == Family::Cuckoo {
            return Ok(again == *header);
        }
        // Its pages are never touched, so this takes no memory.
        let later = Filter::from_header(Family::Bloom, again.cursor, &again.data, &Unlimited)?;
        let has_only_grown = later.spec() == copy.spec() && later.len() > copy.len();
        if has_only_grown {
            terminal::warn(format_args!(
                "{} took {} during the scan, which the copy may lack",
                shown(self.key),
                terminal::counted(later.len() - copy.len(), "item")
            ));
        }
        Ok(has_only_grown)
    }

    fn reply(&mut self, cursor: u64) -> Result<Value> {
        let mut scan = self.commands.of("SCANDUMP", self.key);
        scan.arg(cursor).arg(self.is_live.then_some("LIVE"));
        self.server.run(Request::new(self.key, [scan]))
    }
}

fn chunk(reply: Value) -> Result<Option<Chunk>> {
    let (cursor, data): (u64, Option<Vec<u8>>) = parsed(reply)?;
    Ok(data.filter(|_| cursor != 0).map(|data| Chunk { cursor, data }))
}
