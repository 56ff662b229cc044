//! All that a list was built with: a ribbon of its entries, and after that its exceptions.
//!
//! An entry that lies within an exception can be *reinstated*. It is then stored among the
//! exceptions, with a mark, and the narrowest of those that cover an item decides:
//!
//! ```text
//! *.example          entry        b.example      present
//! *.a.example        exception    www.a.example  absent
//! *.ads.a.example    reinstated   ads.a.example  present
//! ```

use smallvec::SmallVec;

use super::ribbon::Ribbon;
use crate::filter::error::{Result, validate};
use crate::filter::parts::budget::MAX_BYTES;
use crate::filter::parts::group::{GROUP, Mask, members};
use crate::filter::parts::hash::{GOLDEN, Hash, Hashing};
use crate::filter::parts::layers::{Layer, Reading, Shape};
use crate::filter::parts::storage::{Mover, Pages, relocate_vec, size_class};
use crate::filter::parts::wire::{Reader, Writer};
use crate::filter::spec::Spec;
use crate::forms::{Entry, Form, Scope, Scopes};

const EXCEPTION_BYTES: u64 = 16;
/// The mark, in a bit of [`Hash::high`] that no hash has set.
pub const REINSTATED: u64 = 1;
/// No form has this scope. Among those of the exceptions, it says that some have the mark.
pub const HAS_REINSTATED: Scope = Scope(u8::MAX);

/// That of an exact entry is its item's.
#[inline(always)]
pub fn entry_hash(hashing: Hashing, entry: Entry) -> Hash {
    let hash = hashing.hash(entry.key);
    Hash { low: hash.low.wrapping_add(u64::from(entry.scope.0).wrapping_mul(GOLDEN)), ..hash }
}

/// It is long at any rate, since a false match with an exception would be a false "absent".
#[inline]
pub fn exception_hash(spec: &Spec, exception: Entry) -> Hash {
    entry_hash(Hashing::Long(spec.seed), exception)
}

/// The hashes of the entries that could cover the items of a group, each with its item's index.
type Candidates = SmallVec<[(Hash, u8); 8 * GROUP]>;

pub struct Listing {
    pub form: Form,
    pub ribbon: Ribbon,
    pub scopes: Scopes,
    /// How many sorted hashes follow the ribbon.
    pub exceptions: u64,
    pub exception_scopes: Scopes,
}

impl Listing {
    pub fn of(form: Form, ribbon: Ribbon, scopes: Scopes) -> Self {
        Self { form, ribbon, scopes, exceptions: 0, exception_scopes: Scopes::default() }
    }

    /// Whether an item's own hash is all that a lookup needs.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.exceptions == 0 && !self.scopes.has_covering()
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        self.ribbon.encode(out);
        out.put(self.exceptions);
        for scopes in [self.scopes, self.exception_scopes] {
            out.put(scopes.iter().count() as u8).extend(scopes.iter().map(|scope| scope.0));
        }
    }

    pub fn decode(form: Form, reader: &mut Reader) -> Result<Self> {
        let (ribbon, exceptions) = (Ribbon::decode(reader)?, reader.get()?);
        validate(exceptions < MAX_BYTES, "a list has too many exceptions")?;
        let mut read_scopes = || {
            let mut scopes = Scopes::default();
            (0..reader.get::<u8>()?)
                .try_for_each(|_| reader.get().map(|it| scopes.insert(Scope(it))))?;
            Ok(scopes)
        };
        let (scopes, exception_scopes) = (read_scopes()?, read_scopes()?);
        Ok(Self { form, ribbon, scopes, exceptions, exception_scopes })
    }
}

impl Shape for Listing {
    fn pages(&self) -> Pages {
        Pages::planned(self.ribbon.bytes() + self.exceptions * EXCEPTION_BYTES)
    }

    fn cells(&self) -> u64 {
        self.ribbon.slots()
    }

    fn cells_per_item(&self) -> u32 {
        1
    }

    fn read(&self, _: &Pages, _fill: u64) -> Reading {
        let candidates = f64::from(self.form.most_candidates(&self.scopes));
        Reading { error: self.ribbon.error() * candidates, items: 0.0 }
    }

