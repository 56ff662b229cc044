//! The small stage of a window filter: whole hashes, in a sorted *run* for each generation.
//!
//! ```text
//! five lengths of 12 bits │ the newest generation's run │ … │ the oldest's │ the lead, if there is one
//! ```
//!
//! So an age takes no room beside its hash, which at usual rates is one word.

use std::array::from_fn;

use super::generations::{LIVE_GENERATIONS, generation_at, is_live, refreshes, start_of};
use super::{Sizing, Window};
use crate::filter::error::{Result, validate};
use crate::filter::figures::{Figures, LayerReport};
use crate::filter::kinds::contract::Add;
use crate::filter::kinds::stages::{HASHES, Small, UNKNOWN_STAGE};
use crate::filter::parts::answers::Adding;
use crate::filter::parts::budget::{Budget, Unlimited};
use crate::filter::parts::group::Effect;
use crate::filter::parts::hash::Hash;
use crate::filter::parts::hash_array::{
    BOOKKEEPING_BYTES, Entry, HashArray, MOST_HASHES, Width, layer_bytes, usual_limit,
};
use crate::filter::parts::layers::Layers;
use crate::filter::parts::storage::{Mover, concat, size_class};
use crate::filter::parts::wire::{Reader, Writer};
use crate::filter::spec::Spec;

const AGES: usize = LIVE_GENERATIONS as usize;
const LENGTH_BITS: usize = 12;
const _: () = assert!(Width::Wide as u64 * MOST_HASHES < 1 << LENGTH_BITS);

/// The words of each age.
type Runs<'a> = [&'a [u64]; AGES];

/// The array's tally is the newest generation. With `WHILE_SMALLER`, which came with format 4, the
/// stage goes on past the usual limit for as long as layers would take more memory.
#[derive(Default)]
pub struct AgedHashes<const WHILE_SMALLER: bool = true>(HashArray);

fn pack(runs: Runs, lead: u64) -> Result<Box<[u64]>> {
    let lengths = runs.iter().rev().fold(0, |all, run| all << LENGTH_BITS | run.len() as u64);
    let ([a, b, c, d, e], lead) = (runs, Some(lead).filter(|&lead| lead > 0));
    concat(&[&[lengths], a, b, c, d, e, lead.as_slice()])
}

impl<const WHILE_SMALLER: bool> AgedHashes<WHILE_SMALLER> {
    pub fn newest_generation(&self) -> u64 {
        self.0.tally()
    }

    /// The runs, and the lead.
    #[inline]
    fn unpack(&self) -> (Runs<'_>, u64) {
        let (lengths, mut rest) = self.0.words.split_first().unwrap_or((&0, &[]));
        let length = |age| (lengths >> (age * LENGTH_BITS)) as usize % (1 << LENGTH_BITS);
        let runs = from_fn(|age| rest.split_off(..length(age)).unwrap_or_default());
        (runs, rest.first().copied().unwrap_or(0))
    }

    pub fn lead(&self) -> u64 {
        self.unpack().1
    }

    /// If there is no memory for the lead, it is dropped, which only makes items stay longer.
    pub fn set_lead(&mut self, lead: u64) {
        if lead != self.lead() {
            _ = pack(self.unpack().0, lead).and_then(|words| self.0.replace(words, &Unlimited));
        }
    }

    /// The runs that have not expired by `now`.
    fn live(&self, spec: &Spec, now: u64) -> impl Iterator<Item = &[u64]> {
        let (newest, generation) = (self.newest_generation(), generation_at(spec, now));
        let runs = (0..).zip(self.unpack().0);
        runs.filter(move |(age, _)| is_live(newest, generation + age)).map(|(_, run)| run)
    }

    /// Oldest first, each tagged with its age.
    fn entries(&self, spec: &Spec) -> impl Iterator<Item = Entry> + Clone {
        let (width, runs) = (Width::of(spec.hashing()), self.unpack().0.into_iter().enumerate());
        runs.rev().flat_map(move |(age, run)| {
            width.entries(run).map(move |entry| Entry { tag: age as u64, ..entry })
        })
    }

    /// The most hashes that it may ever have.
    fn limit(spec: &Spec) -> usize {
        let most = spec.capacity.min(MOST_HASHES) as usize;
        if WHILE_SMALLER { most } else { usual_limit(spec.capacity, spec.error) }
    }

    fn can_hold<Z: Sizing>(runs: Runs, spec: &Spec) -> bool {
        let words: usize = runs.iter().map(|run| run.len()).sum();
        let hashes = words / Width::of(spec.hashing()) as usize;
        let is_smaller = || {
            let (plan, layers) = (Z::reserved(spec), runs.iter().filter(|run| !run.is_empty()));
            let for_each = layer_bytes(plan.capacity, plan.error) + BOOKKEEPING_BYTES;
            size_class(8 * (1 + words as u64)) <= layers.count() as u64 * for_each
        };
        hashes <= usual_limit(spec.capacity, spec.error)
            || (hashes <= Self::limit(spec) && is_smaller())
    }
}

