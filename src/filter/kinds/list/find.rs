//! The hot loop: hashes against a ribbon. Their blocks are fetched a group ahead of the test.

use super::ribbon::{BLOCK_SLOTS, BUCKET_SLOTS, Level, Ribbon, bumped, coefficients, fingerprint};
use crate::filter::parts::group::Mask;
use crate::filter::parts::hash::Hash;
use crate::filter::parts::kernel::{Job, Kernel, Portable, dispatch};
use crate::filter::parts::pipeline::pipeline;
use crate::filter::parts::storage::{Pages, prefetch};

impl Ribbon {
    /// Gives `take` the answers and the length of each group.
    #[inline]
    pub fn find_each(
        &self,
        pages: &Pages,
        hashes: impl Iterator<Item = Hash>,
        take: impl FnMut(Mask, usize),
    ) {
        dispatch(Find::<_, _, false> { ribbon: self, pages, hashes, take });
    }

    /// The same by the first eight columns alone, which rule out all but 1 in 256 of the misses. Of a
    /// ribbon with 32 columns, that fetches under half the cache lines.
    #[inline]
    pub fn sift_each(
        &self,
        pages: &Pages,
        hashes: impl Iterator<Item = Hash>,
        take: impl FnMut(Mask, usize),
    ) {
        dispatch(Find::<_, _, true> { ribbon: self, pages, hashes, take });
    }
}

struct Find<'a, H, T, const SIFTS: bool> {
    ribbon: &'a Ribbon,
    pages: &'a Pages,
    hashes: H,
    take: T,
}

impl<H: Iterator<Item = Hash>, T: FnMut(Mask, usize), const SIFTS: bool> Job
    for Find<'_, H, T, SIFTS>
{
    type Output = ();

    #[inline(always)]
    fn run(self, kernel: impl Kernel) {
        let Self { ribbon, pages, hashes, take } = self;
        // A kernel takes eight columns at a time, and so reads a little past the second block.
        let columns = usize::from(ribbon.columns);
        let (levels, span) = (&ribbon.levels[..], 8 * (columns + columns.next_multiple_of(8)));
        pipeline(
            hashes,
            #[inline(always)]
            |hash| request::<SIFTS>(levels, pages, span, hash),
            #[inline(always)]
            |request| match *request {
                Request::Fetching(equation, bytes) => equation.holds(kernel, bytes, SIFTS),
                Request::Answered(is_held) => is_held,
            },
            take,
        );
    }
}

enum Request<'a> {
    /// With the bytes from its first block on.
    Fetching(Equation, &'a [u8]),
    Answered(bool),
}

#[derive(Clone, Copy)]
struct Equation {
    hash: Hash,
    /// Its start, within its first block.
    shift: u32,
    /// Those of that block.
    columns: u32,
}

/// Finds the level that answers for a hash, and starts to fetch `span` bytes there.
#[inline(always)]
fn request<'a, const SIFTS: bool>(
    levels: &[Level],
    pages: &'a Pages,
    span: usize,
    mut hash: Hash,
) -> Request<'a> {
    for level in levels {
        let start = level.start_of(hash);
        let [threshold] = *pages.block(level.thresholds_at + start / BUCKET_SLOTS);
        if start % BUCKET_SLOTS < threshold.into() {
            hash = bumped(hash);
            continue;
        }
        let (block, shift) = (start / BLOCK_SLOTS, (start % BLOCK_SLOTS) as u32);
        let equation = Equation { hash, shift, columns: level.columns_of(block) as u32 };
        let offset = level.offset_of(block);
        let Some(bytes) = pages.rest_of_page(offset).get(..span) else {
            return Request::Answered(equation.holds(
                Portable,
                &across_pages(pages, offset, span),
                SIFTS,
            ));
        };
        if SIFTS {
            let second = 8 * equation.columns as usize;
            [0, 63, second, second + 63].iter().for_each(|&at| prefetch(&bytes[at]));
        } else {
            let mut at = 0;
            while at < span {
                prefetch(&bytes[at]);
                at += 64;
            }
            prefetch(&bytes[span - 1]);
        }
        return Request::Fetching(equation, bytes);
    }
    // No entry was bumped from the last level, and an empty list has no level.
    Request::Answered(false)
}

impl Equation {
    #[inline(always)]
    fn holds(self, kernel: impl Kernel, bytes: &[u8], sifts: bool) -> bool {
        let chosen = u128::from(coefficients(self.hash)) << (self.shift % 64);
        let (masks, columns) = ([chosen as u64, (chosen >> 64) as u64], self.columns as usize);
        let (first, second) = (bytes.as_chunks().0, bytes[8 * columns..].as_chunks().0);
        let wanted = fingerprint(self.hash);
        let wrong = kernel.parities([&first[0], &second[0]], masks) ^ wanted[0] as u8;
        // Nothing branches on the answer if eight columns are all there are. If there are more,
        // nearly every miss ends here.
        if sifts || columns <= 8 || wrong != 0 {
            return wrong.trailing_zeros() as usize >= columns.min(8);
        }
        let (mut wanted, mut wrong) = (u128::from(wanted[1]) << 64 | u128::from(wanted[0]), 0);
        for step in 1..columns.div_ceil(8) {
            wanted >>= 8;
            let in_use = !u32::MAX.unbounded_shl((columns - 8 * step) as u32) as u8;
            wrong |=
                (kernel.parities([&first[step], &second[step]], masks) ^ wanted as u8) & in_use;
        }
        wrong == 0
    }
}

/// A copy of `span` bytes that do not lie within one page, with zeros past the last.
#[cold]
fn across_pages(pages: &Pages, offset: u64, span: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    pages.read(offset..pages.len().min(offset + span as u64), &mut bytes);
    bytes.resize(span, 0);
    bytes
}
