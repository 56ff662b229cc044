//! Waiting until the replicas have what was written.

use std::time::{Duration, Instant};

use anyhow::Result;
use redis::Value;

use super::names::temporary_beside;
use super::{Key, Remote, Request, command, has_code, parsed};

/// Short, since the set of replicas may change meanwhile.
const WAIT_MILLISECONDS: u32 = 200;

/// `WAIT` covers only the writes of its own connection, which may be a new one. So it follows a
/// write of its own, and a replica that has that has all the earlier ones. The `EXISTS` takes it to
/// the node that has the key.
fn wait(key: &Key, replicas: usize) -> Request {
    let marker = temporary_beside(key);
    let steps = [
        command("SET", (&marker, "", "EX", 60)),
        command("UNLINK", &marker),
        command("EXISTS", (key, &marker)),
        command("WAIT", (replicas, WAIT_MILLISECONDS)),
    ];
    Request::new(key, steps).pipelined()
}

impl Remote {
    /// False if a replica still lacks a write to these keys after `patience`.
    pub(super) async fn await_replicas(
        &mut self,
        keys: &[Key],
        patience: Duration,
    ) -> Result<bool> {
        let start = Instant::now();
        loop {
            let counts = self.replica_counts(keys).await?;
            let requests: Vec<_> = counts.iter().map(|(key, count)| wait(key, *count)).collect();
            let mut are_replicated = true;
            for (reply, (_, count)) in self.run_all(&requests).await?.into_iter().zip(counts) {
                // A node that becomes a replica ends the wait with `UNBLOCKED`.
                are_replicated &= has_code(&reply, &["NOPERM"])
                    || !has_code(&reply, &["UNBLOCKED"])
                        && parsed::<(Value, Value, Value, usize)>(reply)?.3 >= count;
            }
            if are_replicated || start.elapsed() >= patience {
                return Ok(are_replicated);
            }
        }
    }
}
