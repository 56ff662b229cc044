//! Puts an upload in the old filter's place. Readers see the old one or the new one, and never neither.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use redis::{Cmd, Value};

use super::names::temporary_beside;
use super::upload::{Lost, Upload};
use super::{Key, Request, command, parsed, shards, shown};

/// A replica that is further behind would bring back the old filter in a failover, as it would any key.
const LONGEST_LAG: Duration = Duration::from_secs(10);

/// Replaces a key's lease with the filter's own expiry, if it has one.
fn keep(key: &[u8], expiry: Option<Instant>) -> Cmd {
    let Some(expiry) = expiry else { return command("PERSIST", key) };
    let left = expiry.saturating_duration_since(Instant::now());
    // With no time left, the key would go before it is renamed.
    command("PEXPIRE", (key, left.as_millis().max(1) as u64))
}

impl Upload<'_> {
    pub(super) async fn swap(&mut self, expiry: Option<Instant>) -> Result<()> {
        let is_sharded = self.parts.len() > 1;
        let receipt = temporary_beside(self.name);
        self.litter.extend([receipt.clone(), self.staged.clone()]);
        if let Some(old) = self.server.find(self.name).await?.filter(|old| old.has_shards()) {
            self.litter.extend(old.keys);
        }
        // The receipt and the shards are about to be without a TTL.
        self.is_litter_listed = true;
        self.server.list_as_litter(self.name, &self.litter).await?;
        if is_sharded {
            self.stage_shards(expiry).await?;
        }
        self.rename(&receipt, expiry).await?;

        let unconfirmed = || format!("cannot confirm that {} was replaced", shown(self.name));
        let patience = self.server.patience.timeout.min(LONGEST_LAG);
        self.server
            .await_replicas(&[self.name.into()], patience)
            .await
            .with_context(unconfirmed)?;
        let has_receipt = self.server.ask::<bool>(command("EXISTS", &receipt), &receipt).await;
        ensure!(has_receipt.with_context(unconfirmed)?, Lost);
        if is_sharded {
            // A failover just before the swap may have brought their leases back. Another load
            // may have freed them by now.
            self.keep_shards(expiry).await.context("the new shards are in use, but may expire")?;
        }
        Ok(())
    }

    async fn stage_shards(&mut self, expiry: Option<Instant>) -> Result<()> {
        let keys: Vec<Key> = self.parts.iter().map(|part| part.sealed.clone()).collect();
        // The list comes first: a replica that has it then has every shard that is found after it.
        let list = [shards::write_list(&self.staged, &keys, self.form), self.lease(&self.staged)];
        parsed::<()>(self.server.run(Request::new(&self.staged, list)).await?)?;
        ensure!(self.keep_shards(expiry).await?, Lost);
        // One server's replicas get all writes in order. In a cluster, one node could lose its
        // shards and another keep the swap.
        let patience = self.server.patience.timeout;
        ensure!(
            !self.server.is_cluster() || self.server.await_replicas(&keys, patience).await?,
            "a replica is too far behind to take the shards, so a failover would lose some"
        );
        ensure!(self.keep_shards(expiry).await?, Lost);
        Ok(())
    }

    /// Says whether they are all there.
    async fn keep_shards(&mut self, expiry: Option<Instant>) -> Result<bool> {
        let request = |key: &Key| Request::new(key, [command("EXISTS", key), keep(key, expiry)]);
        let requests: Vec<_> = self.parts.iter().map(|part| request(&part.sealed)).collect();
        for reply in self.server.run_all(&requests).await? {
            if let Some([Value::Int(0), ..]) = reply.as_sequence() {
                return Ok(false);
            }
            parsed::<()>(reply)?;
        }
        Ok(true)
    }

    /// The swap itself, in one transaction. It leaves a receipt, which a failover that undoes the
    /// swap removes too.
    async fn rename(&mut self, receipt: &[u8], expiry: Option<Instant>) -> Result<()> {
        let (name, staged, aside) = (self.name, &self.staged, &temporary_beside(self.name));
        let mut steps = vec![command("SET", (receipt, "")), keep(staged, expiry)];
        let preparations = steps.len();
        // A `RENAME` over a filter frees it on the spot, and an `UNLINK` first would lose it if the
        // upload were gone. So it is set aside, and comes back unless it was replaced. Its shards
        // are read in the same step, so that of two loads at once, each frees what it replaced.
        steps.extend(self.terms.may_replace.then(|| command("RENAME", (name, aside))));
        steps.push(command("RENAMENX", (staged, name)));
        let renaming = steps.len() - 1;
        if self.terms.may_replace {
            steps.push(command("RENAMENX", (aside, name)));
            steps.extend(["HGETALL", "UNLINK"].map(|verb| command(verb, aside)));
        }
        let reply = match self.server.send(&[Request::new(name, steps).once()]).await.remove(0) {
            Ok(reply) => reply,
            Err(error) if !error.is_in_doubt => return Err(error.into()),
            Err(error) => {
                let doubt = format!("{error}, so {} may be the old filter or the new", shown(name));
                // Storing it again does no harm, if it may replace itself.
                return Err(if self.terms.may_replace {
                    anyhow!(Lost).context(doubt)
                } else {
                    anyhow!(doubt)
                });
            }
        };
        let Value::Array(replies) = reply else { return parsed(reply) };
        match replies.get(renaming) {
            Some(Value::Int(1)) => {}
            Some(Value::Int(0)) => bail!("{} has just been created", shown(name)),
            _ => bail!(Lost),
        }
        let replaced = replies.get(renaming + 2).and_then(|fields| parsed(fields.clone()).ok());
        self.litter.extend(replaced.and_then(shards::read_list).into_iter().flatten());
        parsed(Value::Array(replies[..preparations].to_vec()))
            .context("the new filter is in place, but not as it was asked for")
    }
}
