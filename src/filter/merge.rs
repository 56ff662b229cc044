//! Which filters can be united, intersected and compared. The steps themselves belong to `kinds::bloom`.

use std::collections::BTreeSet;

use super::any::Filter;
use super::body::{Body, each_kind};
use super::error::{Error, Result};
use super::kinds::bloom::{
    Overlap, Source, adds_nothing, common_bits, common_hashes, overlap, unite,
};
use super::kinds::contract::Add;
use super::kinds::stages::Stages;
use super::legacy;
use super::parts::answers::{Adding, Repeat};
use super::parts::budget::{Budget, Demand, Unlimited};
use super::parts::group::GROUP;
use super::parts::hash::Hash;
use super::parts::layers::Layers;
use super::spec::Spec;

const NO_ROOM: Error = Error::Unsuitable(
    "the union would exceed the capacity, and so the error rate, of a non-scaling filter",
);

/// For steps whose memory the budget has allowed all at once.
struct Prepaid<'a>(&'a dyn Budget);

impl Budget for Prepaid<'_> {
    fn permit(&self, _: Demand) -> Result<()> {
        Ok(())
    }

    fn note_growth(&self) {
        self.0.note_growth();
    }
}

impl Filter {
    /// Estimates how many items this filter and `other` have between them, and in common. Both must
    /// be Bloom filters of the same capacity and error rate.
    ///
    /// ```
    /// # use ironbloom::Filter;
    /// let (mut monday, mut tuesday) = (Filter::bloom(1000, 0.01)?, Filter::bloom(1000, 0.01)?);
    /// monday.insert_each(["apple", "banana"])?;
    /// tuesday.insert_each(["banana", "cherry"])?;
    /// let overlap = monday.overlap(&tuesday)?;
    /// assert_eq!((overlap.union, overlap.intersection, overlap.error), (3, 1, 0));
    /// # Ok::<(), ironbloom::Error>(())
    /// ```
    pub fn overlap(&self, other: &Self) -> Result<Overlap> {
        overlap(&self.spec, self.as_source()?, other.as_source_for(&self.spec)?)
    }
}

/// Merging, in the [raw](crate::raw) interface.
impl Filter {
    /// A new filter that holds every item of `first` and of `others`.
    pub fn union(first: &Self, others: &[&Self], budget: &dyn Budget) -> Result<Self> {
        let (spec, sources) = (first.spec, first.sources_with(others)?);
        let is_legacy = matches!(first.body, Body::LegacyBloom(_));
        let (dense, hashes) = unite(&spec, &sources, is_legacy, budget)?;
        let mut body = match dense {
            None => Body::empty(&spec, first.body.version(&spec), &Unlimited)?,
            Some(union) if is_legacy && union.newest().shape.overflow.is_none() => {
                Body::LegacyBloom(Stages::of(union.into())?)
            }
            Some(union) => Body::Bloom(Stages::of(union)?),
        };
        let adding = Adding { now: 0, repeat: Repeat::Usual, budget };
        let mut add = |hash| each_kind!(&mut body, kind => kind.add(&[hash], &spec, &adding));
        match hashes.into_iter().find_map(|hash| add(hash).refusal) {
            Some(Error::Full) => Err(NO_ROOM),
            Some(refusal) => Err(refusal),
            None => Ok(Self::of(spec, body)),
        }
    }

    /// A new filter that holds every item that `first` and all of `others` hold.
    pub fn intersection(first: &Self, others: &[&Self], budget: &dyn Budget) -> Result<Self> {
        let (spec, sources) = (first.spec, first.sources_with(others)?);
        let Some(hashes) = common_hashes(&sources) else {
            return Ok(Self::of(spec, Body::Bloom(Stages::of(common_bits(&sources, budget)?)?)));
        };
        let common = Self::of_hashes(spec, &hashes)?;
        budget.permit(Demand { extra: common.bytes(), total: common.bytes() }).map(|()| common)
    }

