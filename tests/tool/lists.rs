//! Lists as people save them give the right items, or a message that names the cause.

use std::io::Write;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use ironbloom::Filter;

use crate::harness::{fixture, items};
use crate::tool::{Tool, lines};

const LOAD: &str = "load file:list.ibf --force --error 1e-12";

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(order).collect()
}

/// The same text with each line end, encoding and packing.
pub fn savings(text: &str) -> Vec<Vec<u8>> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let mut all = Vec::new();
    for text in ["\n", "\r\n", "\r"].map(|end| text.replace('\n', end)) {
        let encoded = [
            format!("\u{feff}{text}").into_bytes(),
            utf16(&text, u16::to_le_bytes),
            utf16(&text, u16::to_be_bytes),
            text.into_bytes(),
        ];
        all.extend(encoded.into_iter().flat_map(|bytes| [gzipped(&bytes), bytes]));
    }
    all
}

/// Asserts that the filter holds these items and no other, and returns the report.
#[track_caller]
pub fn assert_gives(
    options: &str,
    list: impl AsRef<[u8]>,
    expected: &[impl AsRef<[u8]>],
) -> String {
    let tool = Tool::offline();
    let report = tool.ok(&format!("{LOAD} {options}"), list);
    let filter = Filter::read_file(tool.path("list.ibf")).unwrap();
    assert!(!filter.might_contain_each(expected).contains(&false), "{report}");
    assert_eq!(filter.len(), expected.len() as u64, "{report}");
    report
}

#[track_caller]
pub fn assert_refused(options: &str, list: impl AsRef<[u8]>, cause: &str) {
    let tool = Tool::offline();
    tool.refuses(&format!("{LOAD} {options}"), list, cause);
    assert_eq!(tool.files(), [""; 0]);
}

fn sample(name: &str) -> String {
    String::from_utf8(fixture(&format!("lists/{name}"))).unwrap()
}

#[test]
fn every_sample_gives_the_same_names_however_it_is_saved() {
    let expected = sample("expected.txt");
    let expected: Vec<_> = expected.lines().collect();
    for (name, options) in [
        ("expected.txt", "--as lines"),
        ("expected.txt", "--as domains"),
        ("adblock.txt", "--as domains"),
        ("hosts.txt", "--as domains"),
        ("typed.txt", "--as domains"),
        ("ranked.csv", "--as domains --column domain"),
        ("ranked.csv", "--as domains --column 2"),
        ("ranked.csv", "--as domains --column 2 --delimiter ;"),
    ] {
        assert_gives(options, sample(name), &expected);
        for list in savings(&sample(name)) {
            assert_gives(options, list, &expected);
        }
    }
}

#[test]
fn lines_and_quoted_cells_survive_the_borders_between_reads() {
    let names = items("név", 0..30_000);
    let row = |name: &String| format!("\"two\nlines, \"\"quoted\"\"\",{name}\n");
    let table = format!("note,name\n{}", names.iter().map(row).collect::<String>());
    for list in savings(&table).into_iter().step_by(5) {
        let report = assert_gives("--as lines --column name", list, &names);
        assert!(report.contains("read 30000 items from 60001 lines"), "{report}");
    }
    for list in savings(&lines(&names)).into_iter().step_by(5) {
        assert!(!assert_gives("--as lines", list, &names).contains("skipped"));
    }
}

#[test]
fn the_report_says_what_was_read_and_what_was_not() {
    let report = assert_gives(
        "--as domains",
        "# ads\n\nA.example\n127.0.0.1 localhost\n10.0.0.1\n@@||b.example^\n||b.example/x\nnot a name\n\n\
         ||zip^\n||mov^\n||mov^$badfilter\n",
        &["a.example", "10.0.0.1", "zip"],
    );
    let expected = r##"standard input: read 4 items and 1 exception from 12 lines
  first items: "a.example", "10.0.0.1", "*.zip", "*.mov"
  skipped 2 lines: blank
  skipped 1 line: comment (line 1: "# ads")
  skipped 1 line: localhost or its kin (line 4: "127.0.0.1 localhost")
  skipped 1 line: a rule that a filter cannot express (line 7: "||b.example/x")
  skipped 1 line: not a domain name (line 8: "not a name")
badfilter cancelled 1 rule
the list covers 1 whole top-level domain: "zip"
loaded 3 distinct items into file:list.ibf: "##;
    assert!(report.starts_with(expected), "{report}");
}

