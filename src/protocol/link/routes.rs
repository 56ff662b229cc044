//! Which nodes there are: one server, the primary that Sentinels name, or a cluster's.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use redis::Value;

use super::{Address, Remote, Request, Trouble, locked};
use crate::protocol::names::slot_of;
use crate::protocol::{Key, Level, Module, command, has_code, parsed};

/// How long a primary that answers is used without asking, once no Sentinel does.
const SENTINELS_REST: Duration = Duration::from_secs(30);

/// What is known of a server or a cluster. All of its [`Remote`]s share it.
#[derive(Default)]
pub struct Routes {
    /// The first takes the requests whose slot has no known owner.
    nodes: Vec<Address>,
    owners: HashMap<u16, Address>,
    /// None until a node has said.
    is_cluster: Option<bool>,
    /// Only ours is kept, since any other may be migrated to ours with no sign.
    module: Option<Module>,
    /// The first is the next to be asked.
    sentinels: Vec<Address>,
    service: String,
    /// When the Sentinels were last asked, and whether they failed.
    consulted: Option<(Instant, bool)>,
}

impl Routes {
    /// Starts from at least one node, or from the Sentinels of a `service`.
    pub fn new(addresses: Vec<Address>, service: Option<String>) -> Self {
        match service {
            Some(service) => Self { sentinels: addresses, service, ..Self::default() },
            None => Self { nodes: addresses, ..Self::default() },
        }
    }

    pub(super) fn has_sentinels(&self) -> bool {
        !self.sentinels.is_empty()
    }

    /// Whether no other node could take over.
    pub(super) fn is_alone(&self) -> bool {
        self.nodes.len() == 1 && !self.has_sentinels()
    }

    pub(super) fn forget_module(&mut self) {
        self.module = None;
    }

    pub(super) fn owner(&self, slot: Option<u16>) -> Address {
        slot.and_then(|slot| self.owners.get(&slot)).unwrap_or(&self.nodes[0]).clone()
    }

    pub(super) fn assign(&mut self, slots: impl IntoIterator<Item = u16>, node: &Address) {
        self.owners.extend(slots.into_iter().map(|slot| (slot, node.clone())));
        if !self.nodes.contains(node) {
            self.nodes.push(node.clone());
        }
    }

    /// Sends a failed node's requests to another node, which will know who has taken over.
    pub(super) fn doubt(&mut self, node: &Address) {
        self.owners.retain(|_, owner| owner != node);
        self.nodes.sort_by_key(|known| known == node);
    }
}

/// Adjacent slots of a cluster, with their primary and then its replicas that have not failed.
type SlotRange = (RangeInclusive<u16>, Vec<Address>);

impl Remote {
    /// Finds out whether it is a cluster, and which module it runs, unless that is known.
    pub async fn meet(&mut self) -> Result<()> {
        let known = locked(&self.routes).module;
        if let Some(module) = known {
            self.module = module;
            return Ok(());
        }
        if locked(&self.routes).is_cluster.is_none() {
            // It needs no permission. Redis 6.0 insists on the version, and Redis 5 lacks it.
            let greeting = self.run(Request::to(None, command("HELLO", 2))).await?;
            let fields: HashMap<String, Value> = parsed(greeting).unwrap_or_default();
            let is_cluster = fields.get("mode") == Some(&Value::BulkString(b"cluster".into()));
            if is_cluster {
                // The other nodes are of use if this one fails, but not every user may list them.
                self.slot_ranges(None).await?;
            }
            locked(&self.routes).is_cluster = Some(is_cluster);
        }
        self.module = Module::behind(self).await?;
        let is_ours = self.module.level() == Some(Level::Current);
        locked(&self.routes).module = is_ours.then_some(self.module);
        Ok(())
    }

    /// Whether keys are spread over nodes by their slots.
    pub fn is_cluster(&self) -> bool {
        locked(&self.routes).is_cluster == Some(true)
    }

    /// The node of a cluster that is known to have the key.
    pub fn node_of(&self, key: &[u8]) -> Option<Address> {
        locked(&self.routes).owners.get(&slot_of(key)).cloned()
    }

    /// The nodes that hold keys.
    pub async fn primaries(&mut self) -> Result<BTreeSet<Address>> {
        if !self.is_cluster() {
            return Ok([locked(&self.routes).owner(None)].into());
        }
        let ranges = self.slot_ranges(None).await?.context("NOPERM for CLUSTER SLOTS")?;
        Ok(ranges.into_iter().map(|(_, nodes)| nodes[0].clone()).collect())
    }

    /// As seen by the node that has `key`, or by any node. None if the user may not ask.
    async fn slot_ranges(&mut self, key: Option<&Key>) -> Result<Option<Vec<SlotRange>>> {
        let slot = key.map(|key| slot_of(key));
        let reply = self.run(Request { slot, ..Request::to(None, command("CLUSTER", "SLOTS")) });
        let reply = reply.await?;
        if has_code(&reply, &["NOPERM"]) {
            return Ok(None);
        }
        let mut routes = locked(&self.routes);
        let source = routes.owner(slot);
        let address = |node: &Value| {
            let [host, port, ..] = node.as_sequence()? else { return None };
            let host: Option<String> = parsed(host.clone()).ok()?;
            Some(source.neighbour(&host.unwrap_or_default(), parsed(port.clone()).ok()?))
        };
        let range = |parts: Vec<Value>| {
            let [Value::Int(first), Value::Int(last), nodes @ ..] = &parts[..] else { return None };
            let slots = *first as u16..=*last as u16;
            let nodes: Vec<_> = nodes.iter().map(address).collect::<Option<_>>()?;
            routes.assign(slots.clone(), nodes.first()?);
            nodes.iter().for_each(|node| routes.assign(None, node));
            Some((slots, nodes))
        };
        let ranges: Option<_> = parsed::<Vec<Vec<Value>>>(reply)?.into_iter().map(range).collect();
        ranges.context("the cluster lists slots that have no node").map(Some)
    }

