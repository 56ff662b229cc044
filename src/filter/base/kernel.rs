//! Testing and setting an item's bits in one block: portably, or all at once with AVX2.

use bitvec::prelude::*;

/// 512 bits; bit `n` is `1 << (n % 8)` of byte `n / 8`.
pub type Block = [u8; 64];

/// The first `count` cell numbers packed in `cells`, at nine bits each.
#[inline(always)]
pub fn cell_numbers(cells: u64, count: u8) -> impl Iterator<Item = usize> {
    (0..count).map(move |index| (cells >> (9 * index) & 511) as usize)
}

pub trait Kernel: Copy {
    /// Whether the first `count` bits numbered in `cells` are all set.
    fn holds(self, block: &Block, cells: u64, count: u8) -> bool;

    /// Sets those bits, and returns how many were clear. If none were, nothing
    /// is written, so that a repeat does not dirty a page that a fork shares.
    fn set(self, block: &mut Block, cells: u64, count: u8) -> u64;

    /// The position of the set bit that has `rank` set bits below it.
    #[inline(always)]
    fn select(self, word: u64, rank: u32) -> u32 {
        const ONES: u64 = u64::MAX / 0xff;
        // Counts the bytes, each a running total, that are no more than `rank`.
        let up_to = |totals: u64, rank: u64| {
            ((((rank * ONES) | (ONES << 7)) - totals) & (ONES << 7)).count_ones()
        };
        let pairs = word - (word >> 1 & (ONES * 0x55));
        let nibbles = (pairs & (ONES * 0x33)) + (pairs >> 2 & (ONES * 0x33));
        let totals = ((nibbles + (nibbles >> 4)) & (ONES * 0x0f)).wrapping_mul(ONES);
        let start = 8 * up_to(totals, rank.into());
        // The same again, with the bits of that byte spread over a word.
        let spread = ((word >> start & 0xff) * ONES) & 0x8040_2010_0804_0201;
        let bits = (spread + ONES * 0x7f) >> 7 & ONES;
        start + up_to(bits.wrapping_mul(ONES), u64::from(rank) - (totals << 8 >> start & 0xff))
    }
}

pub fn bits_set(bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks();
    let in_words = words.iter().map(|&word| u64::from(u64::from_ne_bytes(word).count_ones()));
    in_words.sum::<u64>() + rest.view_bits::<Lsb0>().count_ones() as u64
}

/// A loop that is compiled once for each kernel.
pub trait Job {
    type Output;

    /// Must be `#[inline(always)]`, to take on the kernel's CPU features.
    fn run(self, kernel: impl Kernel) -> Self::Output;
}

/// Runs the job with the best kernel that this CPU has.
#[inline]
pub fn dispatch<J: Job>(job: J) -> J::Output {
    #[cfg(all(target_arch = "x86_64", not(feature = "portable-kernel")))]
    if let Some(kernel) = avx2::Avx2::detect() {
        return kernel.run(job);
    }
    job.run(Portable)
}

/// The kernel in use on this CPU.
pub fn kernel_name() -> &'static str {
    #[cfg(all(target_arch = "x86_64", not(feature = "portable-kernel")))]
    if avx2::Avx2::detect().is_some() {
        return "avx2";
    }
    "portable"
}

#[derive(Clone, Copy)]
pub struct Portable;

impl Kernel for Portable {
    #[inline(always)]
    fn holds(self, block: &Block, cells: u64, count: u8) -> bool {
        let words = block.as_chunks().0;
        let shifted = |cell: usize| u64::from_le_bytes(words[cell / 64]) >> (cell % 64);
        cell_numbers(cells, count).fold(1, |all, cell| all & shifted(cell)) == 1
    }

    #[inline(always)]
    fn set(self, block: &mut Block, cells: u64, count: u8) -> u64 {
        if self.holds(block, cells, count) {
            return 0;
        }
        let bits = block.view_bits_mut::<Lsb0>();
        cell_numbers(cells, count).map(|cell| u64::from(!bits.replace(cell, true))).sum()
    }
}

