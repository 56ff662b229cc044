//! Delivers the protocol's posts, over one connection to each node.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use redis::{Cmd, Value};
use rustls::ClientConfig;

use super::connection::Connection;
use super::url::Url;
use crate::interrupt;
use crate::protocol::{Address, Post, Refused, Trouble, command, parsed};

pub struct Nodes {
    pub url: Url,
    tls: Option<Arc<ClientConfig>>,
    greetings: Vec<Cmd>,
    connections: HashMap<Address, Connection>,
    connections_made: HashMap<Address, u32>,
}

impl Nodes {
    pub(super) fn new(url: Url, tls: Option<Arc<ClientConfig>>) -> Self {
        let (greetings, connections, connections_made) = Default::default();
        Self { url, tls, greetings, connections, connections_made }
    }

    /// How many there have been.
    pub fn connections_to(&self, node: &Address) -> u32 {
        self.connections_made.get(node).copied().unwrap_or(0)
    }

    /// Sends a command on every connection from now on, whatever its reply.
    pub fn greet_with(&mut self, command: Cmd) {
        self.greetings.push(command);
        self.connections.clear();
    }

    pub fn select(&mut self, database: i64) {
        if std::mem::replace(&mut self.url.database, database) != database {
            self.connections.clear();
        }
    }

    /// Sends everything before it waits for anything.
    pub(super) fn deliver(&mut self, posts: &mut [Post]) {
        let sent: Vec<_> = posts.iter_mut().map(|post| self.send(post)).collect();
        for (post, connection) in posts.iter_mut().zip(sent) {
            let answered = connection.and_then(|mut connection| {
                connection.read(post).map_err(|error| self.lost(post, &error))?;
                self.connections.insert(post.node.clone(), connection);
                Ok(())
            });
            post.trouble = answered.err();
        }
    }

    fn send(&mut self, post: &mut Post) -> Result<Connection, Trouble> {
        if !post.pause().is_zero() {
            interrupt::check().map_err(|error| hopeless(error.to_string()))?;
            std::thread::sleep(post.pause());
        }
        let kept = self.connections.remove(&post.node);
        let mut connection = kept.map_or_else(|| self.connect(post), Ok)?;
        // Any reply shows that the server has not closed the connection, and ends its idleness.
        let ping = (!post.is_repeatable).then(|| connection.ask(post, &redis::cmd("PING")));
        let written = ping.transpose().and_then(|_| connection.write(post));
        written.map(|()| connection).map_err(|error| self.lost(post, &error))
    }

    fn connect(&mut self, post: &Post) -> Result<Connection, Trouble> {
        let (node, url) = (&post.node, &self.url);
        let mut connection = Connection::open(post, self.tls.as_ref())
            .map_err(|error| self.trouble("cannot connect to", post, &error))?;
        let mut ask =
            |command: &Cmd| connection.ask(post, command).map_err(|e| self.lost(post, &e));
        let require = |reply: Value| Trouble::in_reply(node, &reply).map_or(Ok(reply), Err);
        if post.is_for_sentinel {
            // The login may be only the primary's. If one is needed, the next reply says so.
            url.sentinel_login.as_ref().or(url.login.as_ref()).map(&mut ask).transpose()?;
        } else if let Some(login) = &url.login {
            require(ask(login)?)?;
        }
        let greeting = ask(&command("HELLO", 2))?;
        let fields: HashMap<String, Value> = match Refused::of(&greeting) {
            Some(refusal) if post.is_for_sentinel && refusal.code() == "NOAUTH" => {
                return Err(hopeless(format!("give the password of {node} as ?sentinel_pass=")));
            }
            Some(refusal) if refusal.0.contains("unknown command") => HashMap::new(),
            _ => parsed(require(greeting)?).unwrap_or_default(),
        };
        let is =
            |field: &str, value: &str| fields.get(field) == Some(&Value::BulkString(value.into()));
        if is("mode", "sentinel") && !post.is_for_sentinel {
            let advice = format!("name its service, as in redis+sentinel://{node}/SERVICE");
            return Err(hopeless(format!("{node} is a Sentinel; {advice}")));
        } else if is("mode", "standalone") && post.is_for_sentinel {
            return Err(hopeless(format!("{node} is not a Sentinel")));
        } else if url.service.is_some() && is("role", "replica") {
            let cause = format!("the Sentinel names {node}, which is a replica");
            return Err(Trouble { cause, may_pass: true });
        }
        if url.database != 0 && !post.is_for_sentinel {
            require(ask(&command("SELECT", url.database))?)?;
        }
        self.greetings.iter().try_for_each(|greeting| ask(greeting).map(drop))?;
        *self.connections_made.entry(node.clone()).or_default() += 1;
        Ok(connection)
    }

    fn lost(&self, post: &Post, error: &io::Error) -> Trouble {
        self.trouble("lost the connection to", post, error)
    }

    fn trouble(&self, doing: &str, Post { node, .. }: &Post, error: &io::Error) -> Trouble {
        let cause = format!("{doing} {node}: {error}");
        match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => {
                Trouble { cause: format!("{node} does not answer"), may_pass: true }
            }
            // From TLS, or from a server of another kind.
            ErrorKind::InvalidData | ErrorKind::InvalidInput => hopeless(cause),
            // A URL at which nothing has ever answered is more likely wrong than restarting.
            _ => Trouble { cause, may_pass: !self.connections_made.is_empty() },
        }
    }
}

fn hopeless(cause: String) -> Trouble {
    Trouble { cause, may_pass: false }
}
