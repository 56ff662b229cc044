//! A filter to a server, in chunks.
//!
//! ```text
//!                LOADCHUNK           RENAME          one transaction
//! each shard:  ------------> draft ---------> sealed ---------------> name, and a receipt
//!                                               |                      |
//!                                       proved to be whole     the replicas are awaited, and the
//!                                                              receipt is still there: done
//!
//! With shards, the sealed keys stay, and a hash that lists them is what is renamed.
//! Anything lost on the way: remove the litter, and begin again.
//! ```
//!
//! A failover, a restart or an eviction can lose any chunk that the server has accepted. So the
//! chunks go to a *draft* key, which is then *sealed*: renamed, and never written again. Whichever
//! node has the sealed key has the same filter in it, so one proof that it is whole holds everywhere.
//! A failover that undoes the swap removes the *receipt* too. The other keys, and the old shards, are
//! *litter*. Each has a *lease*, so that it goes even if the upload is killed.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::mem::take;
use std::time::Instant;

use crate::Filter;
use crate::forms::Form;
use crate::raw::Family;
use anyhow::{Context, Result, bail, ensure};
use redis::{Cmd, Value};
use xxhash_rust::xxh3::Xxh3;

use super::download::chunk;
use super::litter::LEASE;
use super::names::{hash_tag, temporary_beside};
use super::{
    Commands, Key, Level, MAX_SHARDS, Refused, Remote, Request, State, command, parsed, shards,
    shown,
};

const ATTEMPTS: u32 = 3;
/// The default of `proto-max-bulk-len`.
const USUAL_MAX_PAYLOAD: u64 = 512 << 20;

/// How a filter is stored.
#[derive(Clone, Copy)]
pub struct Terms {
    /// Whether it may take the place of a filter that exists.
    pub may_replace: bool,
    /// Whether a filter in RedisBloom's format goes to ironbloom even beside RedisBloom.
    pub as_ours: bool,
}

/// The server no longer has all that it accepted, so the upload must begin again.
#[derive(Debug)]
pub(super) struct Lost;

impl Display for Lost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the server evicted a part of the upload, or lost it in a failover or restart")
    }
}

/// The filter, or one of its shards.
pub(super) struct Part {
    draft: Key,
    pub sealed: Key,
    pub commands: Commands,
}

/// Stores a filter atomically.
pub struct Upload<'a> {
    pub(super) server: &'a mut Remote,
    pub(super) name: &'a [u8],
    pub(super) terms: Terms,
    /// Whether it replaces a filter that RedisBloom holds, and whose readers ask RedisBloom.
    must_stay_redisblooms: bool,
    /// The key that is renamed to `name`: the sealed filter, or the hash that names its shards.
    pub(super) staged: Key,
    pub(super) parts: Vec<Part>,
    pub(super) form: Form,
    /// The sealed keys of the parts that have not begun.
    vacant: std::vec::IntoIter<Key>,
    /// Only in the first are the leases TTLs. A `volatile-*` policy evicts a key with a TTL where an
    /// ordinary key would stay.
    attempt: u32,
    renewed: Instant,
    /// What to remove at the end, unless the filter has it as a shard.
    pub(super) litter: Vec<Key>,
    pub(super) is_litter_listed: bool,
}

impl Remote {
    /// Begins an upload. [Send](Upload::send) it every shard and [finish](Upload::finish) it, and
    /// again until that says that it is done.
    pub async fn upload<'a>(&'a mut self, name: &'a [u8], terms: Terms) -> Result<Upload<'a>> {
        let old = self.find(name).await?;
        ensure!(terms.may_replace || old.is_none(), "{} exists", shown(name));
        let is_redisblooms = old.is_some_and(|old| old.commands.level == Level::Foreign);
        self.sweep(name).await?;
        Ok(Upload {
            server: self,
            name,
            terms,
            must_stay_redisblooms: is_redisblooms && !terms.as_ours,
            staged: temporary_beside(name),
            parts: Vec::new(),
            form: Form::Lines,
            vacant: Default::default(),
            attempt: 1,
            renewed: Instant::now(),
            litter: Vec::new(),
            is_litter_listed: false,
        })
    }
}

