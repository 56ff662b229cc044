//! `BF.CHECK`, which asks several filters at once.

use crate::harness::*;

fn holders(client: &mut Client, arguments: &str) -> Vec<String> {
    client.get(&format!("BF.CHECK {arguments}"))
}

#[test]
fn it_names_each_filter_that_holds_the_item_in_that_filters_form() {
    let server = Server::start();
    let mut client = server.client();
    for line in [
        "BF.RESERVE ads 0.0001 100 FORM domains",
        "CF.RESERVE malware 100 FORM domains",
        "BF.RESERVE addresses 0.0001 100 FORM ips",
        "BF.MADD ads a.example b.example",
        "CF.ADD malware b.example",
        "BF.ADD addresses 192.0.2.7",
    ] {
        client.run(line);
    }
    assert_eq!(holders(&mut client, "ads malware addresses A.example"), ["ads"]);
    assert_eq!(
        holders(&mut client, "malware addresses ads https://b.example/"),
        ["malware", "ads"]
    );
    assert_eq!(holders(&mut client, "ads addresses http://192.0.2.7/x"), ["addresses"]);
    assert_eq!(holders(&mut client, "ads malware addresses c.example"), [""; 0]);
    client.refuses("BF.CHECK ads addresses a..example", "cannot read item");
    assert_eq!(client.get::<Vec<String>>("COMMAND GETKEYS BF.CHECK a b item"), ["a", "b"]);
}

#[test]
fn it_fails_if_any_filter_could_not_answer() {
    let server = Server::start();
    let mut client = server.client();
    client.run("BF.ADD held a");
    client.refuses("BF.CHECK held gone a", "not found: key number 2");
    client.run("SET text a");
    client.refuses("BF.CHECK held text a", "WRONGTYPE");
    client.run("BF.RESERVE large 0.01 2000000");
    client.add_records("large", 0..5000);
    let chunks = client.scan_dump("BF", "large");
    client.load_chunks("BF", "partial", &chunks[..2]);
    client.refuses("BF.CHECK held partial a", "still loading");
}

#[test]
fn another_filter_never_hides_a_host_that_a_browser_would_reach() {
    let server = Server::start();
    let mut client = server.client();
    for (name, item) in
        [("domains", "192.0.2.7"), ("ips", "192.0.2.8"), ("lines", "a..b"), ("keys", "ann")]
    {
        client.run(&format!("BF.RESERVE {name} 0.0001 100 FORM {name}"));
        client.run(&format!("BF.ADD {name} {item}"));
    }
    for item in ["0xc0000207", "192.0.2.7/?a@b.example"] {
        client.refuses(&format!("BF.CHECK lines domains keys {item}"), "cannot read item");
    }
    assert_eq!(holders(&mut client, "domains lines a..b"), ["lines"]);
    assert_eq!(holders(&mut client, "lines domains ips b.example"), [""; 0]);
    for item in ["b.example", "b..example", "b^example", &"ab".repeat(32)] {
        assert_eq!(holders(&mut client, &format!("lines ips {item}")), [""; 0]);
        assert_eq!(holders(&mut client, &format!("domains keys {item}")), [""; 0]);
    }
    assert_eq!(holders(&mut client, "lines keys 0xc0000207"), [""; 0]);
    assert_eq!(holders(&mut client, "domains ips 192.0.2.8/x"), ["ips"]);
}
