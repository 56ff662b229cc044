//! One connection.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use redis::io::tcp::TcpSettings;
use redis::io::tcp::socket2::TcpKeepalive;
use redis::{Cmd, Connection, ConnectionInfo, FromRedisValue, ToRedisArgs, Value};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Probes find a machine that has gone. A timeout on reads would too, but then Ctrl-Z or any other
/// signal breaks off the read, and the client library drops that reply.
const PROBE_INTERVAL: Duration = Duration::from_secs(10);

pub fn command(name: &str, arguments: impl ToRedisArgs) -> Cmd {
    let mut command = redis::cmd(name);
    command.arg(arguments);
    command
}

/// The server's words, if the reply is an error.
pub fn refusal(reply: &Value) -> Option<String> {
    let Value::ServerError(error) = reply else { return None };
    Some(format!("{} {}", error.code(), error.details().unwrap_or_default()).trim_end().to_owned())
}

/// Fails if the reply, or a part of it, is an error.
pub fn parsed<T: FromRedisValue>(reply: Value) -> Result<T> {
    let parts = reply.as_sequence().unwrap_or_default();
    match refusal(&reply).or_else(|| parts.iter().find_map(refusal)) {
        Some(words) => Err(anyhow!("the server says: {words}")),
        None => T::from_redis_value(reply).context("the server's reply is not the usual one"),
    }
}

pub struct Node {
    /// With no user or password.
    pub address: String,
    connection: Connection,
    queued: Vec<u8>,
}

impl Node {
    pub(super) fn connect(settings: ConnectionInfo) -> Result<Self> {
        let address = settings.addr().to_string();
        let probes = TcpKeepalive::new().with_time(PROBE_INTERVAL).with_interval(PROBE_INTERVAL);
        let tcp = TcpSettings::default().set_nodelay(true).set_keepalive(probes);
        let connection = redis::Client::open(settings.set_tcp_settings(tcp))
            .and_then(|client| client.get_connection_with_timeout(CONNECT_TIMEOUT))
            .map_err(|error| anyhow!("cannot connect to {address}: {error}"))?;
        Ok(Self { address, connection, queued: Vec::new() })
    }

    pub fn ask<T: FromRedisValue>(&mut self, command: Cmd) -> Result<T> {
        parsed(self.run(&[command])?)
    }

    /// Several commands are a transaction.
    pub fn run(&mut self, commands: &[Cmd]) -> Result<Value> {
        self.queue(commands);
        self.flush()?;
        self.receive(commands)
    }

    pub(super) fn queue(&mut self, commands: &[Cmd]) {
        let frame = |word| (commands.len() > 1).then(|| redis::cmd(word));
        for command in frame("MULTI").iter().chain(commands).chain(&frame("EXEC")) {
            command.write_packed_command(&mut self.queued);
        }
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        if self.queued.is_empty() {
            return Ok(());
        }
        let queued = std::mem::take(&mut self.queued);
        self.connection.send_packed_command(&queued).map_err(|error| self.lost(&error))
    }

    /// A transaction that was not run gives the error that stopped it.
    pub(super) fn receive(&mut self, commands: &[Cmd]) -> Result<Value> {
        let mut stop = None;
        if commands.len() > 1 {
            for _ in 0..=commands.len() {
                let reply = self.next_reply()?;
                stop = stop.or(matches!(reply, Value::ServerError(_)).then_some(reply));
            }
        }
        self.next_reply().map(|reply| stop.unwrap_or(reply))
    }

    fn next_reply(&mut self) -> Result<Value> {
        self.connection.recv_response().map_err(|error| self.lost(&error))
    }

    fn lost(&self, error: &redis::RedisError) -> anyhow::Error {
        anyhow!("lost the connection to {}: {error}", self.address)
    }
}