#[cfg(all(target_arch = "x86_64", not(feature = "portable-kernel")))]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{Block, Job, Kernel};

    /// Exists only on a CPU with AVX2, BMI and POPCNT.
    #[derive(Clone, Copy)]
    pub struct Avx2(());

    impl Avx2 {
        #[inline]
        pub fn detect() -> Option<Self> {
            let available = is_x86_feature_detected!("avx2")
                && is_x86_feature_detected!("bmi1")
                && is_x86_feature_detected!("bmi2")
                && is_x86_feature_detected!("popcnt");
            available.then_some(Self(()))
        }

        #[inline]
        pub fn run<J: Job>(self, job: J) -> J::Output {
            #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
            fn with_features<J: Job>(kernel: Avx2, job: J) -> J::Output {
                job.run(kernel)
            }
            // SAFETY: `self` proves that the CPU has these features.
            unsafe { with_features(self, job) }
        }
    }

    impl Kernel for Avx2 {
        #[inline(always)]
        fn holds(self, block: &Block, cells: u64, count: u8) -> bool {
            // SAFETY: `self` proves AVX2, and the two unaligned loads cover `block` exactly.
            let set = unsafe {
                // Cell `i` starts at bit 9·i, which is bit `i` of byte `i`.
                let byte_pairs =
                    _mm256_setr_epi32(0x100, 0x201, 0x302, 0x403, 0x504, 0x605, 0x706, 0);
                let pairs = _mm256_shuffle_epi8(_mm256_set1_epi64x(cells as i64), byte_pairs);
                let cells = _mm256_srlv_epi32(pairs, _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
                // Bits 5 to 7 pick a word in each half of the block, and bit 8 the half.
                let word = _mm256_srli_epi32::<5>(cells);
                let low = _mm256_permutevar8x32_ps(_mm256_loadu_ps(block.as_ptr().cast()), word);
                let high =
                    _mm256_permutevar8x32_ps(_mm256_loadu_ps(block[32..].as_ptr().cast()), word);
                let half = _mm256_castsi256_ps(_mm256_slli_epi32::<23>(cells));
                let words = _mm256_castps_si256(_mm256_blendv_ps(low, high, half));
                let to_top = _mm256_andnot_si256(cells, _mm256_set1_epi32(31));
                _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_sllv_epi32(words, to_top)))
            };
            !set & ((1 << count) - 1) == 0
        }

        #[inline(always)]
        fn set(self, block: &mut Block, cells: u64, count: u8) -> u64 {
            let halves = block.as_mut_ptr().cast::<__m256i>();
            // SAFETY: `self` proves AVX2, and the two unaligned halves cover `block` exactly.
            unsafe {
                let starts =
                    [_mm256_setr_epi64x(0, 64, 128, 192), _mm256_setr_epi64x(256, 320, 384, 448)];
                let (mut cells, mut wanted) =
                    (_mm256_set1_epi64x(cells as i64), [_mm256_setzero_si256(); 2]);
                for _ in 0..count {
                    let cell = _mm256_and_si256(cells, _mm256_set1_epi64x(511));
                    // A shift of 64 or more gives zero, so only the cell's own word gets the bit.
                    for half in 0..2 {
                        let bit = _mm256_sllv_epi64(
                            _mm256_set1_epi64x(1),
                            _mm256_xor_si256(cell, starts[half]),
                        );
                        wanted[half] = _mm256_or_si256(wanted[half], bit);
                    }
                    cells = _mm256_srli_epi64::<9>(cells);
                }
                let old = [_mm256_loadu_si256(halves), _mm256_loadu_si256(halves.add(1))];
                let fresh = [
                    _mm256_andnot_si256(old[0], wanted[0]),
                    _mm256_andnot_si256(old[1], wanted[1]),
                ];
                let words: [u64; 8] = std::mem::transmute(fresh);
                let filled = words.iter().map(|word| u64::from(word.count_ones())).sum();
                if filled > 0 {
                    _mm256_storeu_si256(halves, _mm256_or_si256(old[0], wanted[0]));
                    _mm256_storeu_si256(halves.add(1), _mm256_or_si256(old[1], wanted[1]));
                }
                filled
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Holds(Block, u64, u8);

    impl Job for Holds {
        type Output = bool;

        #[inline(always)]
        fn run(self, kernel: impl Kernel) -> bool {
            kernel.holds(&self.0, self.1, self.2)
        }
    }

    struct Set<'a>(&'a mut Block, u64, u8);

    impl Job for Set<'_> {
        type Output = u64;

        #[inline(always)]
        fn run(self, kernel: impl Kernel) -> u64 {
            kernel.set(self.0, self.1, self.2)
        }
    }

    #[test]
    fn every_kernel_sets_the_same_bits() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let (mut portable, mut best) = ([0; 64], [0; 64]);
            for _ in 0..200 {
                let (cells, count) = (random.u64(..), random.u8(1..=7));
                assert_eq!(
                    dispatch(Set(&mut best, cells, count)),
                    Portable.set(&mut portable, cells, count)
                );
                assert_eq!(best, portable, "{}", kernel_name());
            }
        }
    }

    #[test]
    fn every_kernel_reads_exactly_the_bits_that_were_set() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let (cells, count) = (random.u64(..), random.u8(1..=7));
            let mut wanted = [0; 64];
            let newly_set = Portable.set(&mut wanted, cells, count);
            assert_eq!(
                newly_set,
                wanted.iter().map(|byte| u64::from(byte.count_ones())).sum::<u64>()
            );
            assert!(Portable.holds(&wanted, cells, count) && dispatch(Holds(wanted, cells, count)));
            for bit in 0..512 {
                let mut block = [0xff; 64];
                block[bit / 8] ^= 1 << (bit % 8);
                let expected = wanted[bit / 8] >> (bit % 8) & 1 == 0;
                assert_eq!(Portable.holds(&block, cells, count), expected);
                assert_eq!(dispatch(Holds(block, cells, count)), expected, "{}", kernel_name());
            }
        }
    }
}
