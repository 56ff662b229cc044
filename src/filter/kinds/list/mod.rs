//! The list: a filter that is built from all of its entries at once.
//!
//! A Bloom filter must be ready for any item, and pays 1.44 times log₂(1 / rate) bits for each. Entries
//! that are known beforehand can be solved for, in a [`ribbon`] that takes hardly more than log₂(1 / rate).
//!
//! An item is present if an entry covers it and it is not excepted, or if it was added later. A
//! ribbon cannot change, so later items go to an ordinary Bloom filter, which has a small share of
//! the rate and grows as they come.

mod draft;
mod find;
mod listing;
mod ribbon;
mod solve;

pub use draft::Draft;
pub use listing::entry_hash;
pub use solve::SEGMENT_SLOTS;

use arrayvec::ArrayVec;

use super::bloom::Bloom;
use super::contract::{Add, Answer, Store};
use crate::filter::error::{Result, validate};
use crate::filter::figures::{Figures, LayerReport};
use crate::filter::parts::answers::{Adding, Answers, Outcome};
use crate::filter::parts::budget::Beside;
use crate::filter::parts::group::{Added, GROUP, Group, Mask, first, members, next_group};
use crate::filter::parts::hash::{Hash, Hashing};
use crate::filter::parts::layers::{FILTER_BYTES, Layer, Layers, Plan, Shape, State};
use crate::filter::parts::storage::{Mover, size_class};
use crate::filter::parts::wire::{Reader, Writer};
use crate::filter::spec::{Kind, Spec};
use crate::forms::Scopes;
use listing::{HAS_REINSTATED, Listing};

/// The share of the rate that is kept for later adds. It costs each entry a tenth of a bit.
const LATER_SHARE: f64 = 1.0 / 16.0;
/// Small, since most lists never get an add.
const LATER_CAPACITY: u64 = 16;
/// More than a layer of that capacity takes at any rate.
const MOST_LATER_BYTES: u64 = 4096;

pub struct List {
    listed: Layer<Listing>,
    /// Its state is that of the whole list.
    later: Bloom,
}

fn plan_for(spec: &Spec) -> Plan {
    let spare = spec.error * LATER_SHARE;
    Plan { capacity: spec.capacity, error: spec.error - spare, spare }
}

/// The Bloom filter is given the list's hashes, so only its sizing and growth follow from this.
fn later_spec(spec: &Spec) -> Spec {
    Spec::new(Kind::Bloom, plan_for(spec).spare, LATER_CAPACITY)
}

/// Calls `take` with each group of items, while it returns true.
fn in_groups<'a>(items: impl Iterator<Item = &'a [u8]>, mut take: impl FnMut(&[&'a [u8]]) -> bool) {
    let (mut items, mut group) = (items.fuse(), ArrayVec::<_, GROUP>::new());
    loop {
        group.clear();
        group.extend(items.by_ref().take(GROUP));
        if group.is_empty() || !take(&group) {
            return;
        }
    }
}

fn hashes_of(items: &[&[u8]], spec: &Spec) -> Group {
    let mut hashes = Group::new();
    next_group(spec.hashing(), &mut items.iter().copied(), &mut hashes);
    hashes
}

impl List {
    fn of(listed: Layer<Listing>, spec: &Spec) -> Result<Self> {
        Ok(Self { listed, later: Bloom::planned(&later_spec(spec))? })
    }

    /// Whether it needs format version 4. An older reader would call such entries absent.
    pub fn has_reinstated(&self) -> bool {
        self.listed.shape.exception_scopes.contains(HAS_REINSTATED)
    }

    /// Most lists have none, and need not ask for them. The bits decide, for a stored count may be wrong.
    #[inline]
    fn has_later_items(&self) -> bool {
        let [only] = &self.later.layers[..] else { return true };
        only.shape.overflow.is_some()
            || only.pages.rest_of_page(0).iter().fold(0, |any, byte| any | byte) != 0
    }

    fn bytes_beside_later(&self) -> u64 {
        self.footprint() - self.later.footprint()
    }

    fn find_items(&self, items: &[&[u8]], spec: &Spec) -> Mask {
        if self.listed.shape.is_plain() {
            return self.find(&hashes_of(items, spec), spec, 0);
        }
        let later =
            self.has_later_items().then(|| self.later.find(&hashes_of(items, spec), spec, 0));
        self.listed.find_items(items, spec) | later.unwrap_or(0)
    }

    fn add_items(&mut self, items: &[&[u8]], spec: &Spec, adding: &Adding) -> Added {
        let hashes = hashes_of(items, spec);
        if self.listed.shape.is_plain() {
            return self.add(&hashes, spec, adding);
        }
        self.add_unlisted(&hashes, self.listed.find_items(items, spec), spec, adding)
    }

    fn add_unlisted(
        &mut self,
        hashes: &[Hash],
        listed: Mask,
        spec: &Spec,
        adding: &Adding,
    ) -> Added {
        let places: ArrayVec<usize, GROUP> = members(first(hashes.len()) & !listed).collect();
        let unlisted: Group = places.iter().map(|&place| hashes[place]).collect();
        let budget = &Beside { budget: adding.budget, bytes: self.bytes_beside_later() };
        let added = self.later.add(&unlisted, &later_spec(spec), &Adding { budget, ..*adding });
        let in_group = |mask| members(mask).fold(0, |all, index| all | 1 << places[index]);
        Added {
            taken: places.get(added.taken).copied().unwrap_or(hashes.len()),
            new: in_group(added.new),
            changed: in_group(added.changed),
            refusal: added.refusal,
        }
    }
}

/// Hashes are enough only for a [plain](Listing::is_plain) list, so the methods that take items choose.
impl Answer for List {
    fn find(&self, hashes: &[Hash], spec: &Spec, now: u64) -> Mask {
        let later = self.has_later_items().then(|| self.later.find(hashes, spec, now));
        self.listed.find(hashes) | later.unwrap_or(0)
    }

    #[inline]
    fn find_one(&self, item: &[u8], spec: &Spec, _now: u64) -> bool {
        self.find_items(&[item], spec) != 0
    }

    #[inline]
    fn find_each<'a>(
        &self,
        items: impl Iterator<Item = &'a [u8]>,
        spec: &Spec,
        _now: u64,
    ) -> Answers {
        let (Layer { shape, pages, .. }, mut answers) = (&self.listed, Answers::default());
        if shape.is_plain() && !self.has_later_items() {
            let (seed, take) = (spec.seed, |found, len| answers.push(found, len));
            // Each hash gets a loop of its own, with no choice inside.
            if let Hashing::Short(_) = spec.hashing() {
                shape.ribbon.find_each(pages, items.map(move |item| Hash::short(item, seed)), take);
            } else {
                shape.ribbon.find_each(pages, items.map(move |item| Hash::long(item, seed)), take);
            }
        } else {
            in_groups(items, |items| {
                answers.push(self.find_items(items, spec), items.len());
                true
            });
        }
        answers
    }

    fn figures(&self, spec: &Spec, now: u64) -> Figures {
        let later = self.later.figures(spec, now);
        let items = self.listed.items.saturating_add(later.items);
        Figures { items, capacity: items.max(spec.capacity), layers: 1, ..Figures::default() }
    }

    fn report(&self, spec: &Spec, now: u64) -> Result<Vec<LayerReport>> {
        let listed = LayerReport {
            current_error: self.listed.reading().error,
            ..LayerReport::planned(&self.listed, self.listed.items)
        };
        let later = self.later.report(spec, now)?.into_iter().filter(|layer| layer.items > 0);
        Ok(std::iter::once(listed).chain(later).collect())
    }
}