#[test]
fn each_way_to_write_a_host_is_read_and_nothing_else_is() {
    for (line, name) in [
        ("WWW.Ads.Example.", Some("www.ads.example")),
        (".ads.example", Some("ads.example")),
        ("*.zip", Some("zip")),
        ("\"ads.example\"", Some("ads.example")),
        ("ads.example#banners", Some("ads.example")),
        ("ads.example ## banners", Some("ads.example")),
        ("ads.example ; banners", Some("ads.example")),
        ("\u{a0}ads.example\u{a0}", Some("ads.example")),
        ("_dmarc.ads-.example", Some("_dmarc.ads-.example")),
        ("ПРИМЕР。рф", Some("xn--e1afmkfd.xn--p1ai")),
        ("faß.example", Some("xn--fa-hia.example")),
        ("::\tads.example", Some("ads.example")),
        ("127.0.0.1 localhost ads.example", Some("ads.example")),
        ("||ads.example^|", Some("ads.example")),
        ("||*.ads.example^$important,third-party", Some("ads.example")),
        ("||ads.example^$domain=news.example", None),
        ("||ads.example^$badfilter", None),
        ("||ads.example^$script", None),
        ("||ads.*.example^", None),
        ("news.example#@#.sidebar", None),
        ("0.0.0.0 0.0.0.0", None),
        ("fe80::1%lo0 localhost", None),
        ("255.255.255.255 broadcasthost", None),
        ("127.0.0.1 localhost.localdomain", None),
        ("ff02::1 ip6-allnodes", None),
        ("Forbidden", None),
        ("ads..example", None),
        ("1.5", None),
        ("https://ads.example/a b;c#d", Some("ads.example")),
        ("ads.example/banner.js", Some("ads.example")),
        ("someone@ads.example # spam", Some("ads.example")),
        ("http://192.0.2.7:81/x.exe", Some("192.0.2.7")),
        ("10.0.0.1 intranet", Some("intranet")),
        ("10.0.0.1 mx # mail", Some("mx")),
        ("ads.example;5", None),
        ("192.0.2.0/24", None),
        (".video.", None),
        (&format!("{}.example", "a".repeat(64)), None),
    ] {
        let expected: Vec<_> = name.into_iter().chain(["other.example"]).collect();
        assert_gives("--as domains", format!("{line}\nother.example\n"), &expected);
    }
    let easy = "[Adblock Plus 2.0]\n/banner/*\n&ad=\n-300x250.\n||ads.example^\n";
    assert_gives("--as domains", easy, &["ads.example"]);
}

#[test]
fn lines_are_trimmed_unless_they_are_exact() {
    assert_gives("--as lines", " a b \t\n\n#c\r\n\u{feff}D\u{a0}", &["a b", "#c", "D"]);
    let exact: [&[u8]; 5] = [b"<html> ", b" ", b"a\rb", b"\xff\0", b"c\r"];
    assert_gives("--as lines --exact", b"<html> \n \r\n\na\rb\n\xff\0\nc\r\r\n", &exact);
    assert_refused("--as domains --exact", "a.example\n", "--exact is for --as lines");
}

#[test]
fn tables_are_read_as_spreadsheets_save_them() {
    for (column, table) in [
        ("Name", "id,name\n1,a.example\n2,b.example\n"),
        ("name", "Blocked, by rank\n\nid\t NAME \n1\ta.example\n\t\n2\t b.example\n"),
        ("name", "Name\nid;name;score\n1;a.example;0,5\n;;\n2;b.example;1,5\n"),
        ("name", "sep=|\nid|name\n1|a.example\n2|b.example"),
        ("name", "name\na.example\nb.example\n"),
        ("name", "# exported\n# id,name\n\"1\",\"a.example\"\n# more\n\"2\",\"b.example\"\n"),
        (
            "name",
            "# a, \"feed\n#\n# \"id\",\"name\"\n####\n\"1,2\", \"a.example\"\n2,\t\"b.example\" \n",
        ),
        ("name", "# has: id, name\nname,id\na.example,1\n# 2 more\nb.example,2\n"),
        ("name", ("# banner\n".repeat(60) + "id,name\n1,a.example\n; more\n2,b.example\n").leak()),
        ("#name", "#name,#id\na.example,1\nb.example,2\n"),
        ("#", "id,,#\n1,,a.example\n2,,b.example\n"),
        ("2", "# by rank, then name\n1,a.example\n# the rest, unranked\n2,b.example\n"),
        ("2", "Blocked\n1,a.example,\"x;y\"\n2,b.example,\n"),
        ("1", "sep=;\na.example;1,2\nb.example;3,4\n"),
        ("2", "#N/A,a.example\n#2,b.example\n"),
        ("1", "a.example\nb.example\n"),
    ] {
        for form in ["lines", "domains"] {
            assert_gives(
                &format!("--as {form} --column {column}"),
                table,
                &["a.example", "b.example"],
            );
        }
    }
    let urls = ["https://a.example/?q=1", "https://b.example:8080/"];
    assert_gives("--as lines --column 1", urls.join("\n"), &urls);
}

