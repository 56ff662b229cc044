//! Text without the differences that collations ignore: case, accents, width and invisible characters.

use std::sync::LazyLock;

/// Each character beyond ASCII that is spelt otherwise, in order, with its spelling. The table is a
/// file of our own, since a dependency's would change with Unicode.
static FOLDS: LazyLock<Vec<(char, Box<str>)>> = LazyLock::new(|| {
    let characters = |numbers: &'static str| {
        let character = |number| u32::from_str_radix(number, 16).ok().and_then(char::from_u32);
        numbers.split_whitespace().map(move |it| character(it).expect("a code point"))
    };
    let lines = include_str!("folds.txt").lines().filter_map(|line| line.split_once(';'));
    let mut folds: Vec<_> = lines
        .flat_map(|(to, from)| characters(from).map(move |it| (it, characters(to).collect())))
        .collect();
    folds.sort_unstable();
    folds
});

pub(super) fn fold_onto(text: &str, out: &mut Vec<u8>) {
    let start = out.len();
    let mut push = |byte: u8| {
        // One collation takes ß for s, and another for ss.
        if byte != b's' || out[start..].last() != Some(&b's') {
            out.push(byte);
        }
    };
    for character in text.chars() {
        match character {
            ' '..='~' | '\t'..='\r' => push((character as u8).to_ascii_lowercase()),
            '\0'..='\x7f' => {}
            '가'..='힣' => jamo(character).for_each(|it| encode(it, &mut push)),
            _ => match FOLDS.binary_search_by_key(&character, |&(from, _)| from) {
                Ok(at) => FOLDS[at].1.bytes().for_each(&mut push),
                Err(_) => encode(character, &mut push),
            },
        }
    }
}

fn encode(character: char, push: impl FnMut(u8)) {
    character.encode_utf8(&mut [0; 4]).bytes().for_each(push);
}

/// The two or three letters of a Hangul syllable, which Unicode numbers by a formula.
fn jamo(syllable: char) -> impl Iterator<Item = char> {
    let number = u32::from(syllable) - u32::from('가');
    let letters = [0x1100 + number / 588, 0x1161 + number / 28 % 21, 0x11a7 + number % 28];
    letters.into_iter().filter(|&letter| letter != 0x11a7).filter_map(char::from_u32)
}
