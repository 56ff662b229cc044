//! The counting Bloom filter's counts and deletes, as clients see them.

use crate::harness::*;

#[test]
fn every_add_counts_and_every_delete_takes_one() {
    let server = Server::start();
    let mut client = server.client();
    for (key, others) in [("sparse", 1), ("dense", 500)] {
        client.run(&format!("BF.RESERVE {key} 0.0001 1000 COUNTING"));
        COUNTING.add(&mut client, key, items("other", 0..others));
        assert_eq!(client.get::<[i64; 3]>(&format!("BF.MADD {key} a a a")), [1, 0, 0]);
        assert_eq!(
            [client.int(&format!("BF.COUNT {key} a")), client.int(&format!("BF.CARD {key}"))],
            [3, others as i64 + 3]
        );
        assert_eq!(client.get::<[i64; 5]>(&format!("BF.DEL {key} a b a a a")), [1, 0, 1, 1, 0]);
        assert_eq!(client.int(&format!("BF.EXISTS {key} a")), 0);
    }
    assert_eq!((client.get("BF.DEL missing a"), client.int("BF.COUNT missing a")), ([0], 0));
}

#[test]
fn counts_go_past_fifteen() {
    let server = Server::start();
    let mut client = server.client();
    client.run("BF.RESERVE k 0.01 1000 COUNTING");
    COUNTING.add(&mut client, "k", vec!["hot"; 20]);
    assert_eq!(
        (client.int("BF.COUNT k hot"), client.get("BF.DEL k hot"), client.int("BF.EXISTS k hot")),
        (20, [1], 1)
    );
}

#[test]
fn other_bloom_filters_point_to_counting() {
    let server = Server::start();
    let mut client = server.client();
    for kind in [BLOOM, WINDOW, TEXTBOOK, REDIS_BLOOM] {
        client.run(&kind.reserve(kind.name, 100));
        client.refuses(&format!("BF.DEL {} a", kind.name), "COUNTING");
        client.refuses(&format!("BF.COUNT {} a", kind.name), "COUNTING");
    }
}
