//! The native cuckoo filter's repeats and compaction, as clients see them.

use crate::harness::*;

fn info(client: &mut Client, field: &str) -> i64 {
    client.field("CF.INFO k", field)
}

#[test]
fn five_thousand_copies_cost_little_and_take_as_many_deletes() {
    let server = Server::start();
    let mut client = server.client();
    // Sparse, dense, and full.
    for others in [0, 5000, 10_000] {
        client.run("DEL k");
        client.run("CF.RESERVE k 10000 ERROR 0.00001");
        let others = items("other", 1..others.max(2));
        CUCKOO.add(&mut client, "k", &others);
        let before: i64 = client.info("bf_bytes");
        CUCKOO.add(&mut client, "k", vec!["hot"; 5000]);
        assert!(client.info::<i64>("bf_bytes") - before < 1000);
        assert_eq!(client.int("CF.COUNT k hot"), 5000);
        assert_eq!(
            client.with::<Vec<i64>>("CF.MDEL k", vec!["hot"; 5001]).iter().sum::<i64>(),
            5000
        );
        assert_eq!(
            [client.int("CF.EXISTS k hot"), info(&mut client, "Number of items deleted")],
            [0, 5000]
        );
        CUCKOO.assert_holds(&mut client, "k", &others);
    }
}

#[test]
fn freed_room_is_reused_and_compaction_gives_memory_back() {
    let server = Server::start();
    let mut client = server.client();
    CUCKOO.add(&mut client, "k", items("item", 0..30_000));
    let grown = info(&mut client, "Size");
    for start in (0..150_000).step_by(10_000) {
        client.with::<()>("CF.MDEL k", items("item", start..start + 10_000));
        CUCKOO.add(&mut client, "k", items("item", start + 30_000..start + 40_000));
    }
    assert_eq!(info(&mut client, "Number of filters"), 5);
    client.with::<()>("CF.MDEL k", items("item", 150_000..178_000));
    client.run("CF.COMPACT k");
    assert!(info(&mut client, "Size") < grown / 8);
    CUCKOO.assert_holds(&mut client, "k", &items("item", 178_000..180_000));
}