impl Add for List {
    /// The list with no entries, as clearing leaves it.
    fn planned(spec: &Spec) -> Result<Self> {
        Self::of(Draft::new(spec, Scopes::default()).into_layer(), spec)
    }

    fn scaled_capacity(&self, spec: &Spec, byte_limit: u64) -> u64 {
        let room = byte_limit.saturating_sub(self.bytes_beside_later());
        self.listed.items.saturating_add(self.later.scaled_capacity(&later_spec(spec), room))
    }

    fn add(&mut self, hashes: &[Hash], spec: &Spec, adding: &Adding) -> Added {
        self.add_unlisted(hashes, self.listed.find(hashes), spec, adding)
    }

    fn add_one(&mut self, item: &[u8], spec: &Spec, adding: &Adding) -> Added {
        self.add_items(&[item], spec, adding)
    }

    fn add_each<'a>(
        &mut self,
        items: impl Iterator<Item = &'a [u8]>,
        spec: &Spec,
        adding: &Adding,
        outcome: &mut Outcome<Answers>,
    ) {
        in_groups(items, |items| {
            outcome.push(self.add_items(items, spec, adding));
            outcome.refusal.is_none()
        });
    }
}

impl Store for List {
    fn encode(&self, spec: &Spec, out: &mut Vec<u8>) {
        self.listed.shape.encode(out.put(self.listed.items));
        self.later.encode(&later_spec(spec), out);
    }

    fn decode(spec: &Spec, reader: &mut Reader) -> Result<Self> {
        let (items, listing) = (reader.tally()?, Listing::decode(spec.form, reader)?);
        let listed = Layer { items, ..Layer::planned(plan_for(spec), listing) };
        let later = Bloom::decode(&later_spec(spec), reader)?;
        validate(
            later.layers[0].pages.len() <= MOST_LATER_BYTES,
            "a list's first later layer is too large",
        )?;
        Ok(Self { listed, later })
    }
}

impl Layers for List {
    fn depth(&self) -> usize {
        1 + self.later.depth()
    }

    fn layer(&self, index: usize) -> &Layer<dyn Shape> {
        if index == 0 { &self.listed } else { self.later.layer(index - 1) }
    }

    fn layer_mut(&mut self, index: usize) -> &mut Layer<dyn Shape> {
        if index == 0 { &mut self.listed } else { self.later.layer_mut(index - 1) }
    }

    fn state(&self) -> &State {
        &self.later.state
    }

    fn state_mut(&mut self) -> &mut State {
        &mut self.later.state
    }

    fn footprint(&self) -> u64 {
        let own = size_class(size_of::<Self>() as u64) - size_of_val(&self.listed) as u64;
        let later = self.later.layers.iter().map(Layer::footprint);
        later.fold(FILTER_BYTES + own + self.listed.footprint(), u64::saturating_add)
    }

    fn relocate_layers(&mut self, mover: &mut dyn Mover) {
        self.later.relocate_layers(mover);
    }
}
