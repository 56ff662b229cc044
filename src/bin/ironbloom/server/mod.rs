//! Connections to a server, a cluster or the primary that a Sentinel names.
//!
//! The `redis` crate parses the URLs and the replies, but its connections cannot serve here. Its
//! cluster client sends a command again when a connection breaks, an add too. Its Sentinel client
//! has no timeouts, and needs `ROLE`, which few users have. A signal during a read with a timeout
//! makes it drop the reply, and it refuses an ordinary self-signed certificate.

mod connection;
mod nodes;
mod tls;
mod url;

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use redis::{Cmd, FromRedisValue};

use crate::protocol::{Address, Remote, Request, Routes, parsed};
use nodes::Nodes;
use url::Url;

/// How to reach a server.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Server", about = None, long_about = None)]
pub struct Access {
    /// The server, or any node of a cluster: redis://user:password@host:port/db, rediss:// for TLS,
    /// or redis+sentinel://host:port/service
    #[arg(
        long,
        global = true,
        env = "REDIS_URL",
        hide_env_values = true,
        default_value = "redis://127.0.0.1:6379"
    )]
    pub url: String,
    /// How long to wait for a server that is silent or says to try later
    #[arg(long, global = true, value_name = "DURATION", default_value = "60s", value_parser = duration)]
    pub timeout: Duration,
    #[command(flatten)]
    pub tls: tls::Options,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let duration = seconds.or_else(|| humantime::parse_duration(text).ok());
    duration.filter(|time| !time.is_zero()).ok_or("give a time over 0, as in 30s or 5m")
}

impl Access {
    pub fn connect(&self) -> Result<Server> {
        let url = Url::parse(&self.url)?;
        let tls = url.has_tls.then(|| self.tls.config(&url.addresses[0].host)).transpose()?;
        let routes = Arc::new(Mutex::new(Routes::new(url.addresses.clone(), url.service.clone())));
        let nodes = Nodes::new(url, tls);
        let mut server = Server { remote: Remote::new(routes, self.timeout), nodes };
        server.run(Remote::meet).map(|()| server)
    }
}

pub struct Server {
    pub remote: Remote,
    pub nodes: Nodes,
}

impl Server {
    /// Runs one of the protocol's operations to its end.
    pub fn run<'a, F: Future>(&'a mut self, begin: impl FnOnce(&'a mut Remote) -> F) -> F::Output {
        let (mailbox, mut posts) = (self.remote.mailbox.clone(), Vec::new());
        let mut operation = pin!(begin(&mut self.remote));
        loop {
            posts = match mailbox.resume(operation.as_mut(), posts) {
                Ok(outcome) => return outcome,
                Err(posts) => posts,
            };
            self.nodes.deliver(&mut posts);
        }
    }

    /// The reply to one command, whose first argument is `key`.
    pub fn ask<T: FromRedisValue>(&mut self, command: Cmd, key: &[u8]) -> Result<T> {
        self.run(|remote| remote.ask(command, key))
    }

    /// The reply of that very node.
    pub fn ask_node<T: FromRedisValue>(&mut self, node: &Address, command: Cmd) -> Result<T> {
        parsed(self.run(|remote| remote.run(Request::to(Some(node), command)))?)
    }
}
