//! RedisBloom's recorded replies, byte for byte.

use crate::harness::*;

/// The reply with each number replaced by one digit.
fn shape(reply: &str) -> String {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut shape: Vec<_> = reply.chars().map(|c| if is_numeric(c) { '0' } else { c }).collect();
    shape.dedup_by(|a, b| *a == '0' && *b == '0');
    shape.into_iter().collect()
}

fn replay(format: &str) {
    let server = Server::with(&format!("bf.bf-format {format}"));
    for (file, protocol) in [("bf", 2), ("bf", 3), ("cf", 2), ("cf", 3)] {
        let mut wire = Wire::connect(&server, protocol);
        let lines = json_lines(&format!("redisbloom/{file}-replies.jsonl"));
        assert!(lines.len() > 60);
        for line in lines {
            let words =
                line["command"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
            let (reply, expected) =
                (wire.send(words), line[format!("resp{protocol}")].as_str().unwrap());
            if line["match"] == "exact" {
                assert_eq!(reply, expected, "{}", line["command"]);
            } else {
                assert_eq!(shape(&reply), shape(expected), "{}", line["command"]);
            }
        }
    }
}

#[test]
fn native_filters_give_the_recorded_replies() {
    replay("native");
}

#[test]
fn filters_in_redisblooms_format_give_the_recorded_replies() {
    replay("redisbloom");
}

#[test]
fn a_full_cuckoo_filter_answers_as_redisbloom_does() {
    let server = Server::start();
    let (mut resp2, mut resp3) = (Wire::connect(&server, 2), Wire::connect(&server, 3));
    resp2.ask("CF.RESERVE k 4 EXPANSION 0");
    assert_eq!(
        resp2.ask("CF.INSERT k ITEMS a b c d e a"),
        "*6\r\n:1\r\n:1\r\n:1\r\n:1\r\n:-1\r\n:1\r\n"
    );
    assert_eq!(resp3.ask("CF.INSERT k ITEMS e a"), "*2\r\n#f\r\n#t\r\n");
    assert_eq!(resp3.ask("CF.INSERTNX k ITEMS e a"), "*2\r\n:-1\r\n:0\r\n");
    assert_eq!(resp2.ask("CF.ADD k e"), "-Filter is full\r\n");
}
