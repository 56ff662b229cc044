//! A whole leaf as an array of its entries, which is how it is built, split and validated.

use std::hint::select_unpredictable;

use super::{
    COUNT_WORDS, CROWDED, Leaf, LeafCodec, RUN_BITS, RUNS, RUNS_PER_COUNT, WIDEST_SLOT, bits_at,
    len, room_for, slots_start,
};
use crate::filter::error::{Error, Result, validate};
use crate::filter::parts::group::members;
use crate::filter::parts::kernel::bits_set;
use crate::filter::parts::storage::{reserve, with_capacity};

/// An entry with no remainder left is its run and this. It matches the whole run.
const SPENT: u64 = 1 << 55;

/// The first and the last word that an entry matches.
fn span(entry: u64) -> (u64, u64) {
    (entry & (entry - 1), entry | (entry - 1))
}

fn is_spent(entry: u64) -> bool {
    entry << RUN_BITS == SPENT << RUN_BITS
}

/// The counts that start the leaf of these entries.
fn counts_of(entries: &[u64]) -> [[u8; 2]; 8] {
    std::array::from_fn(|group| {
        let is_counted = |&entry: &u64| (entry >> WIDEST_SLOT) as usize / RUNS_PER_COUNT <= group;
        (entries.partition_point(is_counted) as u16).to_le_bytes()
    })
}

/// The index and the run of each entry. The zeros before an entry's 1 count its run.
#[inline(always)]
fn runs(leaf: &[u8]) -> impl Iterator<Item = (usize, usize)> {
    let bitmap = leaf.as_chunks().0[COUNT_WORDS..slots_start(len(leaf))].iter().enumerate();
    let bits = bitmap
        .flat_map(|(at, &word)| members(u64::from_le_bytes(word)).map(move |bit| 64 * at + bit));
    bits.enumerate().map(|(index, bit)| (index, bit - index))
}

impl LeafCodec {
    #[inline(always)]
    fn entry(self, leaf: &[u8], first_slot_bit: usize, (index, run): (usize, usize)) -> u64 {
        let slot = bits_at(leaf, first_slot_bit + index * usize::from(self.width));
        (run as u64) << WIDEST_SLOT | slot << (64 - self.width) >> RUN_BITS
    }

    /// Gives the entries, in order.
    #[inline(always)]
    pub fn for_each_entry(self, leaf: &[u8], mut take: impl FnMut(u64)) {
        let start = self.slot_bit(leaf, 0);
        runs(leaf).for_each(|it| take(self.entry(leaf, start, it)));
    }

    /// Gives, in order, the entries whose remainders have at most `most_bits`. Few are expected to,
    /// so all the slots of one read are tested at once, and only a match has its run looked up.
    pub fn for_each_short_entry(self, leaf: &[u8], most_bits: u32, mut take: impl FnMut(u64)) {
        let (width, per_read) = (usize::from(self.width), usize::from(self.slots_per_read));
        let (tops, len) = (self.ones << (width - 1), len(leaf));
        // The marker of a longer remainder is among these, so adding them carries into its slot's top bit.
        let late_bits = (!(u64::MAX << (width - 1))).unbounded_shr(most_bits) * self.ones;
        let (start, mut runs) = (self.slot_bit(leaf, 0), runs(leaf));
        for first in (0..len).step_by(per_read) {
            let short =
                !((bits_at(leaf, start + first * width) & late_bits) + (tops - self.ones)) & tops;
            for index in members(short).map(|top| first + top / width).take_while(|&it| it < len) {
                if let Some(found) = runs.find(|it| it.0 == index) {
                    take(self.entry(leaf, start, found));
                }
            }
        }
    }

    pub fn entries(self, leaf: &[u8]) -> Result<Vec<u64>> {
        let mut entries = with_capacity(len(leaf))?;
        entries.resize(len(leaf), 0);
        // A push would store the length each time.
        let mut places = entries.iter_mut();
        self.for_each_entry(leaf, |entry| places.next().map_or((), |place| *place = entry));
        Ok(entries)
    }

    /// The leaf of entries that are in order, and of which none is a prefix of another.
    pub fn build(self, entries: &[u64]) -> Result<Leaf> {
        let (start, width) = (slots_start(entries.len()), usize::from(self.width));
        let mut leaf = room_for(self.bytes_for(entries.len()))?;
        let (bitmap, slots) =
            leaf.as_chunks_mut().0[COUNT_WORDS..].split_at_mut(start - COUNT_WORDS);
        // A word is gathered in a register and stored after each entry, so there is no branch to guess.
        let (mut ones, mut ones_at, mut pending) = (0u64, 0, 0u64);
        for (index, &entry) in entries.iter().enumerate() {
            let bit = (entry >> WIDEST_SLOT) as usize + index;
            ones = select_unpredictable(bit / 64 == ones_at, ones, 0) | 1 << (bit % 64);
            ones_at = bit / 64;
            bitmap[ones_at] = ones.to_le_bytes();
            let (slot, bit) = (entry << RUN_BITS >> (64 - width), index * width);
            pending |= slot << (bit % 64);
            slots[bit / 64] = pending.to_le_bytes();
            pending =
                select_unpredictable(bit % 64 + width >= 64, slot >> 1 >> (63 - bit % 64), pending);
        }
        if pending != 0 {
            slots[entries.len() * width / 64] = pending.to_le_bytes();
        }
        leaf[..8 * COUNT_WORDS].copy_from_slice(counts_of(entries).as_flattened());
        Ok(leaf)
    }