impl<Z: Sizing, const WHILE_SMALLER: bool> Small<Window<Z>> for AgedHashes<WHILE_SMALLER> {
    fn empty(_: &Spec) -> Option<Self> {
        Some(Self::default())
    }

    fn holds(&self, hash: Hash, spec: &Spec, now: u64) -> bool {
        self.live(spec, now).any(|run| Width::of(spec.hashing()).search(run, hash).is_ok())
    }

    fn add(&mut self, hash: Hash, spec: &Spec, adding: &Adding) -> Result<Option<Effect>> {
        let generation = generation_at(spec, adding.now).max(self.newest_generation());
        let (elapsed, width) = (generation - self.newest_generation(), Width::of(spec.hashing()));
        let (before, lead) = self.unpack();
        let mut runs: Runs = from_fn(|age| {
            (age as u64).checked_sub(elapsed).map_or(&[][..], |it| before[it as usize])
        });
        let known = (0..AGES).find_map(|age| Some((age, width.search(runs[age], hash).ok()?.0)));
        let without;
        match known {
            Some((age, _)) if age == 0 || !refreshes(spec) => return Ok(Some(Effect::Unchanged)),
            Some((age, at)) => {
                let (before, rest) = runs[age].split_at(at * width as usize);
                without = concat(&[before, &rest[width as usize..]])?;
                runs[age] = &without;
            }
            None => {}
        }
        let with = width.with(runs[0], hash)?;
        runs[0] = &with;
        if !Self::can_hold::<Z>(runs, spec) {
            return Ok(None);
        }
        self.0.replace(pack(runs, lead)?, adding.budget)?;
        self.0.set_tally(generation);
        Ok(Some(if known.is_some() { Effect::Repeated } else { Effect::Added }))
    }

    fn to_dense(&self, spec: &Spec, now: u64, budget: &dyn Budget) -> Result<Window<Z>> {
        let generation_of = |entry: Entry| self.newest_generation() - entry.tag;
        let start = self.entries(spec).next().map_or(generation_at(spec, now), generation_of);
        let mut window =
            Window::starting_with(Window::<Z>::layer_for(Z::reserved(spec), start, 0)?)?;
        window.allocate(budget)?;
        for entry in self.entries(spec) {
            window.absorb(generation_of(entry), entry.hash, spec, budget)?;
            window.state.note_change(entry.token());
        }
        window.own.lead = self.lead();
        Ok(window)
    }

    fn figures(&self, spec: &Spec, now: u64) -> Figures {
        let words: usize = self.live(spec, now).map(<[u64]>::len).sum();
        Figures {
            items: words as u64 / Width::of(spec.hashing()) as u64,
            clock: Some(start_of(spec, self.newest_generation())),
            ..Figures::default()
        }
    }

    fn report(&self, spec: &Spec, now: u64) -> Result<Vec<LayerReport>> {
        let items = Small::<Window<Z>>::figures(self, spec, now).items;
        Ok(vec![LayerReport::planned(Window::<Z>::planned(spec)?.layer(0), items)])
    }

    fn bytes(&self) -> u64 {
        self.0.bytes()
    }

    fn try_clone(&self) -> Result<Self> {
        self.0.try_clone().map(Self)
    }

    fn relocated(self, mover: &mut dyn Mover) -> Self {
        Self(self.0.relocated(mover))
    }

    /// It is stored as one sorted array, with the ages as tags.
    fn encode(&self, spec: &Spec, out: &mut Vec<u8>) {
        let mut entries = Vec::from_iter(self.entries(spec).map(Entry::words));
        entries.sort_unstable();
        HashArray::write(
            self.newest_generation(),
            entries.as_flattened(),
            Width::Wide,
            out.put(HASHES),
        );
    }

    fn decode(stage: u8, spec: &Spec, reader: &mut Reader) -> Result<Self> {
        (stage == HASHES).then_some(()).ok_or(UNKNOWN_STAGE)?;
        let admits = |age, newest| age < LIVE_GENERATIONS && age <= newest;
        let mut array = HashArray::decode(reader, Width::Wide, Self::limit(spec), admits)?;
        let (width, mut runs) = (Width::of(spec.hashing()), [const { Vec::new() }; AGES]);
        for Entry { hash, tag: age } in array.entries(Width::Wide) {
            validate(width == Width::Wide || hash.high == 0, "a hash is too long")?;
            runs[age as usize].extend(&[hash.low, hash.high][..width as usize]);
        }
        if !array.words.is_empty() {
            array.replace(pack(runs.each_ref().map(Vec::as_slice), 0)?, &Unlimited)?;
        }
        Ok(Self(array))
    }
}
