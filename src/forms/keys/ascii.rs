//! The usual keys, read eight bytes at a time.

const ONES: u64 = u64::MAX / 255;
const TOP_BITS: u64 = ONES * 0x80;
/// Fills a last, partial word. Any byte that needs no folding would do.
const FILLER: u64 = ONES * b'a' as u64;

/// The top bit of each ASCII byte that is in `low..=high`.
#[inline(always)]
fn between(word: u64, low: u8, high: u8) -> u64 {
    let at_least = |byte: u8| word.wrapping_add(ONES * u64::from(0x80 - byte));
    at_least(low) & !at_least(high + 1) & TOP_BITS
}

/// Appends the item in lower case, if that is all the folding that it needs, and says whether it did.
#[inline(always)]
pub(super) fn fold_onto(item: &[u8], out: &mut Vec<u8>) -> bool {
    let (start, (words, rest)) = (out.len(), item.as_chunks());
    let (mut unusual, mut ended_in_s) = (0, 0);
    let mut fold = |word: u64| {
        let lower = word | between(word, b'A', b'Z') >> 2;
        let is_s = between(lower, b's', b's');
        unusual |= word | !between(word, b' ', b'~') | is_s & (is_s << 8 | ended_in_s);
        ended_in_s = is_s >> 56;
        out.extend_from_slice(&lower.to_le_bytes());
    };
    words.iter().for_each(|word| fold(u64::from_le_bytes(*word)));
    let last = match item.last_chunk() {
        Some(last) => u64::from_le_bytes(*last).unbounded_shr(64 - 8 * rest.len() as u32),
        None => rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    fold(last | FILLER << (8 * rest.len()));
    let is_done = unusual & TOP_BITS == 0 && item.last() != Some(&b' ');
    out.truncate(if is_done { start + item.len() } else { start });
    is_done
}

/// The two bytes that four lower-case hexadecimal digits stand for.
#[inline(always)]
pub(super) fn hexadecimal(digits: [u8; 4]) -> Option<[u8; 2]> {
    let word = u64::from(u32::from_le_bytes(digits));
    let is_letter = between(word, b'a', b'f');
    let values = (word & (ONES * 0x0f)) + (is_letter >> 7) * 9;
    let [first, _, second, ..] = (values << 4 | values >> 8).to_le_bytes();
    ((is_letter | between(word, b'0', b'9')) & !word == TOP_BITS >> 32).then_some([first, second])
}
