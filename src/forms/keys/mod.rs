//! Database keys, spelt alike if an ordinary database could find them equal.
//!
//! Merging too much costs a false positive, and merging too little hides a row. So text loses all
//! that any common collation ignores, and a number or a UUID has one spelling whatever its column.

mod ascii;
mod letters;

/// Appends the spelling of any bytes.
#[inline]
pub(super) fn spell_onto(item: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    if !ascii::fold_onto(item, out) && !fold_any_onto(item, out) {
        return;
    }
    let could_be_number = matches!(
        out[start..],
        [b' ' | b'+' | b'-' | b'.' | b'0', ..] | [b'1'..=b'9', .., b'0' | b'.']
    );
    // A UUID may have only decimal digits, so it comes first, to keep its leading zeros.
    let mut bytes = uuid(&out[start..]);
    if bytes.is_none() && could_be_number {
        respell_number(out, start);
        bytes = uuid(&out[start..]);
    }
    if let Some(bytes) = bytes {
        out.truncate(start);
        spell_uuid_onto(&bytes, out);
    }
}

/// The bytes may happen to be text, and must be spelt as they would be on their own.
#[inline(never)]
fn spell_uuid_onto(bytes: &[u8; 16], out: &mut Vec<u8>) {
    spell_onto(bytes, out);
}

/// Appends the item without its padding, and says whether it was text.
fn fold_any_onto(item: &[u8], out: &mut Vec<u8>) -> bool {
    let item = without_trailing(b"\0", item);
    // A UUID that counts up from 0 is valid UTF-8, of characters that a collation ignores.
    if item.contains(&0) && item.windows(2).any(|pair| pair == b"\0\0") {
        out.extend_from_slice(item);
        return false;
    }
    let Ok(text) = str::from_utf8(item) else {
        out.extend_from_slice(without_trailing(b"\0 ", item));
        return false;
    };
    let start = out.len();
    letters::fold_onto(text, out);
    out.truncate(start + without_trailing(b" ", &out[start..]).len());
    true
}

fn without_trailing<'a>(padding: &[u8], item: &'a [u8]) -> &'a [u8] {
    &item[..item.iter().rposition(|byte| !padding.contains(byte)).map_or(0, |last| last + 1)]
}

/// If `out[start..]` is a decimal number, drops the signs and zeros that do not change its value.
fn respell_number(out: &mut Vec<u8>, start: usize) {
    let (is_negative, digits) = match out[start..].trim_ascii_start() {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] | rest => (false, rest),
    };
    let (whole, rest) = digits.split_at(digits.iter().take_while(|it| it.is_ascii_digit()).count());
    let ([b'.', fraction @ ..] | fraction @ []) = rest else { return };
    if whole.is_empty() && fraction.is_empty() || !fraction.iter().all(u8::is_ascii_digit) {
        return;
    }
    let zeros = whole.iter().take_while(|&&digit| digit == b'0').count();
    let (from, point) = (out.len() - digits.len() + zeros, out.len() - rest.len());
    let places = without_trailing(b"0", fraction).len();
    let to = if places == 0 { point } else { point + 1 + places };
    let (sign, zero) = (is_negative && from < to, from == point);
    out.truncate(to);
    out.drain(start..from);
    for (is_needed, byte) in [(zero, b'0'), (sign, b'-')] {
        if is_needed {
            out.insert(start, byte);
        }
    }
}

/// The bytes of 32 lower-case hexadecimal digits. As in PostgreSQL, braces may enclose them, and a
/// dash may follow any group of four.
#[inline]
fn uuid(text: &[u8]) -> Option<[u8; 16]> {
    let ([b'{', rest @ .., b'}'] | rest) = text;
    if !(32..40).contains(&rest.len()) {
        return None;
    }
    let (mut bytes, mut rest) = ([0; 16], rest);
    for half in bytes.as_chunks_mut().0 {
        let mut groups = [0; 4];
        for group in &mut groups {
            let (own, after) = rest.split_first_chunk()?;
            *group = u32::from_ne_bytes(*own);
            rest = after.strip_prefix(b"-").filter(|more| !more.is_empty()).unwrap_or(after);
        }
        *half = ascii::hexadecimal(groups)?;
    }
    rest.is_empty().then_some(bytes)
}
