//! Takes each request to the node that has its slot, through redirections, restarts and failovers.

mod post;
mod retry;
mod routes;

use std::fmt::{self, Display};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use redis::{Cmd, FromRedisValue, Value};

pub use post::{Address, Mailbox, Post};
pub use retry::Trouble;
pub use routes::Routes;

use super::names::slot_of;
use super::{Key, Module, command, parsed};

/// Commands for one slot. The reply to several is an array, or else the first error that kept one
/// from running.
pub struct Request {
    /// None if any node will do.
    slot: Option<u16>,
    /// The only node that will.
    node: Option<Address>,
    commands: Vec<Cmd>,
    is_transaction: bool,
    /// Whether it may be sent again when its reply was lost.
    pub is_repeatable: bool,
}

impl Request {
    /// A request that may be repeated, for the node that has `key`. Several commands are a
    /// transaction.
    pub fn new(key: &[u8], commands: impl Into<Vec<Cmd>>) -> Self {
        let (slot, commands) = (Some(slot_of(key)), commands.into());
        Self { slot, node: None, is_transaction: commands.len() > 1, commands, is_repeatable: true }
    }

    /// One for that very node, or for any.
    pub fn to(node: Option<&Address>, command: Cmd) -> Self {
        Self { slot: None, node: node.cloned(), ..Self::new(b"", [command]) }
    }

    /// For a request that would answer differently the second time, as an add does.
    pub(super) fn once(self) -> Self {
        Self { is_repeatable: false, ..self }
    }

    /// Its commands share a connection, but are no transaction.
    pub(super) fn pipelined(self) -> Self {
        Self { is_transaction: false, ..self }
    }
}

/// The link gave up on a request.
#[derive(Clone, Debug)]
pub struct Unanswered {
    pub(super) cause: String,
    /// Whether an unrepeatable request was sent, so that its fate is unknown.
    pub is_in_doubt: bool,
}

impl Display for Unanswered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Unanswered {}

/// A server or a cluster, for one operation at a time.
pub struct Remote {
    /// Which filters it has, once it has been [met](Self::meet).
    pub module: Module,
    /// Runs its operations.
    pub mailbox: Mailbox,
    /// How long the primary that a Sentinel named is used without asking again. An old primary takes
    /// writes for some seconds after it was replaced, so by default it is asked before every step.
    pub sentinel_interval: Duration,
    routes: Arc<Mutex<Routes>>,
    pub(super) patience: retry::Patience,
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Remote {
    /// `timeout` bounds the wait for each step's replies, with all of its retries.
    pub fn new(routes: Arc<Mutex<Routes>>, timeout: Duration) -> Self {
        let (module, mailbox, sentinel_interval) = Default::default();
        Self { module, mailbox, sentinel_interval, routes, patience: retry::Patience::new(timeout) }
    }

    /// The reply to one command, whose first argument is `key`.
    pub async fn ask<T: FromRedisValue>(&mut self, command: Cmd, key: &[u8]) -> Result<T> {
        parsed(self.run(Request::new(key, [command])).await?)
    }

    /// The reply may be an error.
    pub async fn run(&mut self, request: Request) -> Result<Value> {
        Ok(self.send(&[request]).await.remove(0)?)
    }

    /// The replies may be errors.
    pub async fn run_all(&mut self, requests: &[Request]) -> Result<Vec<Value>> {
        Ok(self.send(requests).await.into_iter().collect::<Result<_, _>>()?)
    }

    /// The replies to `name key`, for each of the keys.
    pub(super) async fn ask_each<T: FromRedisValue>(
        &mut self,
        name: &str,
        keys: &[Key],
    ) -> Result<Vec<T>> {
        let requests: Vec<_> = keys.iter().map(|k| Request::new(k, [command(name, k)])).collect();
        self.run_all(&requests).await?.into_iter().map(parsed).collect()
    }
}
