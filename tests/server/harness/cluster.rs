//! A real cluster of three primaries.

use super::{Launch, Server, wait_until};

pub struct Cluster {
    pub nodes: [Server; 3],
    pub ids: [String; 3],
}

impl Cluster {
    pub fn start() -> Self {
        Self::of(Launch::ironbloom)
    }

    pub fn of(launch: fn() -> Launch) -> Self {
        let nodes = [(); 3].map(|()| launch().config("cluster-enabled yes").start());
        let bus = nodes[0].client().get::<[String; 2]>("CONFIG GET cluster-port")[1].clone();
        for (index, (node, slots)) in
            nodes.iter().zip(["0 5460", "5461 10922", "10923 16383"]).enumerate()
        {
            node.client().run(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
            node.client().run(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
            node.client().run(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", nodes[0].port));
        }
        for node in &nodes {
            let mut client = node.client();
            wait_until("the cluster forms", || {
                client.get::<String>("CLUSTER INFO").contains("cluster_state:ok")
            });
        }
        Self { ids: nodes.each_ref().map(|node| node.client().get("CLUSTER MYID")), nodes }
    }

    /// A node that takes a slot before it has heard of the last move claims it
    /// with too low an epoch, and then loses it to the old owner's gossip.
    pub fn wait_for_one_epoch(&self) {
        let epoch = |node: &Server| {
            node.client().get::<redis::InfoDict>("CLUSTER INFO").get("cluster_current_epoch")
        };
        wait_until("the nodes agree on the epoch", || {
            let [first, second, third]: [u64; 3] =
                self.nodes.each_ref().map(|node| epoch(node).unwrap());
            first == second && second == third
        });
    }

    /// As `redis-cli --cluster reshard` does.
    pub fn migrate_keys(&self, slot: i64, from: usize, to: usize) {
        let (mut source, mut target) = (self.nodes[from].client(), self.nodes[to].client());
        target.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", self.ids[from]));
        source.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", self.ids[to]));
        while let Some(key) =
            source.get::<Vec<String>>(&format!("CLUSTER GETKEYSINSLOT {slot} 1")).pop()
        {
            source.run(&format!("MIGRATE 127.0.0.1 {} {key} 0 60000", self.nodes[to].port));
        }
        for node in [to, from, 3 - from - to] {
            self.nodes[node].client().run(&format!("CLUSTER SETSLOT {slot} NODE {}", self.ids[to]));
        }
    }

    /// Whether the server can move a whole slot by itself.
    pub fn moves_whole_slots(&self) -> bool {
        let mut client = self.nodes[0].client();
        !client.is_redis_before([8, 4]) && !client.is_valkey_8()
    }

    pub fn begin_moving_whole_slot(&self, slot: i64, from: usize, to: usize) {
        let mut source = self.nodes[from].client();
        if source.is_valkey() {
            source.run(&format!(
                "CLUSTER MIGRATESLOTS SLOTSRANGE {slot} {slot} NODE {}",
                self.ids[to]
            ));
        } else {
            self.nodes[to].client().run(&format!("CLUSTER MIGRATION IMPORT {slot} {slot}"));
        }
    }

    pub fn wait_for_owner(&self, slot: i64, owner: usize) {
        for node in &self.nodes {
            let mut client = node.client();
            let owns = |line: &str| {
                line.starts_with(&self.ids[owner])
                    && line.split(' ').skip(8).any(|range| range == slot.to_string())
            };
            wait_until("the slot has moved", || {
                client.get::<String>("CLUSTER NODES").lines().any(owns)
            });
        }
    }

    /// Moves the slot whole where the server can, and key by key elsewhere.
    pub fn move_slot(&self, slot: i64, from: usize, to: usize) {
        if self.moves_whole_slots() {
            self.begin_moving_whole_slot(slot, from, to);
            self.wait_for_owner(slot, to);
        } else {
            self.migrate_keys(slot, from, to);
        }
    }
}
