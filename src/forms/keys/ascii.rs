//! The usual keys, read sixteen bytes at a time.

use wide::bytemuck::cast;
use wide::{u8x16, u16x8, u32x4};

const LANES: usize = 16;

/// All ones in each lane that is in `low..=high`.
#[inline(always)]
fn between(chunk: u8x16, low: u8, high: u8) -> u8x16 {
    chunk.max(u8x16::splat(low)).min(u8x16::splat(high)).simd_eq(chunk)
}

/// Appends the spelling of printable ASCII that ends in no space, and says whether the item was that.
#[inline(always)]
pub(super) fn fold_onto(item: &[u8], out: &mut Vec<u8>) -> bool {
    let (start, (chunks, rest)) = (out.len(), item.as_chunks());
    let mut s_before = 0;
    let mut fold = |chunk: [u8; LANES], length: usize| {
        let chunk = u8x16::from(chunk);
        let lower = chunk | between(chunk, b'A', b'Z') & u8x16::splat(0x20);
        let is_s = between(lower, b's', b's').to_bitmask();
        let repeats = is_s & (is_s << 1 | s_before);
        s_before = is_s >> (LANES - 1);
        let end = out.len() + length - if repeats == 0 { 0 } else { repeats.count_ones() as usize };
        out.extend_from_slice(&without(lower.to_array(), repeats));
        out.truncate(end);
        between(chunk, b' ', b'~').to_bitmask().trailing_ones() as usize >= length
    };
    let is_done = item.last() != Some(&b' ')
        && chunks.iter().all(|chunk| fold(*chunk, LANES))
        && (rest.is_empty() || fold(last_bytes(item, rest.len()), rest.len()));
    if !is_done {
        out.truncate(start);
    }
    is_done
}

/// The chunk, closed up over the lanes in a bit mask.
#[inline(always)]
fn without(mut chunk: [u8; LANES], mut lanes: u32) -> [u8; LANES] {
    while let Some(last) = lanes.checked_ilog2() {
        let (bytes, after) = (u128::from_le_bytes(chunk), u128::MAX << (8 * last));
        (chunk, lanes) = ((bytes & !after | bytes >> 8 & after).to_le_bytes(), lanes ^ 1 << last);
    }
    chunk
}

/// The item's last `count` bytes, and then zeros. Copying them would be slower.
#[inline(always)]
fn last_bytes(item: &[u8], count: usize) -> [u8; LANES] {
    let word = |bytes: &[u8; 8]| u128::from(u64::from_le_bytes(*bytes));
    let bytes = match (item.last_chunk(), item.first_chunk().zip(item.last_chunk())) {
        (Some(last), _) => u128::from_le_bytes(*last) >> (8 * (LANES - count)),
        (_, Some((first, last))) => word(first) | word(last) << (8 * (count - 8)),
        _ => item.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte)).into(),
    };
    bytes.to_le_bytes()
}

/// The bytes that four groups of four lower-case hexadecimal digits stand for.
#[inline(always)]
pub(super) fn hexadecimal(groups: [u32; 4]) -> Option<[u8; 8]> {
    let digits: u8x16 = cast(u32x4::from(groups));
    let is_letter = between(digits, b'a', b'f');
    let pairs: u16x8 = cast((digits & u8x16::splat(15)) + (is_letter & u8x16::splat(9)));
    let bytes = cast((pairs << 4 | pairs >> 8) & u16x8::splat(0xff));
    let bytes = u8x16::narrow_i16x8(bytes, bytes).to_array();
    bytes.first_chunk().copied().filter(|_| (is_letter | between(digits, b'0', b'9')).all())
}