#[test]
fn a_list_of_hashes_and_counts_loads_by_its_first_column() {
    let hashes =
        ["7C4A8D09CA3762AF61E59520943DC26494F8941B", "5BAA61E4C9B93F3F0682250B6CF8331B7EE68FD8"];
    let list = format!("{}:37359195\r\n{}:9545824\r\n", hashes[0], hashes[1]);
    assert_gives("--as lines --column 1 --delimiter :", &list, &hashes);
    assert_gives("--as lines --column 1", &list, &hashes);
}

#[test]
fn a_table_that_lacks_the_column_is_refused() {
    let table = "id,name\n1,a\n";
    let columns = r#"the first row has 2 columns ("id", "name")"#;
    for (options, table, cause) in [
        ("host", table, &*format!("line 1: no column is named \"host\": {columns}")),
        ("3", table, &format!("line 1: there is no column 3: {columns}")),
        ("3 --delimiter ,", table, "line 1: there is no column 3"),
        ("2 --delimiter ;", table, "line 1: there is no column 2"),
        ("0", table, "columns count from 1"),
        ("name", "name,name\na,b\n", "several columns are named"),
        ("name", "id,name\n1,a\n2\n3,c\n", "line 3: the row has no column 2: \"2\""),
        ("name", "id,name\n1,a\n2,\"b\n3,c\n", "line 3: a quote is never closed"),
        ("name", "id,name\n1,\"a\n2,b\"\n", "line 2: the cell has several lines"),
        ("name", "id,name\n", "the input has no items"),
        ("2", "1;a;0,5\n2;b;1,5\n", "give --delimiter"),
    ] {
        assert_refused(&format!("--as lines --column {options}"), table, cause);
    }
    assert_refused("--as domains --column id", table, "(1 of 1 line). Is it the right column?");
    let runaway = format!("id,name\n1,\"a\n{}", "2,b\n".repeat(200));
    assert_refused("--as lines --column name", runaway, "line 2: a quote is not closed within");
}

#[test]
fn a_failed_download_is_refused_in_every_form() {
    let names: String = (0..5000).map(|number| format!("host{number}.example\n")).collect();
    let packed = gzipped(names.as_bytes());
    let mut damaged = packed.clone();
    damaged[packed.len() - 6] ^= 1;
    let wide = utf16(&names, u16::to_le_bytes);
    let page = "\n<!DOCTYPE html>\n<html><body>\nsee status.example\n</body></html>\n";
    for form in ["lines", "domains", "domains --column 1", "ips", "hex"] {
        for (list, cause) in [
            (&b""[..], "line 1: the input is empty"),
            (b"\xef\xbb\xbf \r\n\n", "line 2: the input is empty"),
            (&gzipped(b""), "the input is empty"),
            (page.as_bytes(), "an HTML or XML page"),
            (&packed[..packed.len() / 2], "the gzip data is cut short"),
            (&packed[..packed.len() - 1], "line 5001: the gzip data is cut short"),
            (&damaged, "the gzip data is damaged"),
            (&wide[..wide.len() - 5], "line 5000: the text is cut short"),
            (&wide[2..], "--encoding utf-16le"),
            (b"PK\x03\x04\x14\0\0\0", "save a spreadsheet as CSV"),
            (&[b"a.example\n".repeat(99), vec![0; 99]].concat(), "line 100: this is not text"),
            (
                &[&b"a.example\n"[..], &vec![b'a'; 2 << 20]].concat(),
                "the line is longer than 1 MiB",
            ),
        ] {
            assert_refused(&format!("--as {form}"), list, cause);
        }
    }
    for (list, cause) in [
        ("# 404\n404: Not Found\n", "line 2: \"404: Not Found\" is not a domain name"),
        ("1,a.example\n2,b.example\n", "mostly unreadable (2 of 2 lines)"),
        ("0.0.0.0 a.example\n0.0.0.0 b", "line 2: the input is cut short"),
        ("server=/a.example/\nserver=/b.exam", "line 2: the input is cut short"),
        ("0.0.0.0 a.example\n0.0.0.0", "line 2: the input is cut short"),
        ("# nothing yet\n", "the input has no items"),
    ] {
        assert_refused("--as domains", list, cause);
    }
}