    /// The two leaves that are one bit deeper. Each remainder gives its first bit to
    /// the run, and an entry that has none goes into both the runs that it could be in.
    pub fn split(self, leaf: &[u8]) -> Result<[Leaf; 2]> {
        let mut entries = self.entries(leaf)?;
        let spent = entries.iter().filter(|&&entry| is_spent(entry)).count();
        reserve(&mut entries, spent)?;
        let mut in_low = entries.partition_point(|entry| entry >> 63 == 0);
        let mut before = entries.len();
        while let Some(at) = entries[..before].iter().rposition(|&entry| is_spent(entry)) {
            entries.insert(at, entries[at] - SPENT / 2);
            entries[at + 1] += SPENT / 2;
            (in_low, before) = (in_low + usize::from(entries[at] >> 63 == 0), at);
        }
        entries.iter_mut().for_each(|entry| *entry <<= 1);
        Ok([self.build(&entries[..in_low])?, self.build(&entries[in_low..])?])
    }

    /// Takes a leaf from the front of `bytes`, and gives it with its entries.
    pub fn read(self, bytes: &mut &[u8]) -> Result<(Leaf, Vec<u64>)> {
        let stated = bytes.get(..8 * COUNT_WORDS).map(|counts| self.bytes_for(len(counts)));
        let stored = stated
            .and_then(|used| bytes.split_off(..used))
            .ok_or(Error::Damaged("a leaf is cut short"))?;
        let (len, slots_end) = (len(stored), self.slot_bit(stored, len(stored) as u16));
        let bitmap = &stored[8 * COUNT_WORDS..8 * slots_start(len)];
        let is_tidy = bits_set(bitmap) == len as u64
            && bits_at(bitmap, RUNS + len - 1) == 0
            && (slots_end.is_multiple_of(64) || bits_at(stored, slots_end) == 0);
        validate(is_tidy, "a leaf's counts disagree")?;
        let entries = self.entries(stored)?;
        let sound = entries.iter().fold(true, |all, &entry| all & (entry << RUN_BITS != 0))
            && entries.is_sorted_by(|&a, &b| span(a).1 < span(b).0)
            && (len <= CROWDED || entries.iter().filter(|&&it| !is_spent(it)).count() <= CROWDED);
        validate(sound, "a leaf's entries are impossible")?;
        validate(
            stored.starts_with(counts_of(&entries).as_flattened()),
            "a leaf's counts disagree",
        )?;
        let mut leaf = room_for(stored.len())?;
        leaf[..stored.len()].copy_from_slice(stored);
        Ok((leaf, entries))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::super::locate;
    use super::*;
    use crate::filter::parts::kernel::Portable;

    #[test]
    fn the_short_entries_are_exactly_those_with_few_enough_bits() {
        let mut random = fastrand::Rng::with_seed(14);
        for (width, len) in
            (2..=WIDEST_SLOT).flat_map(|width| [0, 1, 40, 600].map(|it| (width, it)))
        {
            let entries = BTreeSet::from_iter((0..len).map(|_| {
                let marker = random.u8(WIDEST_SLOT - width..WIDEST_SLOT);
                (random.u64(..) >> marker | 1) << marker
            }));
            let codec = LeafCodec::new(width);
            let leaf = codec.build(&Vec::from_iter(entries.clone())).unwrap();
            for most_bits in 0..70 {
                let mut found = Vec::new();
                codec.for_each_short_entry(&leaf, most_bits, |entry| found.push(entry));
                let short = entries.iter().filter(|it| 55 - it.trailing_zeros() <= most_bits);
                assert!(short.eq(&found), "width {width}, {len} entries, {most_bits} bits");
            }
        }
    }

    #[test]
    fn a_split_changes_no_answer_even_once_remainders_are_spent() {
        let (codec, mut random) = (LeafCodec::new(4), fastrand::Rng::with_seed(13));
        let holds = |leaf: &[u8], rest| codec.search(leaf, locate(Portable, leaf, rest), rest).0;
        let entries: BTreeSet<_> = (0..400).map(|_| (random.u64(..) >> 52 | 1) << 52).collect();
        let mut leaf = codec.build(&Vec::from_iter(entries)).unwrap();
        for _ in 0..7 {
            let halves = codec.split(&leaf).unwrap();
            for rest in (0..5000).map(|_| random.u64(..)) {
                assert_eq!(holds(&halves[(rest >> 63) as usize], rest << 1), holds(&leaf, rest));
            }
            [leaf, _] = halves;
        }
        assert!(len(&leaf) > 0 && codec.entries(&leaf).unwrap().into_iter().all(is_spent));
    }
}
