//! The form `keys`. `tests/python/test_collations.py` holds it against real databases.

use std::collections::HashSet;

use ironbloom::forms::Form;

fn spell(item: impl AsRef<[u8]>) -> Vec<u8> {
    Form::Keys.spell(item.as_ref()).unwrap().into()
}

fn dashed(uuid: u128) -> String {
    let digits = format!("{uuid:032x}");
    [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]).join("-")
}

#[test]
fn what_a_database_finds_equal_has_one_spelling() {
    let groups: &[&[&str]] = &[
        &["jose", "José", "JOSE", "Ｊｏｓｅ", "jose\u{301}", "jo\u{200b}se", "\0j\x07ose\x7f"],
        &["strase", "Straße", "strasse", "STRASSE", "STRAẞE", "stras\u{ad}se"],
        &["jonathanstreet", "Jonathansstreet", "jonathaNSStreet"],
        &["jonathastreet", "JonathaSStreet"],
        &["ore", "Øre"],
        &["ipek", "İpek", "ıpek"],
        &["οδος", "ΟΔΟΣ", "οδόσ"],
        &["かな", "カナ", "ｶﾅ", "がな"],
        &["\u{1112}\u{1161}\u{11ab}\u{1100}\u{1175}", "한기"],
        &["ann", "ann   ", "ann\0\0\0\0\0\0\0\0\0\0\0\0\0", "ann \0 ", "ann\u{a0}\u{200b} "],
        &["", " ", "\0"],
        &["7", "007", "+7", "7.00", "7.", " 7", "７", "+0007.0 "],
        &["70", "70.0", "070"],
        &["-0.5", "-.50", "-00.5"],
        &["0", "-0", "0.00", "-.0", "+000"],
    ];
    for group in groups {
        for item in *group {
            assert_eq!(spell(item), group[0].as_bytes(), "{item:?}");
        }
    }
    assert_eq!(spell(b"Jos\xe9  \0"), b"Jos\xe9");
}

#[test]
fn a_uuid_is_one_item_however_it_is_exported() {
    let mut random = fastrand::Rng::with_seed(1);
    let texts = [*b"Ann@Example.com ", *b"0000000000000070", *b"ann\0\0\0\0\0\0\0\0\0\0\0\0\0"];
    let ordinary = (0..2000).map(|_| random.u128(..) << (8 * random.u32(0..3)));
    for uuid in ordinary.chain(0..600).chain(texts.map(u128::from_be_bytes)) {
        let (text, bytes) = (dashed(uuid), uuid.to_be_bytes());
        let digits = text.replace('-', "");
        let in_fours = Vec::from_iter(digits.as_bytes().chunks(4)).join(&b'-');
        let without_nuls = &bytes[..16 - uuid.trailing_zeros() as usize / 8];
        for other in [&text, &text.to_uppercase(), &format!("{{{text}}} "), &digits] {
            assert_eq!(spell(other), spell(bytes), "{other}");
        }
        assert_eq!([spell(in_fours), spell(without_nuls)], [spell(bytes), spell(bytes)]);
    }
    let number = "12345678901234567890123456789012";
    assert_eq!(spell(format!("+0{number}.0")), spell(number));
}

#[test]
fn different_keys_stay_different() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut keys: HashSet<Vec<u8>> = HashSet::new();
    for number in 1..20_000u128 {
        let word = (0..random.usize(1..12)).map(|_| random.lowercase()).collect::<String>();
        let name = (0..3).map(|_| random.char('一'..='龥')).collect::<String>();
        let numbers = [format!("{number}"), format!("-{number}"), format!("0.{number}1")];
        let digests = [format!("{:040x}", random.u128(..)), format!("0e{number}")];
        let uuids = [dashed(number), dashed(number << 96 | 1), dashed(random.u128(..))];
        let others = [word.replace("ss", "x"), name, format!("user:0{number}.0")];
        let all = numbers.into_iter().chain(digests).chain(uuids).chain(others);
        keys.extend(all.map(String::into_bytes));
    }
    keys.extend(["1.2.0", "1.2", "+", "-", ".", "aa", " a", "a\tb", "ab"].map(Vec::from));
    assert_eq!(HashSet::<Vec<u8>>::from_iter(keys.iter().map(spell)).len(), keys.len());
}

#[test]
fn any_bytes_have_a_spelling_that_is_its_own() {
    let parts = "\0| |s|S|ß|0|7|.|-|+|{|}|a|F|é|\u{301}|\x01|\x7f|\t|00000000|0123-4567|각|@|Z|[|`";
    let mut parts: Vec<_> = parts.split('|').map(str::as_bytes).collect();
    parts.extend([&b"\xff"[..], b"\xc3"]);
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..100_000 {
        let few = random.choose_multiple(&parts, 5);
        let item =
            Vec::from_iter((0..random.usize(..24)).map(|_| *few[random.usize(..5)])).concat();
        let spelt = spell(&item);
        assert_eq!(spell(&spelt), spelt, "{}", item.escape_ascii());
        // An ignored character takes text off the path for plain ASCII.
        if str::from_utf8(&item).is_ok() && !item.contains(&0) {
            assert_eq!(spell([b"\x01", &item[..]].concat()), spelt, "{}", item.escape_ascii());
        }
    }
}

/// The spelling is part of format version 4.
#[test]
fn no_character_ever_changes_its_spelling() {
    let mut checksum = crc32fast::Hasher::new();
    for character in char::MIN..=char::MAX {
        let spelt = spell(format!("<{character}>"));
        assert_eq!(spell(&spelt), spelt);
        checksum.update(&spelt);
    }
    assert_eq!(checksum.finalize(), 3_187_261_816);
}