#[test]
fn zstd_is_unpacked_and_other_packings_are_refused_even_if_lines_are_exact() {
    let sizes = b"\x50\x2a\x4d\x18\x04\0\0\0\0\0\0\0".to_vec();
    let (first, second) = (zstd(b"a\nb"), zstd(b"c\n"));
    let mut long = zstd::Encoder::new(Vec::new(), 1).unwrap();
    long.window_log(28).and_then(|()| long.write_all(b"a\nbc\n")).unwrap();
    let tool = Tool::offline();
    for packed in
        [[&first[..], &second].concat(), [sizes, zstd(b"a\nbc")].concat(), long.finish().unwrap()]
    {
        assert_gives("--as lines", &packed, &["a", "bc"]);
        assert_eq!(Tool::offline().ok("dedupe file:f --exact", packed), "a\nbc\n");
    }
    assert_refused("--as lines", &first[..first.len() - 1], "the zstd data is cut short");
    assert_refused("--as lines", [&first[..], b"junk\n"].concat(), "cannot unpack the zstd data");

    for level in 0..=9 {
        let mut zlib = ZlibEncoder::new(Vec::new(), Compression::new(level));
        zlib.write_all(b"a\nb\n").unwrap();
        assert_refused("--as lines --exact", zlib.finish().unwrap(), "this is zlib data");
    }
    ["x^2", "x\u{680}"].iter().for_each(|line| _ = assert_gives("--as lines", line, &[line]));

    let tar = [&b"list.txt"[..], &[0; 249], b"ustar  \0\na\n"].concat();
    for (packed, format) in [
        (&b"\xfd7zXZ\0\0\x04\n"[..], "xz"),
        (b"BZh91AY&SY\n", "bzip2"),
        (b"PK\x03\x04\n", "zip"),
        (b"\x04\x22\x4d\x18\n", "lz4"),
        (&gzipped(&tar), "tar"),
        (&gzipped(&gzipped(b"a\n")), "gzip"),
    ] {
        for verb in ["dedupe file:f", "check file:f", "load file:g --as lines"] {
            tool.refuses(&format!("{verb} --exact"), packed, &format!("this is {format} data"));
        }
    }
}

#[test]
fn another_encoding_must_be_named_unless_only_comments_have_it() {
    let list = b"a.example\nb\xfccher.example\n";
    for form in ["lines", "domains", "lines --column 1"] {
        assert_refused(
            &format!("--as {form}"),
            list,
            r#"line 2: "b\xfccher.example" is not UTF-8"#,
        );
    }
    assert_refused("--as lines", list, "is not UTF-8; give --exact");
    assert_refused("--as domains", list, "is not UTF-8; name the file's encoding");
    assert_gives("--as lines --encoding windows-1252", list, &["a.example", "bücher.example"]);
    assert_gives("--as domains", b"# \xa9\na.example # \xfc\n", &["a.example"]);
    assert_gives("--as lines --column 1", b"a.example,\xfc\n", &["a.example"]);
}

#[test]
fn several_lists_make_one_filter_and_each_must_be_sound() {
    let tool = Tool::offline();
    tool.write("a.gz", [gzipped(b"a\n"), gzipped(b"b")].concat());
    tool.write("empty", "");
    let report = tool.ok("load file:f a.gz - --as lines", "c\na\n");
    assert!(report.contains("a.gz: read 2 items") && report.contains("loaded 3 distinct items"));
    tool.refuses("load file:f a.gz empty --as lines", "", "empty, line 1: the input is empty");
    tool.refuses("load file:f a.gz typo --as lines", "", "cannot read typo");
    assert_eq!(tool.ok("check file:f", "a\nb\nbc\nc\n"), "a\nb\nc\n");
}
