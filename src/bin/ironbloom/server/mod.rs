//! A server or a cluster, reached through any one of its nodes.
//!
//! A request goes to the node that last had its slot, and follows the cluster's redirections. One
//! whose connection broke is never sent again: a repeated add would call its new items old.

mod asking;
mod download;
mod module;
mod node;
mod shards;
mod slots;
mod stored;
mod upload;

use std::collections::HashMap;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use redis::{Cmd, ConnectionAddr, ConnectionInfo, FromRedisValue, IntoConnectionInfo, Value};

pub use module::{Commands, Level, Module};
pub use node::{Node, command};
pub use shards::{MAX_SHARDS, filter_of_shard};
pub use stored::{Found, State, Stored};
pub use upload::Upload;

use node::{parsed, refusal};

pub type Key = Vec<u8>;

/// A slot that is on the move refuses some requests; this waits half a minute for it.
const ATTEMPTS: u32 = 300;
const PAUSE: Duration = Duration::from_millis(100);

/// Commands for the slot of one key. Several are one transaction, whose reply is an array.
pub struct Request {
    slot: u16,
    commands: Vec<Cmd>,
}

impl Request {
    pub fn new(key: &[u8], commands: impl Into<Vec<Cmd>>) -> Self {
        Self { slot: slots::slot_of(key), commands: commands.into() }
    }
}

pub struct Server {
    settings: ConnectionInfo,
    /// The first is the one that the URL names.
    nodes: Vec<Node>,
    owners: HashMap<u16, usize>,
    pub module: Module,
}

impl Server {
    pub fn connect(url: &str) -> Result<Self> {
        let settings = url.into_connection_info().map_err(|_| {
            anyhow!(
                "the URL is not of the form redis[s]://[user:password@]host[:port][/db] or \
                 unix:///path. Write a password's punctuation as %XX"
            )
        })?;
        let resp2 = settings.redis_settings().clone().set_protocol(redis::ProtocolVersion::RESP2);
        let settings = settings.set_redis_settings(resp2);
        let mut node = Node::connect(settings.clone())?;
        let module = Module::on(&mut node)?;
        Ok(Self { settings, nodes: vec![node], owners: HashMap::new(), module })
    }

    /// The reply to one command, whose first argument is `key`.
    pub fn ask<T: FromRedisValue>(&mut self, command: Cmd, key: &[u8]) -> Result<T> {
        parsed(self.run(Request::new(key, [command]))?)
    }

    pub fn run(&mut self, request: Request) -> Result<Value> {
        Ok(self.run_all(&[request])?.remove(0))
    }

    /// Sends everything before it waits for anything. The replies may be errors.
    pub fn run_all(&mut self, requests: &[Request]) -> Result<Vec<Value>> {
        let owner = |request: &Request| self.owners.get(&request.slot).copied().unwrap_or(0);
        let owners: Vec<_> = requests.iter().map(owner).collect();
        for (request, &owner) in requests.iter().zip(&owners) {
            self.nodes[owner].queue(&request.commands);
        }
        self.nodes.iter_mut().try_for_each(Node::flush)?;
        let replies =
            requests.iter().zip(&owners).map(|(r, &o)| self.nodes[o].receive(&r.commands));
        let replies = replies.collect::<Result<Vec<_>>>()?;
        requests.iter().zip(replies).map(|(request, reply)| self.follow(request, reply)).collect()
    }

    fn follow(&mut self, request: &Request, mut reply: Value) -> Result<Value> {
        for _ in 0..ATTEMPTS {
            let Value::ServerError(error) = &reply else { return Ok(reply) };
            let address = error.details().and_then(|details| details.split(' ').nth(1));
            let node = match (error.code(), address) {
                ("MOVED", Some(address)) => {
                    let node = self.node_at(address)?;
                    self.owners.insert(request.slot, node);
                    node
                }
                ("ASK", Some(address)) => {
                    let node = self.node_at(address)?;
                    self.nodes[node].ask::<()>(redis::cmd("ASKING"))?;
                    node
                }
                ("TRYAGAIN", _) => {
                    thread::sleep(PAUSE);
                    self.owners.get(&request.slot).copied().unwrap_or(0)
                }
                _ => return Ok(reply),
            };
            reply = self.nodes[node].run(&request.commands)?;
        }
        bail!("the cluster is still moving slot {}; try again when it has finished", request.slot)
    }

    /// The node at `host:port`. With no host, it is that of the URL.
    fn node_at(&mut self, address: &str) -> Result<usize> {
        let parts =
            address.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
        let (new_host, new_port) =
            parts.ok_or_else(|| anyhow!("{address} is not a node's address"))?;
        let mut address = match self.settings.addr() {
            ConnectionAddr::Unix(_) => ConnectionAddr::Tcp("127.0.0.1".into(), 0),
            network => network.clone(),
        };
        if let ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } =
            &mut address
        {
            *port = new_port;
            if !new_host.is_empty() {
                *host = new_host.to_owned();
            }
        }
        if let Some(known) = self.nodes.iter().position(|node| node.address == address.to_string())
        {
            return Ok(known);
        }
        self.nodes.push(Node::connect(self.settings.clone().set_addr(address))?);
        Ok(self.nodes.len() - 1)
    }

    pub fn node(&mut self, index: usize) -> &mut Node {
        &mut self.nodes[index]
    }

    pub fn is_cluster(&mut self) -> Result<bool> {
        let greeting: HashMap<String, Value> = self.nodes[0].ask(redis::cmd("HELLO"))?;
        Ok(greeting.get("mode") == Some(&Value::BulkString(b"cluster".into())))
    }

    /// The nodes that hold keys, for [`node`](Self::node).
    pub fn primaries(&mut self) -> Result<Vec<usize>> {
        if !self.is_cluster()? {
            return Ok(vec![0]);
        }
        let ranges: Vec<Vec<Value>> = self.nodes[0].ask(command("CLUSTER", "SLOTS"))?;
        let mut primaries = Vec::new();
        for range in ranges {
            let [first, last, Value::Array(primary), ..] = &range[..] else { continue };
            let (host, port): (Option<String>, u16) =
                parsed(Value::Array(primary.iter().take(2).cloned().collect()))?;
            let node = self.node_at(&format!("{}:{port}", host.unwrap_or_default()))?;
            let slots = parsed::<u16>(first.clone())?..=parsed(last.clone())?;
            self.owners.extend(slots.map(|slot| (slot, node)));
            primaries.push(node);
        }
        primaries.sort_unstable();
        primaries.dedup();
        Ok(primaries)
    }

    /// Changes the database on every node.
    pub fn select(&mut self, database: i64) -> Result<()> {
        let settings = self.settings.redis_settings().clone();
        if settings.db() != database {
            self.settings = self.settings.clone().set_redis_settings(settings.set_db(database));
            for node in &mut self.nodes {
                node.ask::<()>(command("SELECT", database))?;
            }
        }
        Ok(())
    }
}
