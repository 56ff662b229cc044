//! Files that release 0.2 wrote open for ever. Never edit or regenerate them.

use std::fs;
use std::path::Path;

use ironbloom::Sharded;
use serde_json::Value;

/// Each holds `item-0` up to its `added`, and a server gave its false positives below `item-4000`.
#[test]
fn a_file_of_each_kind_answers_as_the_server_did_that_it_came_from() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-2/files");
    let records = fs::read_to_string(folder.join("expected.jsonl")).unwrap();
    assert_eq!(records.lines().count(), 12);
    for record in records.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let name = record["file"].as_str().unwrap();
        let filter = Sharded::read_file(folder.join(name)).unwrap();
        let wrong = record["false_positives"].as_array().unwrap().iter().filter_map(Value::as_u64);
        let expected: Vec<_> = (0..record["added"].as_u64().unwrap()).chain(wrong).collect();
        let found = (0..4000).filter(|number| filter.might_contain(format!("item-{number}")));
        assert_eq!(found.collect::<Vec<_>>(), expected, "{name}");
        assert!(
            filter.into_shards().iter().all(|shard| record["kind"] == shard.spec().kind.name())
        );
    }
}
