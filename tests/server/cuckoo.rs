//! The native cuckoo filter's room, size and repeats.

use crate::harness::*;

fn info(client: &mut Client, field: &str) -> i64 {
    client.field("CF.INFO k", field)
}

#[test]
fn the_reserved_capacity_fits_without_growing() {
    let server = Server::start();
    let mut client = server.client();
    for capacity in [4, 5, 33, 1000, 30_000] {
        for tuning in [
            "",
            "EXPANSION 0",
            "BUCKETSIZE 1",
            "BUCKETSIZE 2 MAXITERATIONS 20",
            "MAXITERATIONS 1",
            "BUCKETSIZE 255",
            "ERROR 1e-12",
        ] {
            client.run("DEL k");
            client.run(&format!("CF.RESERVE k {capacity} {tuning}"));
            let all = items("item", 0..capacity);
            assert!(
                client.with::<Vec<i64>>("CF.INSERT k ITEMS", &all).iter().all(|&reply| reply == 1)
            );
            assert_eq!(info(&mut client, "Number of filters"), 1, "{capacity} {tuning}");
            CUCKOO.assert_holds(&mut client, "k", &all);
        }
    }
}

#[test]
fn a_million_items_stay_at_one_percent_reserved_or_grown() {
    let server = Server::start();
    let mut client = server.client();
    client.run("CF.RESERVE reserved 1000000");
    let (present, absent) = (items("in", 0..1_000_000), items("out", 0..300_000));
    for key in ["reserved", "grown"] {
        CUCKOO.add(&mut client, key, &present);
        CUCKOO.assert_holds(&mut client, key, &present);
        assert!(CUCKOO.count_present(&mut client, key, &absent) <= 3000, "{key}");
    }
    assert!(client.int("MEMORY USAGE reserved") * 8 <= 12_500_000);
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
fn a_count_passes_what_the_sparse_form_can_hold() {
    let server = Server::start();
    let mut client = server.client();
    CUCKOO.add(&mut client, "k", vec!["hot"; 70_000]);
    assert_eq!(client.int("CF.COUNT k hot"), 70_000);
}

#[test]
fn a_failed_insert_changes_nothing() {
    let server = Server::start();
    let mut client = server.client();
    for kind in [CUCKOO, REDIS_CUCKOO] {
        client.run(&kind.reserve_with(kind.name, 256, "EXPANSION 0"));
        let (mut taken, mut refused) = (Vec::new(), 0);
        for item in items("item", 0..400) {
            let before = client.digest(kind.name);
            if client.attempt::<i64>(&format!("CF.ADD {}", kind.name), &item).is_ok() {
                taken.push(item);
            } else {
                refused += 1;
                assert_eq!(client.digest(kind.name), before);
            }
        }
        assert!(refused > 100);
        kind.assert_holds(&mut client, kind.name, &taken);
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
