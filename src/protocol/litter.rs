//! The keys that an upload must not leave behind, even if it is killed.
//!
//! Each has a lease. Usually that is its TTL. A key that cannot have one is listed instead, with
//! the end of its lease, in a sorted set beside the filter, where the next upload finds it.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::names::beside;
use super::{Key, Remote, Request, command, filter_of_shard, parsed};

pub const LEASE: Duration = Duration::from_secs(600);

fn list_beside(name: &[u8]) -> Key {
    beside(name, ":uploads")
}

fn unix_time(from_now: Duration) -> u64 {
    (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + from_now).as_secs()
}

impl Remote {
    pub(super) async fn list_as_litter(&mut self, name: &[u8], keys: &[Key]) -> Result<()> {
        let (list, end) = (list_beside(name), unix_time(LEASE));
        let entries: Vec<_> = keys.iter().map(|key| (end, key)).collect();
        self.ask(command("ZADD", (&list, entries)), &list).await
    }

    /// Removes the listed keys whose lease has ended.
    pub(super) async fn sweep(&mut self, name: &[u8]) -> Result<()> {
        let list = list_beside(name);
        let overdue = command("ZRANGEBYSCORE", (&list, 0, unix_time(Duration::ZERO)));
        let mut keys: Vec<Key> =
            parsed(self.run(Request::new(&list, [overdue])).await?).unwrap_or_default();
        keys.retain(|key| key.starts_with(name) && key != name);
        self.remove_litter(name, &keys, true).await
    }

    /// Removes the keys, except for the shards of the filter that is now at `name`.
    pub(super) async fn remove_litter(
        &mut self,
        name: &[u8],
        keys: &[Key],
        are_listed: bool,
    ) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let (mut shards, others): (Vec<_>, Vec<_>) =
            keys.iter().cloned().partition(|key| filter_of_shard(key).is_some());
        // First, so that a swap that is still on its way cannot put these shards to use.
        self.ask_each::<()>("UNLINK", &others).await?;
        if !shards.is_empty() {
            let in_use: HashSet<_> = self.shards_of(name).await?.into_iter().flatten().collect();
            shards.retain(|key| !in_use.contains(key));
            self.ask_each::<()>("UNLINK", &shards).await?;
        }
        if are_listed {
            let list = list_beside(name);
            self.ask::<()>(command("ZREM", (&list, keys)), &list).await?;
        }
        Ok(())
    }
}
