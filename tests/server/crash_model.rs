//! Random writes among crashes, rewrites, syncs and failovers lose no acknowledged item.

use crate::harness::*;

const CONFIG: &str = "appendonly yes\nappendfsync always\nrepl-diskless-sync yes\nrepl-diskless-load swapdb\nbf.cf-max-expansions 1000";

struct Pair {
    primary: Server,
    replica: Server,
}

impl Pair {
    fn link(&self) {
        let mut replica = self.replica.client();
        replica.follow(&self.primary);
        // A replica has no AOF to crash onto until it has rewritten the synced data.
        replica.rewrite_aof();
    }

    fn assert_identical(&self) {
        let (mut primary, mut replica) = (self.primary.client(), self.replica.client());
        primary.await_replica(&mut replica);
        assert_eq!(primary.digest_of_all(), replica.digest_of_all());
    }

    fn disturb(&mut self, random: &mut fastrand::Rng) {
        let mut primary = self.primary.client();
        match random.u8(..5) {
            0 => {
                let before = primary.digest_of_all();
                assert_eq!(self.primary.restart().digest_of_all(), before);
                self.link();
            }
            1 => {
                self.replica.restart();
                self.link();
            }
            2 => {
                primary.run(&format!("CONFIG SET aof-use-rdb-preamble {}", if random.bool() { "yes" } else { "no" }));
                primary.rewrite_aof();
            }
            3 => {
                primary.await_replica(&mut self.replica.client());
                self.primary.kill();
                self.replica.client().run("REPLICAOF NO ONE");
                std::mem::swap(&mut self.primary, &mut self.replica);
                self.replica.restart();
                self.link();
            }
            _ => primary.run(&format!("CONFIG SET bf.bf-expansion-factor {0} bf.cf-expansion-factor {0} bf.bf-initial-size {1}", random.u8(1..4), random.u8(1..))),
        }
    }
}

#[test]
fn acknowledged_items_survive_and_the_digests_agree() {
    let mut random = fastrand::Rng::with_seed(6);
    let mut pair = Pair { primary: Server::with(CONFIG), replica: Server::with(CONFIG) };
    pair.link();
    let mut model = Sample::create_all(&mut pair.primary.client());
    model.extend([BLOOM, CUCKOO].map(|kind| Sample {
        kind,
        key: format!("{}:implicit", kind.name),
        items: vec![],
    }));
    for round in 0..30 {
        let mut client = pair.primary.client();
        for step in 0..25 {
            let Sample { kind, key, items: live } = random.choice(&mut model).unwrap();
            match (random.u8(..20), kind.delete(key)) {
                (0, _) if key.ends_with("implicit") => {
                    client.run(&format!("DEL {key}"));
                    live.clear();
                }
                (1, _) if !live.is_empty() => {
                    client.run(&format!("{}.CLEAR {key}", kind.family));
                    live.clear();
                }
                (2, _) if kind.family == "CF" && !live.is_empty() => {
                    client.run(&format!("CF.COMPACT {key}"))
                }
                (3..8, Some(delete)) if !live.is_empty() => {
                    client.with(&delete, live.split_off(random.usize(..live.len())))
                }
                _ => {
                    let batch = items(&format!("{round}:{step}"), 0..random.u64(1..200));
                    kind.add(&mut client, key, &batch);
                    live.extend(batch);
                }
            }
        }
        pair.disturb(&mut random);
        pair.assert_identical();
        let mut client = pair.primary.client();
        model
            .iter()
            .filter(|sample| !sample.items.is_empty())
            .for_each(|sample| sample.assert_whole(&mut client));
    }
}
