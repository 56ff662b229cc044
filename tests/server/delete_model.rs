//! Filters that delete, against an exact multiset: no live item is ever absent.

use std::collections::BTreeMap;

use crate::harness::*;

/// Loose rates and few distinct items make collisions and repeats common.
fn run_model(kind: Kind, reserve: &str, seed: u64) {
    let server = Server::with("bf.cf-max-expansions 5000");
    let mut client = server.client();
    let mut random = fastrand::Rng::with_seed(seed);
    let mut model = BTreeMap::<String, i64>::new();
    let (mut deleted, mut deepest) = (0, 0);
    client.run(reserve);
    for step in 0..600 {
        // The filter swells and drains by turns.
        let adds = if step / 100 % 2 == 0 { 75 } else { 15 };
        match random.u8(..100) {
            roll if roll < adds => {
                let hot = if kind.is_native() { 5 } else { 500 };
                let batch: Vec<_> = (0..random.usize(1..60))
                    .map(|_| {
                        if random.u8(..8) == 0 { random.u32(..hot) } else { random.u32(..4000) }
                            .to_string()
                    })
                    .collect();
                kind.add(&mut client, "k", &batch);
                batch.into_iter().for_each(|item| *model.entry(item).or_default() += 1);
            }
            ..92 if !model.is_empty() => {
                let batch = random.choose_multiple(model.keys().cloned(), 60);
                let replies: Vec<i64> = client.with(&kind.delete("k").unwrap(), &batch);
                for (item, reply) in batch.into_iter().zip(replies) {
                    assert!(
                        reply == 1 || (reply == -1 && kind.family == "BF"),
                        "{reserve}: {item} gave {reply}"
                    );
                    if reply == 1 {
                        deleted += 1;
                        *model.get_mut(&item).unwrap() -= 1;
                    }
                }
                model.retain(|_, copies| *copies > 0);
            }
            ..97 if kind.family == "CF" => client.run("CF.COMPACT k"),
            _ => client.run("DEBUG RELOAD"),
        }
        let stats = format!("{}.STATS k", kind.family);
        assert_eq!(client.field::<i64>(&stats, "items"), model.values().sum::<i64>(), "{reserve}");
        deepest = deepest.max(client.field(&stats, "layers"));
        if let Some((item, &copies)) = random.choice(&model) {
            kind.assert_holds(&mut client, "k", &model.keys().cloned().collect::<Vec<_>>());
            let least = if kind.family == "BF" { copies.min(15) } else { copies };
            assert!(client.int(&format!("{}.COUNT k {item}", kind.family)) >= least, "{reserve}");
        }
    }
    assert!(deleted > 2000 && deepest > 2, "{reserve}: {deleted} deletes, {deepest} layers");
}

#[test]
fn counting_filters_never_lose_a_live_item() {
    run_model(COUNTING, "BF.RESERVE k 0.25 50 COUNTING", 1);
    run_model(COUNTING, "BF.RESERVE k 0.05 200 COUNTING EXPANSION 1", 2);
}

#[test]
fn cuckoo_filters_never_lose_a_live_item() {
    run_model(CUCKOO, "CF.RESERVE k 4 ERROR 0.25", 3);
    run_model(CUCKOO, "CF.RESERVE k 100 ERROR 0.25 EXPANSION 1 BUCKETSIZE 2 MAXITERATIONS 1", 4);
    run_model(CUCKOO, "CF.RESERVE k 30 ERROR 0.2 EXPANSION 3 BUCKETSIZE 1 MAXITERATIONS 2", 5);
    run_model(CUCKOO, "CF.RESERVE k 50 ERROR 0.25 BUCKETSIZE 20", 6);
}

#[test]
fn cuckoo_filters_in_redisblooms_format_never_lose_a_live_item() {
    run_model(REDIS_CUCKOO, "CF.RESERVE k 256 FORMAT REDISBLOOM", 7);
    run_model(REDIS_CUCKOO, "CF.RESERVE k 64 FORMAT REDISBLOOM BUCKETSIZE 4 EXPANSION 2", 8);
}