    fn side_bytes(&self) -> u64 {
        size_class(size_of_val(&self.ribbon.levels[..]) as u64)
    }

    fn relocate(&mut self, _start: u64, mover: &mut dyn Mover) -> Option<u64> {
        relocate_vec(&mut self.ribbon.levels, mover);
        None
    }
}

impl Layer<Listing> {
    /// The hashes of a group that may be entries.
    pub fn find(&self, hashes: &[Hash]) -> Mask {
        let mut found = 0;
        self.shape.ribbon.find_each(&self.pages, hashes.iter().copied(), |mask, _| found = mask);
        found
    }

    /// The spelt items of a group that an entry may cover, and that are not excepted.
    pub fn find_items(&self, items: &[&[u8]], spec: &Spec) -> Mask {
        let Listing { form, scopes, exceptions, .. } = &self.shape;
        let (mut candidates, hashing) = (Candidates::new(), spec.hashing());
        for (item, index) in items.iter().zip(0..) {
            form.candidates(
                item,
                scopes,
                #[inline(always)]
                |entry| candidates.push((entry_hash(hashing, entry), index)),
            );
        }
        let mut found = if scopes.has_covering() {
            // Most candidates are no entries, and an item needs only one that is.
            let mut left = self.sift(&candidates);
            candidates.clear();
            candidates.extend(left.chunk_by(|a, b| a.1 == b.1).map(|of_item| of_item[0]));
            let found = self.owners_of_entries(&candidates);
            left.retain(|&mut (_, owner)| found >> owner & 1 == 0);
            found | self.owners_of_entries(&left)
        } else {
            self.owners_of_entries(&candidates)
        };
        if *exceptions > 0 {
            let excepted = members(found).filter(|&index| self.is_excepted(items[index], spec));
            excepted.for_each(|index| found ^= 1 << index);
        }
        found
    }

    /// The candidates that are probably entries, and all that are.
    fn sift(&self, candidates: &Candidates) -> Candidates {
        let (mut left, mut done) = (Candidates::new(), 0);
        self.shape.ribbon.sift_each(&self.pages, candidates.iter().map(|it| it.0), |hits, len| {
            members(hits).for_each(|hit| left.push(candidates[done + hit]));
            done += len;
        });
        left
    }

    fn owners_of_entries(&self, candidates: &Candidates) -> Mask {
        let (mut found, mut done) = (0, 0);
        self.shape.ribbon.find_each(&self.pages, candidates.iter().map(|it| it.0), |hits, len| {
            members(hits).for_each(|hit| found |= 1 << candidates[done + hit].1);
            done += len;
        });
        found
    }

    /// The candidates come with the exact one first, and then from the widest to the narrowest.
    fn is_excepted(&self, item: &[u8], spec: &Spec) -> bool {
        let (mut is_excepted, mut is_settled) = (false, false);
        self.shape.form.candidates(item, &self.shape.exception_scopes, |entry| {
            if !is_settled && let Some(mark) = self.mark_of(exception_hash(spec, entry)) {
                (is_excepted, is_settled) = (mark != REINSTATED, entry.scope == Scope::EXACT);
            }
        });
        is_excepted
    }

    /// A binary search with no branch on the comparisons. There is at least one exception.
    fn mark_of(&self, hash: Hash) -> Option<u64> {
        let (start, key) =
            (self.shape.ribbon.bytes(), |it: Hash| u128::from(it.low) << 64 | u128::from(it.high));
        let at = |index: u64| {
            let offset = start + index * EXCEPTION_BYTES;
            key(Hash { low: self.pages.word(offset), high: self.pages.word(offset + 8) })
        };
        let marked = key(hash) | u128::from(REINSTATED);
        let (mut first, mut len) = (0, self.shape.exceptions);
        while len > 1 {
            let middle = first + len / 2;
            first = std::hint::select_unpredictable(at(middle) <= marked, middle, first);
            len -= len / 2;
        }
        let found = at(first);
        (found | u128::from(REINSTATED) == marked).then_some(found as u64 & REINSTATED)
    }
}