    /// The hashes of `others`, if they are all in the small stage and this filter can take them in
    /// place.
    pub(super) fn hashes_to_merge(&self, others: &[&Self]) -> Result<Option<Vec<Hash>>> {
        let sources = self.sources_with(others)?;
        let Body::Bloom(Stages::Dense(bloom)) = &self.body else { return Ok(None) };
        let hashes = Vec::from_iter(sources.iter().flat_map(|source| source.hashes()));
        let are_small = sources[1..].iter().all(|source| matches!(source, Source::Hashes(..)));
        let fit = bloom.most_bytes_for_more(hashes.len() as u64, &self.spec).is_some();
        Ok((are_small && fit).then_some(hashes))
    }

    /// Adds such hashes, if the budget allows them all. Says whether anything changed.
    pub(super) fn add_all_or_none(&mut self, hashes: &[Hash], budget: &dyn Budget) -> Result<bool> {
        const MISPLACED: Error = Error::Damaged("the chunk belongs to a merge into another filter");
        self.check_complete()?;
        let Body::Bloom(Stages::Dense(bloom)) = &mut self.body else { return Err(MISPLACED) };
        let most = bloom.most_bytes_for_more(hashes.len() as u64, &self.spec).ok_or(MISPLACED)?;
        bloom.account(budget).resize(0, most)?;
        let (history, budget) = (bloom.state().history, &Prepaid(budget));
        let adding = Adding { now: 0, repeat: Repeat::Usual, budget };
        let refusal =
            hashes.chunks(GROUP).find_map(|group| bloom.add(group, &self.spec, &adding).refusal);
        refusal.map_or(Ok(bloom.state().history != history), Err)
    }

    /// This filter and the others. One that is named twice must not be counted twice.
    fn sources_with<'a>(&'a self, others: &[&'a Self]) -> Result<Vec<Source<'a>>> {
        let mut seen = BTreeSet::new();
        let filters = [self].into_iter().chain(others.iter().copied());
        filters
            .filter(|&it| seen.insert(std::ptr::from_ref(it)))
            .map(|it| it.as_source_for(&self.spec))
            .collect()
    }

    /// Takes the contents of a `union` that included this filter. Says whether that changed it.
    pub fn become_union(&mut self, union: Self) -> bool {
        let both = self.as_source().and_then(|own| Ok((own, union.as_source()?)));
        let changed = !both.is_ok_and(|(own, union)| adds_nothing(&self.spec, own, union));
        if changed {
            self.body = union.body;
        }
        changed
    }

    /// The kinds that can be merged are named here, and nowhere else.
    fn as_source(&self) -> Result<Source<'_>> {
        self.check_complete()?;
        Err(Error::Unsuitable(match &self.body {
            Body::Bloom(bloom) => return Ok(Source::of(bloom, &self.spec)),
            Body::LegacyBloom(bloom) => return Ok(legacy::bloom::source(bloom)),
            Body::Counting(_) | Body::LegacyCounting(_) => "cannot merge counting filters",
            Body::Window(_) | Body::OlderWindow(_) | Body::LegacyWindow(_) => {
                "cannot merge window filters"
            }
            Body::Cuckoo(_) | Body::LegacyCuckoo(_) => "cannot merge cuckoo filters",
            Body::RedisBloom(_) | Body::RedisCuckoo(_) => {
                "cannot merge filters in RedisBloom's format"
            }
            Body::List(_) => "cannot merge lists; build one list from all of their items",
            Body::Java(_) => "cannot merge filters from Java",
        }))
    }

    fn as_source_for(&self, wanted: &Spec) -> Result<Source<'_>> {
        let (source, spec) = (self.as_source()?, self.spec);
        let differences = [
            (spec.form != wanted.form, "cannot merge filters whose forms differ"),
            (spec.seed != wanted.seed, "cannot merge filters whose seeds differ"),
            (
                spec.kind != wanted.kind,
                "cannot merge filters whose shapes differ: kind or dimensions",
            ),
            (
                spec.capacity != wanted.capacity,
                "cannot merge filters whose shapes differ: capacity",
            ),
            (spec.error != wanted.error, "cannot merge filters whose shapes differ: error rate"),
            (
                spec.expansion != wanted.expansion,
                "cannot merge filters whose shapes differ: expansion",
            ),
        ];
        let difference = differences.into_iter().find(|&(differs, _)| differs);
        difference.map_or(Ok(source), |(_, why)| Err(Error::Unsuitable(why)))
    }
}
