//! JSON and JSON Lines, by `--field` or as an array of items.

use std::io::Write;

use crate::harness::Server;
use crate::lists::{assert_gives, assert_refused, savings};
use crate::tool::{Tool, exchange, finish};

#[test]
fn a_path_passes_through_every_array() {
    for (field, json, items) in [
        (
            "id",
            r#"{"id":"a"} {"x":{"id":"no"},"id":"b"}{"id":null}{"id":NaN,"x":-Infinity}"#,
            &["a", "b"][..],
        ),
        (
            "id",
            r#"[{"id":7},{"id":-1.50e3},{"id":12345678901234567890123}]"#,
            &["7", "-1.50e3", "12345678901234567890123"],
        ),
        ("a.b", r#"{"a":[[{"b":["x",["y"]]}],{"b":"z"},3,{"c":"no"}],"b":"no"}"#, &["x", "y", "z"]),
        ("id.host", r#"{"id.host":"a","id":{"host":"b"},"id.ho":"no","i":{"d":1}}"#, &["a", "b"]),
        (
            "é --exact",
            r#"{"\u00e9":"\ud834\udd1e \"q\"\n","é":" #b ","x":"\ud834"}"#,
            &["𝄞 \"q\"\n", " #b "],
        ),
        ("id", "{\"id\":\"a\"}\n\u{feff}{\"id\":\"b\",\"s\":\"}],\\\\\"}\n\n", &["a", "b"]),
    ] {
        for json in savings(json).into_iter().step_by(5) {
            assert_gives(&format!("--as lines --field {field}"), json, items);
        }
    }
    let report = assert_gives("--as lines --field id", "{\"id\":1}\n{}\n{\"id\":\"\"}\n", &["1"]);
    assert!(report.contains("skipped 2 records: no value in the field (line 2)"), "{report}");
}

#[test]
fn an_array_of_items_needs_no_field_in_any_form() {
    for form in ["lines", "keys"] {
        let options = format!("--as {form}");
        assert_gives(&options, "[\n  \"a\",\n  \"b\"\n]\n", &["a", "b"]);
        assert_gives(&options, "[\n  1,\n  2\n]\n", &["1", "2"]);
        assert_gives(&options, "[null, 1, \"b\"]", &["1", "b"]);
        assert_gives(&options, "[12]", &["12"]);
    }
    for line in ["[12:30] a log", "[1] a note", "[2001:db8::1]", "{a}"] {
        assert_gives("--as lines", line, &[line]);
    }
    assert_gives("--as lines", "\"a\"\nb\n", &["\"a\"", "b"]);
    assert_gives("--as lines --exact", "[\"a\"]\n{\"b\":1}\n", &["[\"a\"]", "{\"b\":1}"]);
}

#[test]
fn json_that_could_be_misread_is_refused() {
    let records = "{\"id\": 1, \"text\": \"a, b\"}\n{\"id\": 2, \"text\": \"a, c\"}\n";
    for (options, json, cause) in [
        ("", records, "only an array of items is read without --field"),
        ("", "[1,2]\n[3,4]\n", "line 2: \"[3,4]\" is out of place in a JSON array"),
        ("", "// exported\n\n[\n\"a\"\n]\n", "line 1: \"// exported\" is out of place"),
        ("", "['a', 'b']\n", "is out of place in a JSON array"),
        ("", "\"a\"\n\"b\"\n", "most items are in quotes"),
        ("", "id\n\"a\"\nnull\n\"b\"\n'c',\n", "most items are in quotes"),
        ("", "[a, b, c]\n", "a list in brackets, but not JSON"),
        ("", "[1 2 3]", "a list in brackets, but not JSON"),
        ("", "[\n a,\n b\n]\n", "a list in brackets, but not JSON"),
        ("", "[\"a\", \"b \"]", "check would trim the white space"),
        ("--field id", "{\"id\":\"\\ta\"}", "to keep it, give --field with --exact"),
        ("--column 2", &format!("# exported\n{records}"), "this is JSON, not CSV"),
        ("--column 2", records, "this is JSON, not CSV: give --field"),
        ("--column 2 --exact --delimiter ,", records, "this is JSON, not CSV"),
        ("--column 2 --field id", records, "cannot be used with"),
        ("--field typo", records, "no record has the field \"typo\""),
        ("--field id", "id,name\n1,a\n", "line 1: \"id,name\" is out of place in JSON"),
        (
            "--field id",
            "{\"id\":1}\n{\"id\":{\"$oid\":\"a\"}}",
            "line 2: cannot read \"{\": the field",
        ),
        ("--field id", "{\"id\":true}", "the field holds a boolean"),
        ("--field id", "{\"id\":\"\\ud834\"}", "half of a surrogate pair"),
        ("--field id", "{\"id\":1}\n{\"id\":2", "line 2: the JSON record is cut short"),
        ("--field id", "{\"id\":\n{\"id\":2}\n{\"id\":3}\n", "out of place"),
        ("--field id", "[{\"id\":1},", "the JSON array is cut short"),
        ("--field id", "{\"id\":1]", "out of place"),
        ("--field id", "{\"id\":007}", "out of place"),
        ("--field id", "{\"id\":\"a\nb\"}", "is not a JSON string"),
        ("--field id", "{\"id\":null}", "the input has no items"),
        ("--field id", &"[".repeat(2000), "over 1000 levels deep"),
    ] {
        assert_refused(&format!("--as lines {options}"), json, cause);
    }
    assert_refused("--as lines --field id", b"{\"id\":\"\xfc\"}", "is not UTF-8; name the");
    assert_refused("--as ips --field id", records, "Is it the right field and form?");
    assert_refused("--as keys", "[7, 1e3]", "a key with an exponent");
    assert_gives("--as keys", "[\"1e3\", \"a  \"]", &["1e3", "a"]);
    assert_gives("--as lines", r#"["'a'", "'b'"]"#, &["'a'", "'b'"]);
    assert_refused("--as ips --field id", r#"{"id":"10.0.0.1 a\n10.0.0.2"}"#, "several lines");
    let tool = Tool::offline();
    tool.refuses("dedupe file:f --column 2", records, "this is JSON, not CSV");
    tool.refuses("dedupe file:f", "{\n \"id\": 1\n}\n", "without --field");
    assert_eq!(tool.ok("dedupe file:f", records.repeat(2)), records);
}

#[test]
fn check_and_dedupe_print_whole_records() {
    let server = Server::start();
    let tool = Tool::on(&server);
    let records = [
        r#"{"n": 1, "id": "a\nb"}"#,
        r#"{"n": 2, "id": "a\u000ab"}"#,
        r#"{"n": 3}"#,
        r#"{"n": 4, "id": ["a\nb", 7]}"#,
        r#"{"n": 5, "id": "7"}"#,
        r#"{"n": 6, "id": "a\nb "}"#,
    ];
    let those =
        |numbers: &[usize]| String::from_iter(numbers.iter().flat_map(|n| [records[n - 1], "\n"]));
    for (number, input) in
        [records.join("\r\n"), format!("[{}]", records.join(",\n"))].iter().enumerate()
    {
        for filter in [format!("{number}"), format!("file:{number}")] {
            assert_eq!(
                tool.ok(&format!("dedupe {filter} --field id"), input),
                those(&[1, 3, 4, 6])
            );
            tool.ok(&format!("load {filter} --as lines --force"), "7\n");
            assert_eq!(tool.ok(&format!("check {filter} --field id"), input), those(&[4, 5]));
            assert_eq!(
                tool.ok(&format!("check {filter} --field id -v"), input),
                those(&[1, 2, 3, 6])
            );
        }
    }
    let indented = "[\n  {\n    \"id\": 7,\n    \"x\": \" y \"\n  }\n]\n";
    assert_eq!(tool.ok("check 0 --field id", indented), "{\"id\": 7,\"x\": \" y \"}\n");
    assert_eq!(tool.run("check 0 --field id", "").code, Some(1));
    let ran = tool.run("check 0 --field typo", those(&[5]));
    assert!(ran.code == Some(2) && ran.err.contains("no record has the field"), "{ran:?}");
}

#[test]
fn a_record_is_answered_whole_or_not_at_all() {
    let tool = Tool::offline();
    let input = "{\"h\":[\"a.example\",\"b..example\"]}\n{\"h\":\"# c\"}\n{\"h\":\"A.example\"}\n";
    let ran = tool.run("dedupe file:f --as domains --field h", input);
    assert_eq!((ran.code, &*ran.out), (Some(2), "{\"h\":\"A.example\"}\n"));
    assert!(ran.err.contains("left out 2 lines"), "{ran:?}");

    // Only a filter of lines can read the first two, and it has neither.
    tool.ok("load file:g --as lines", "x\n");
    let input = "{\"h\":[\"a b\",\"c d\"]}\n{\"h\":\"e f\"}\n{\"h\":\"g.example\"}\n";
    let ran = tool.run("check file:f --also file:g --field h -v", input);
    assert_eq!((ran.code, &*ran.out), (Some(2), "{\"h\":\"g.example\"}\n"));
}

#[test]
fn exceptions_are_read_by_the_field_if_they_are_json() {
    let tool = Tool::offline();
    tool.write("json", "{\"id\":\"a\"}\n");
    tool.write("plain", "b\n");
    tool.write("array", "[\n \"d\"]\n");
    tool.ok(
        "load file:f --as lines --field id --except json --except plain --except array",
        r#"{"id":["a","b","c","d"]}"#,
    );
    assert_eq!(tool.ok("check file:f", "a\nb\nc\nd\n"), "c\n");
}

#[test]
fn a_record_is_answered_as_it_arrives_and_wherever_a_read_ends() {
    let tool = Tool::offline();
    let mut child = tool.spawn("dedupe file:f --field id");
    assert_eq!(exchange(&mut child, "{\"id\":1}"), "{\"id\":1}");
    assert_eq!(finish(child, "{\"id\":1}\n").out, "");

    // Its length is odd, so that the ends of reads fall on each of its bytes.
    let record =
        |n: u32| format!("\u{feff}{{\"x\":[true,\"\\u00e9\\\\\"],\"id\":{}}}\r\n", 1_000_000 + n);
    assert!(record(0).len() % 2 == 1);
    let ids = Vec::from_iter((0..70_000).map(|n| (1_000_000 + n).to_string()));
    tool.write("all", String::from_iter((0..70_000).map(record)));
    let report = tool.ok("load file:g all --as lines --field id", "");
    assert!(report.contains("read 70000 items from 70000 lines"), "{report}");
    tool.assert_holds("file:g", &ids);
    assert_eq!(tool.ok("check file:g all --field id --count", ""), "70000\n");
}

#[test]
fn a_record_may_have_64_mib_and_a_document_to_load_any_size() {
    let tool = Tool::offline();
    let record = |bytes: usize| format!("{{\"text\":\"{}\",\"id\":1}}", "x".repeat(bytes - 18));
    let largest = record(64 << 20) + "\n";
    assert!(tool.ok("dedupe file:f --field id", &largest) == largest);
    tool.refuses(
        "dedupe file:f --field id",
        record(65 << 20),
        "line 1: the record is longer than 64 MiB",
    );

    let mut child = tool.spawn("load file:g --as lines --field data.id");
    let (input, record) = (child.stdin.as_mut().unwrap(), record(1 << 20) + ",");
    input.write_all(b"{\"data\":[").unwrap();
    (0..70).for_each(|_| input.write_all(record.as_bytes()).unwrap());
    assert!(finish(child, "{\"id\":2}]}").out.contains("read 71 items"));
}
