//! On a real three-node cluster, filters keep every item while their slot moves.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;

use redis::cluster::{ClusterClient, ClusterConnection};

use crate::harness::*;

impl Cluster {
    fn connect(&self) -> ClusterConnection {
        ClusterClient::new([("127.0.0.1", self.nodes[0].port)]).unwrap().get_connection().unwrap()
    }

    /// A node that takes a slot before it has heard of the last move claims it
    /// with too low an epoch, and then loses it to the old owner's gossip.
    fn wait_for_one_epoch(&self) {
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
    fn migrate_keys(&self, slot: i64, from: usize, to: usize) {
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

    fn migrate_slot(&self, slot: i64, from: usize, to: usize) {
        // The importing node's own settings must play no part.
        self.nodes[to].client().run("CONFIG SET bf.bf-expansion-factor 9 bf.cf-bucket-size 1");
        let mut source = self.nodes[from].client();
        source.run(&format!("CLUSTER MIGRATESLOTS SLOTSRANGE {slot} {slot} NODE {}", self.ids[to]));
        for node in &self.nodes {
            let mut client = node.client();
            let owns = |line: &str| {
                line.starts_with(&self.ids[to])
                    && line.split(' ').skip(8).any(|range| range == slot.to_string())
            };
            wait_until("the slot has moved", || {
                client.get::<String>("CLUSTER NODES").lines().any(owns)
            });
        }
    }
}

fn keeps_every_item(migrate: fn(&Cluster, i64, usize, usize)) {
    let cluster = Cluster::start();
    // This tag falls in a slot of node 0.
    let mut first = cluster.nodes[0].client();
    let (slot, key) =
        (first.int("CLUSTER KEYSLOT {b}"), |kind: Kind| format!("{{b}}{}", kind.name));
    KINDS.iter().for_each(|&kind| first.run(&kind.reserve(&key(kind), 100)));
    let (batches, done) = (AtomicU64::new(0), AtomicBool::new(false));
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let mut connection = cluster.connect();
            while !done.load(SeqCst) && batches.load(SeqCst) < 100_000 {
                let start = batches.load(SeqCst) * 10;
                for kind in KINDS {
                    command(&kind.insert(&key(kind)), items("item", start..start + 10))
                        .exec(&mut connection)
                        .unwrap();
                }
                batches.fetch_add(1, SeqCst);
            }
        });
        let let_it_write = || {
            let goal = batches.load(SeqCst) + 30;
            wait_until("more is written", || batches.load(SeqCst) >= goal || writer.is_finished());
        };
        for (from, to) in [(0, 1), (1, 2)] {
            cluster.wait_for_one_epoch();
            let_it_write();
            migrate(&cluster, slot, from, to);
        }
        let_it_write();
        done.store(true, SeqCst);
    });
    let (mut last, written) =
        (cluster.nodes[2].client(), items("item", 0..batches.into_inner() * 10));
    KINDS.iter().for_each(|&kind| kind.assert_holds(&mut last, &key(kind), &written));

    for line in ["BF.GUARD {b}bloom a elsewhere", "BF.MERGE {b}new elsewhere"] {
        last.refuses(line, "CROSSSLOT");
    }
    last.run("SET {b}row cached");
    assert_eq!(last.get::<[String; 2]>("BF.GUARD {b}bloom a {b}row"), ["hit", "cached"]);
}

#[test]
fn resharding_key_by_key_keeps_every_item() {
    keeps_every_item(Cluster::migrate_keys);
}

#[test]
fn migrating_whole_slots_keeps_every_item_on_valkey() {
    let server = Server::with("cluster-enabled yes");
    if !server.client().is_valkey() {
        return server.client().refuses("CLUSTER MIGRATESLOTS", "unknown subcommand");
    }
    keeps_every_item(Cluster::migrate_slot);
}
