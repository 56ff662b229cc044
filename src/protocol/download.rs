//! A filter from a server, a chunk at a time.

use std::collections::HashMap;

use crate::Filter;
use crate::raw::{Buckets, Chunk, Family, Format, Kind, LOOSEST_ERROR, Spec, Unlimited};
use anyhow::{Context, Result, bail};
use redis::Value;

use super::{Commands, Level, Remote, Request, has_code, parsed, shown};

/// A filter that has no live scan may be written only now and then, so it is worth several tries.
const ATTEMPTS: u32 = 5;

pub struct Download {
    /// It has every item that the original held when the download began.
    pub filter: Filter,
    /// The items that RedisBloom took meanwhile, which the copy may lack.
    pub late_items: u64,
}

struct Scan<'a> {
    server: &'a mut Remote,
    key: &'a [u8],
    commands: Commands,
    is_live: bool,
}

impl Remote {
    /// Tells `on_progress` the bytes so far and in all, and stops if that fails.
    pub async fn download(
        &mut self,
        key: &[u8],
        commands: Commands,
        mut on_progress: impl FnMut(u64, u64) -> Result<()>,
    ) -> Result<Download> {
        let mut scan =
            Scan { server: self, key, commands, is_live: commands.level == Level::Current };
        for _ in 0..ATTEMPTS {
            let attempt = scan.attempt(&mut on_progress).await;
            if let Some(copy) = attempt.with_context(|| format!("cannot read {}", shown(key)))? {
                return Ok(copy);
            }
        }
        if scan.is_live {
            bail!(
                "{} was moved to another node, replaced or cleared during each of {ATTEMPTS} \
                 scans. Try again once that is over",
                shown(key)
            );
        }
        bail!(
            "{} changed during each of {ATTEMPTS} scans, and {} has no live scan. Pause its \
             writers, or COPY it to another key on the server and copy that",
            shown(key),
            if commands.level == Level::Foreign { "RedisBloom" } else { "its kind" }
        )
    }
}

impl Scan<'_> {
    /// None if the filter changed in a way that spoils the copy.
    async fn attempt(
        &mut self,
        on_progress: &mut impl FnMut(u64, u64) -> Result<()>,
    ) -> Result<Option<Download>> {
        let mut reply = self.reply(0).await?;
        // The server knows which kinds it can scan live.
        if self.is_live && has_code(&reply, &["NOLIVE"]) {
            self.is_live = false;
            reply = self.reply(0).await?;
        }
        let Some(header) = chunk(reply)? else { return self.empty_cuckoo_filter().await };
        let mut filter =
            Filter::from_header(self.commands.family, header.cursor, &header.data, &Unlimited)?;
        let is_stamped = self.is_live || filter.spec().kind.format() == Format::Native;
        let (mut cursor, mut bytes, mut first) = (header.cursor, 0, None);
        while filter.check_complete().is_err() {
            on_progress(bytes, filter.bytes())?;
            let reply = self.reply(cursor).await?;
            if has_code(&reply, &["RESCAN"]) {
                return Ok(None);
            }
            let Some(next) = chunk(reply)? else { return Ok(None) };
            filter.load_chunk(next.cursor, &next.data)?;
            bytes += next.data.len() as u64;
            cursor = next.cursor;
            first = first.or((!is_stamped).then_some(next));
        }
        if let Some(first) = first
            && !self.still_has(header.cursor, &first).await?
        {
            return Ok(None);
        }
        let late_items =
            if is_stamped { Some(0) } else { self.late_items(&header, &filter).await? };
        Ok(late_items.map(|late_items| Download { filter, late_items }))
    }

    /// RedisBloom sends not even a header for a cuckoo filter with no items.
    async fn empty_cuckoo_filter(&mut self) -> Result<Option<Download>> {
        let info: HashMap<String, u64> =
            self.server.ask(self.commands.of("INFO", self.key), self.key).await?;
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
        Ok(Some(Download { filter: Filter::new(spec, &Unlimited)?, late_items: 0 }))
    }

    /// Whether every bit of a chunk is still set. A header cannot tell a filter from another of its
    /// size that was renamed over it, and the halves of two would lose the items of both.
    async fn still_has(&mut self, cursor: u64, earlier: &Chunk) -> Result<bool> {
        let Some(now) = chunk(self.reply(cursor).await?)? else { return Ok(false) };
        let is_kept = |(earlier, now): (&u8, &u8)| earlier & now == *earlier;
        Ok(now.cursor == earlier.cursor && earlier.data.iter().zip(&now.data).all(is_kept))
    }

    /// Counts the items that were added during the scan, or gives `None` if the copy is unusable. A
    /// cursor of RedisBloom's format cannot reveal a change, but the header's counts do. Adds only
    /// set a Bloom filter's bits, but in a cuckoo filter they can move items to a part that was
    /// already scanned.
    async fn late_items(&mut self, header: &Chunk, copy: &Filter) -> Result<Option<u64>> {
        let Some(again) = chunk(self.reply(0).await?)? else { return Ok(None) };
        if again == *header || self.commands.family == Family::Cuckoo {
            return Ok((again == *header).then_some(0));
        }
        // Its pages are never touched, so this takes no memory.
        let later = Filter::from_header(Family::Bloom, again.cursor, &again.data, &Unlimited)?;
        let has_only_grown = later.spec() == copy.spec() && later.len() > copy.len();
        Ok(has_only_grown.then(|| later.len() - copy.len()))
    }

    async fn reply(&mut self, cursor: u64) -> Result<Value> {
        let mut scan = self.commands.of("SCANDUMP", self.key);
        scan.arg(cursor).arg(self.is_live.then_some("LIVE"));
        self.server.run(Request::new(self.key, [scan])).await
    }
}

pub fn chunk(reply: Value) -> Result<Option<Chunk>> {
    let (cursor, data): (u64, Option<Vec<u8>>) = parsed(reply)?;
    Ok(data.filter(|_| cursor != 0).map(|data| Chunk { cursor, data }))
}