impl Upload<'_> {
    /// Takes the filter's expiry, or the error that stopped its shards. Swaps it in and tidies up.
    /// False if the server has lost a part, so that all must be sent again.
    pub async fn finish(&mut self, sent: Result<Option<Instant>>) -> Result<bool> {
        let swapped = async { self.swap(sent?).await }.await;
        let (litter, is_listed) = (take(&mut self.litter), take(&mut self.is_litter_listed));
        let tidied = self.server.remove_litter(self.name, &litter, is_listed).await;
        match swapped {
            Ok(()) => {
                tidied.map(|()| true).context("the new filter is in place, but old keys remain")
            }
            Err(error) if error.is::<Lost>() && self.attempt < ATTEMPTS => {
                (self.parts, self.staged) = (Vec::new(), temporary_beside(self.name));
                self.attempt += 1;
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }

    /// Sends the next of `count` shards. Tells `on_progress` the bytes so far, and stops if that fails.
    pub async fn send(
        &mut self,
        filter: &Filter,
        count: usize,
        on_progress: impl FnMut(u64) -> Result<()>,
    ) -> Result<()> {
        let sent = self.send_part(filter, count, on_progress).await;
        sent.with_context(|| format!("cannot store {}", shown(self.name)))
    }

    async fn send_part(
        &mut self,
        filter: &Filter,
        count: usize,
        mut on_progress: impl FnMut(u64) -> Result<()>,
    ) -> Result<()> {
        if self.parts.is_empty() {
            self.vacant = self.sealed_keys(count)?.into_iter();
            self.form = filter.form();
        }
        let commands = self.server.module.for_loading(filter, self.terms.as_ours)?;
        ensure!(
            !self.must_stay_redisblooms || count == 1 && commands.level == Level::Foreign,
            "{} is RedisBloom's, whose BF.EXISTS would call every item of an ironbloom filter \
             absent. Use another name, or copy --to ironbloom once its readers call IBF.EXISTS",
            shown(self.name)
        );
        let sealed = self.vacant.next().context("there are more shards than were announced")?;
        let part = Part { draft: temporary_beside(&sealed), sealed, commands };
        self.adopt(&[part.draft.clone(), part.sealed.clone()]).await?;
        let (mut cursor, mut bytes, mut digest) = (0, 0, Xxh3::new());
        while let Some(chunk) = filter.scan(cursor)? {
            on_progress(bytes)?;
            let mut load = commands.of("LOADCHUNK", &part.draft);
            load.arg((chunk.cursor, &chunk.data));
            // The request may be repeated, and a header needs an empty key.
            let mut steps = Vec::from_iter((cursor == 0).then(|| command("UNLINK", &part.draft)));
            steps.extend([load, self.lease(&part.draft)]);
            let reply = self.server.run(Request::new(&part.draft, steps)).await?;
            if cursor != 0 {
                ensure!(!matches!(reply.as_sequence(), Some([_, Value::Int(0)])), Lost);
                digest.update(&chunk.data);
            }
            parsed::<()>(reply)?;
            (cursor, bytes) = (chunk.cursor, bytes + chunk.data.len() as u64);
            self.renew_if_due(&part.draft).await?;
        }
        self.seal(&part, bytes).await?;
        ensure!(self.is_whole(&part, (!filter.is_empty()).then(|| digest.digest())).await?, Lost);
        self.parts.push(part);
        Ok(())
    }

    fn sealed_keys(&self, count: usize) -> Result<Vec<Key>> {
        ensure!(count <= MAX_SHARDS as usize, "a server takes at most {MAX_SHARDS} shards");
        if count > 1 && hash_tag(self.name).is_some() && self.server.is_cluster() {
            bail!("the hash tag in {} would keep all of its shards on one node", shown(self.name));
        }
        Ok(if count > 1 { shards::new_keys(self.name, count) } else { vec![self.staged.clone()] })
    }

    /// Takes charge of keys, before they are created.
    async fn adopt(&mut self, keys: &[Key]) -> Result<()> {
        self.litter.extend_from_slice(keys);
        if self.attempt > 1 {
            self.is_litter_listed = true;
            self.server.list_as_litter(self.name, keys).await?;
        }
        Ok(())
    }

    /// Goes with each write, so that no key is ever without a lease. It answers 0 if the key is gone.
    pub(super) fn lease(&self, key: &[u8]) -> Cmd {
        if self.attempt == 1 {
            command("EXPIRE", (key, LEASE.as_secs()))
        } else {
            command("EXISTS", key)
        }
    }

    async fn renew_if_due(&mut self, draft: &[u8]) -> Result<()> {
        if self.renewed.elapsed() < LEASE / 4 {
            return Ok(());
        }
        self.renewed = Instant::now();
        if self.is_litter_listed {
            self.server.list_as_litter(self.name, &self.litter).await?;
        }
        let requests: Vec<_> = (self.parts.iter().map(|part| &part.sealed[..]).chain([draft]))
            .map(|key| Request::new(key, [self.lease(key)]))
            .collect();
        for reply in self.server.run_all(&requests).await? {
            ensure!(parsed::<bool>(reply)?, Lost);
        }
        Ok(())
    }

    async fn seal(&mut self, Part { draft, sealed, commands }: &Part, bytes: u64) -> Result<()> {
        if (commands.level, commands.family) != (Level::Foreign, Family::Cuckoo) {
            let reply =
                self.server.run(Request::new(draft, [command("RENAME", (draft, sealed))])).await?;
            // The draft is gone too if the request was repeated, so the proof decides.
            let is_gone = Refused::of(&reply).is_some_and(|it| it.0 == "ERR no such key");
            return if is_gone { Ok(()) } else { parsed(reply) };
        }
        // RedisBloom sends only the header of a `CF.LOADCHUNK` to its replicas and its AOF.
        let most = self.max_payload(draft).await?;
        ensure!(
            bytes < most,
            "RedisBloom replicates a cuckoo filter only by RESTORE, and this one is larger than the \
             server's proto-max-bulk-len of {most}; raise that"
        );
        let payload: Option<Vec<u8>> = self.server.ask(command("DUMP", draft), draft).await?;
        let restore = command("RESTORE", (sealed, 0, payload.context(Lost)?, "REPLACE"));
        let steps = [command("UNLINK", draft), restore, self.lease(sealed)];
        parsed(self.server.run(Request::new(sealed, steps)).await?)
    }

    async fn max_payload(&mut self, key: &[u8]) -> Result<u64> {
        let ask = Request::new(key, [command("CONFIG", ("GET", "proto-max-bulk-len"))]);
        // Hosted servers often have no `CONFIG`.
        let setting: HashMap<String, u64> = parsed(self.server.run(ask).await?).unwrap_or_default();
        Ok(setting.into_values().next().unwrap_or(USUAL_MAX_PAYLOAD))
    }

    /// `digest` is that of the chunks after the header, if the filter has any items.
    async fn is_whole(&mut self, part: &Part, digest: Option<u64>) -> Result<bool> {
        let Part { sealed, commands, .. } = part;
        if !matches!(self.server.states(&[(sealed, *commands)]).await?[..], [State::Whole(_)]) {
            return Ok(false);
        }
        // RedisBloom does not know which chunks it lacks, so they are read back.
        let Some(digest) = digest.filter(|_| commands.level == Level::Foreign) else {
            return Ok(true);
        };
        let (mut cursor, mut found) = (0, Xxh3::new());
        loop {
            let mut scan = commands.of("SCANDUMP", sealed);
            scan.arg(cursor);
            let reply = self.server.run(Request::new(sealed, [scan])).await?;
            let Some(next) = chunk(reply)? else { return Ok(found.digest() == digest) };
            if cursor != 0 {
                found.update(&next.data);
            }
            cursor = next.cursor;
        }
    }
}