    /// For each primary of these keys that has replicas, one of its keys and their number. A user
    /// who may not ask finds none.
    pub(crate) async fn replica_counts(&mut self, keys: &[Key]) -> Result<Vec<(Key, usize)>> {
        let mut counts = Vec::new();
        if self.is_cluster() {
            let mut primaries = HashMap::new();
            for (slots, nodes) in self.slot_ranges(None).await?.unwrap_or_default() {
                let key = keys.iter().find(|key| slots.contains(&slot_of(key)));
                primaries.extend(key.map(|key| (nodes[0].clone(), key)));
            }
            for key in primaries.into_values() {
                // The node's own view counts. A primary that has not heard of its failover still
                // takes writes, while the others list its successor, with no replica to wait for.
                let ranges = self.slot_ranges(Some(key)).await?.unwrap_or_default();
                let own = ranges.iter().find(|(slots, _)| slots.contains(&slot_of(key)));
                counts.extend(own.map(|(_, nodes)| (key.clone(), nodes.len() - 1)));
            }
        } else {
            let role = self.run(Request::to(None, redis::cmd("ROLE"))).await?;
            let attached = role.as_sequence().and_then(|role| role.get(2)?.as_sequence());
            let attached = attached.map_or(0, <[_]>::len);
            counts.push((keys[0].clone(), attached.max(self.watched_replicas().await)));
        }
        counts.retain(|(_, count)| *count > 0);
        Ok(counts)
    }

    /// How many replicas a Sentinel knows to be up. The primary no longer counts one that is taking
    /// over, and the Sentinel lists the new primary among them until the failover has ended.
    async fn watched_replicas(&mut self) -> usize {
        if !matches!(locked(&self.routes).consulted, Some((_, false))) {
            return 0;
        }
        let Ok((sentinel, reply)) = self.ask_sentinels("REPLICAS").await else { return 0 };
        let address = |fields: HashMap<String, String>| {
            let is_up = !fields.get("flags")?.contains("s_down");
            let port = fields.get("port")?.parse().ok().filter(|_| is_up)?;
            Some(sentinel.neighbour(fields.get("ip")?, port))
        };
        let primary = locked(&self.routes).owner(None);
        let replicas = parsed::<Vec<_>>(reply).unwrap_or_default().into_iter().filter_map(address);
        replicas.filter(|replica| *replica != primary).count()
    }

    /// Fails only if no primary is known.
    pub(super) async fn consult_sentinels(&mut self, is_retry: bool) -> Result<(), Trouble> {
        {
            let mut routes = locked(&self.routes);
            let is_recent = routes.consulted.is_some_and(|(time, have_failed)| {
                time.elapsed() < if have_failed { SENTINELS_REST } else { self.sentinel_interval }
            });
            if !routes.has_sentinels() || is_recent && !is_retry && !routes.nodes.is_empty() {
                return Ok(());
            }
            routes.consulted = Some((Instant::now(), false));
        }
        let answer = self.ask_sentinels("GET-MASTER-ADDR-BY-NAME").await;
        let mut routes = locked(&self.routes);
        let primary = answer.and_then(|(sentinel, reply)| {
            let (host, port): (String, u16) = parsed(reply).map_err(|_| Trouble {
                cause: format!("the Sentinel {sentinel} knows no service named {}", routes.service),
                may_pass: false,
            })?;
            Ok(sentinel.neighbour(&host, port))
        });
        routes.consulted = Some((Instant::now(), primary.is_err()));
        match primary {
            Ok(primary) => routes.nodes = vec![primary],
            Err(trouble) if routes.nodes.is_empty() => return Err(trouble),
            Err(_) => {}
        }
        Ok(())
    }

    /// The first Sentinel that knows the service, or else the last, and its reply.
    async fn ask_sentinels(&mut self, verb: &str) -> Result<(Address, Value), Trouble> {
        // A connection that was kept may have been closed, so the first gets a second turn.
        let mut turns = locked(&self.routes).sentinels.len() + 1;
        loop {
            let (sentinel, question) = {
                let routes = locked(&self.routes);
                (routes.sentinels[0].clone(), command("SENTINEL", (verb, &routes.service)))
            };
            // A silent one must leave time for the others, and for the primary.
            let mut post = self.patience.post(sentinel.clone(), 3);
            post.is_for_sentinel = true;
            post.push(&question);
            let mut post = self.exchange(vec![post]).await.remove(0);
            let reply = post.replies.pop().unwrap_or(Value::Nil);
            let trouble = post.trouble.or_else(|| Trouble::in_reply(&sentinel, &reply));
            turns -= 1;
            if turns == 0 || trouble.is_none() && reply != Value::Nil {
                return trouble.map_or(Ok((sentinel, reply)), Err);
            }
            locked(&self.routes).sentinels.sort_by_key(|known| *known == sentinel);
        }
    }
}
