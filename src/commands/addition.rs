//! One command's adds to one key: creating it, taking the items, and propagating what was applied.

use std::borrow::Cow;

use super::options::{Dialect, Options};
use super::packed::Packed;
use super::{Failure, NOT_FOUND, creating, guarding, specs, time};
use crate::forms::Form;
use crate::host::{self, Arg, Limits, Trust, Word, WriteCall, WriteKey, metrics};
use crate::raw::{Adding, Answers, Error, Family, Filter, Outcome, Repeat};

/// A batch is sent whole unless no more than one item in this many changed the filter.
/// Picking them out takes a second pass and a copy, which a small saving does not repay.
const WORTH_PICKING: u64 = 4;

pub struct Addition<'a> {
    key: WriteKey<'a>,
    pub family: Family,
    pub repeat: Repeat,
    options: &'a Options,
    /// The time of the add, if the filter has a use for it.
    time: Option<u64>,
    form: Form,
    created: bool,
    changed: bool,
    refusal: Option<Error>,
}

impl<'a> Addition<'a> {
    #[inline(always)]
    pub fn new(
        call: &'a mut WriteCall,
        family: Family,
        options: &'a Options,
        repeat: Repeat,
    ) -> Self {
        Self::to(call.write_key(), family, options, repeat)
    }

    #[inline(always)]
    pub fn to(key: WriteKey<'a>, family: Family, options: &'a Options, repeat: Repeat) -> Self {
        Self {
            key,
            family,
            repeat,
            options,
            time: None,
            form: Form::Lines,
            created: false,
            changed: false,
            refusal: None,
        }
    }

    /// Refuses a client's options if ignoring or misreading them would lead to a wrong answer.
    #[inline]
    pub fn checked(self) -> Result<Self, Failure> {
        let same_kind = |filter: &Filter| specs::check_kind(filter.spec(), self.options);
        let names_kind = self.options.counting || self.options.window.is_some();
        let existing = if names_kind { self.key.peek() } else { None };
        let existing = existing.filter(|filter| filter.spec().kind.family() == self.family);
        match time::check_unit(self.options.at).and_then(|()| existing.map_or(Ok(()), same_kind)) {
            Err(slip) if !self.key.context().must_obey() => Err(slip),
            _ => Ok(self),
        }
    }

    /// Runs `add` on the filter, or on a new one with room for `batch` items if the key is missing.
    #[inline(always)]
    pub fn apply<A: Default>(
        &mut self,
        batch: impl FnOnce() -> u64,
        add: impl FnOnce(&mut Filter, &Adding) -> Outcome<A>,
    ) -> Result<Outcome<A>, Failure> {
        let context = self.key.context();
        let limits = Limits::Command(context);
        let filter = match self.key.filter(self.family)? {
            Some(filter) => filter,
            None => {
                self.create(batch())?;
                self.key.filter(self.family)?.ok_or(NOT_FOUND)?
            }
        };
        let now = time::of_add(context, filter, self.options.at)?;
        self.form = filter.form();
        self.time = filter.spec().is_timed().then_some(now);
        let outcome = match limits.permit_adding_to(filter) {
            Ok(()) => {
                let adding = Adding { now, repeat: self.repeat, budget: &limits };
                filter.replaying(|| context.must_obey(), |filter| add(filter, &adding))
            }
            Err(refusal) => {
                Outcome { answers: A::default(), changed: false, refusal: Some(refusal) }
            }
        };
        self.changed |= outcome.changed;
        if let Some(refusal) = outcome.refusal {
            self.refusal = Some(refusal);
            // The limits count their own refusals.
            let is_ours =
                matches!(refusal, Error::Full | Error::TooManyLayers | Error::OutOfMemory(_));
            metrics::REFUSALS.add(is_ours.into());
        }
        Ok(outcome)
    }

    #[cold]
    fn create(&mut self, batch: u64) -> Result<(), Failure> {
        if self.options.no_create {
            return Err(NOT_FOUND.into());
        }
        let (context, dialect) = (self.key.context(), Dialect::insert_of(self.family));
        let spec = specs::spec_for(dialect, self.options, batch, context.must_obey())?;
        time::of_call(context, &spec, self.options.at)?;
        creating::create(&mut self.key, spec, self.options, Trust::CreatedByAdd)?;
        self.created = true;
        Ok(())
    }

    /// Ends an add of `items`, of which those in `applied` are all that a replica needs.
    #[inline(always)]
    pub fn commit_arguments<I: Iterator<Item = &'a Arg>>(
        self,
        is_mostly_unchanged: bool,
        applied: impl Fn() -> I,
    ) {
        self.commit(|addition| {
            if let Some(spelt) = addition.spelt(|| applied().map(Arg::bytes).collect()) {
                addition.replicate_insert(spelt.iter().map(|item| Word::Bytes(item)));
            } else if addition.can_be_repeated() && !is_mostly_unchanged {
                addition.key.replicate_verbatim();
            } else {
                addition.replicate_insert(applied().map(Word::Arg));
            }
        });
    }

    /// Ends an add of the items in `data`.
    pub fn commit_packed(self, packed: Packed, data: &Arg, answers: &Answers) {
        self.commit(|addition| {
            let changes = answers.changes();
            let changed = || {
                let mut items = Vec::new();
                packed.for_each_chosen(&changes, |item| items.push(item));
                items
            };
            if addition.key.has_redisblooms_type() && host::has_followers() {
                return addition.replicate_insert(changed().into_iter().map(Word::Bytes));
            }
            // A spelt item is ASCII with no line break, so it can be sent as a line however it was
            // packed.
            if let Some(lines) = addition.spelt(changed).map(|spelt| spelt.join(&b'\n')) {
                return addition.replicate_packed(Packed::Lines(&lines), Word::Bytes(&lines));
            }
            let picked = is_worth_picking(&changes).then(|| packed.repack(&changes));
            let data = match &picked {
                Some(picked) => Word::Bytes(picked),
                None if addition.refusal.is_some() => {
                    Word::Bytes(packed.prefix(changes.iter().len()))
                }
                None => Word::Arg(data),
            };
            addition.replicate_packed(packed, data);
        });
    }

    /// The items as the filter's form spells them, if that may take a dependency's tables of
    /// international names. Replicas get those, since their tables may differ.
    #[inline(always)]
    fn spelt<'i>(&self, taken: impl FnOnce() -> Vec<&'i [u8]>) -> Option<Vec<Cow<'i, [u8]>>> {
        let spell = |item| self.form.spell(item).unwrap_or(item.into());
        let is_fixed = matches!(self.form, Form::Lines | Form::Keys);
        (!is_fixed).then(|| taken().into_iter().map(spell).collect())
    }

    fn replicate_packed(&self, packed: Packed, data: Word) {
        let cut = match packed {
            Packed::Records(width, _) => {
                vec![Word::Bytes(b"WIDTH"), Word::Number(width as u64)]
            }
            Packed::Lines(_) => vec![Word::Bytes(b"LINES")],
            Packed::TrimmedLines(_) => vec![Word::Bytes(b"LINES"), Word::Bytes(b"TRIM")],
        };
        let nx = (self.repeat == Repeat::Skip).then_some(Word::Bytes(b"NX"));
        let words = self.replay_options().chain(nx).chain(cut).chain([data]);
        self.key.replicate(self.family, "PADD", words);
    }

    /// Whether the command as given does the same on any replica, at any time.
    #[inline(always)]
    fn can_be_repeated(&self) -> bool {
        let is_unknown_to_redisbloom =
            || self.key.came_by_second_name() || self.options.says_more_than_nocreate();
        !(self.created
            || self.refusal.is_some()
            || self.time.is_some()
            || self.options.renew
            || (self.key.has_redisblooms_type() && is_unknown_to_redisbloom()))
    }

    /// The words that make a replayed add find this key, at this time.
    fn replay_options<'w>(&self) -> impl Iterator<Item = Word<'w>> + use<'w> {
        let time = self.time.into_iter().flat_map(|time| [Word::Bytes(b"AT"), Word::Number(time)]);
        std::iter::once(Word::Bytes(b"NOCREATE")).chain(time)
    }

    fn replicate_insert<'w>(&self, items: impl Iterator<Item = Word<'w>>) {
        let verb = if self.repeat == Repeat::Skip { "INSERTNX" } else { "INSERT" };
        let words = self.replay_options().chain([Word::Bytes(b"ITEMS")]).chain(items);
        self.key.replicate(self.family, verb, words);
    }

    /// Propagates and announces what changed. `replicate` sends the items.
    #[inline(always)]
    fn commit(mut self, replicate: impl FnOnce(&Self)) {
        if self.changed {
            replicate(&self);
        }
        let is_usable = self.refusal != Some(Error::Incomplete);
        // A refused item reads as absent although its database row exists, so a guard must stop
        // trusting the filter.
        let distrusted = self.refusal.is_some() && guarding::break_trust(&self.key, Trust::Refused);
        let renewal = self.options.ex.filter(|_| self.options.renew && is_usable && !self.created);
        if let Some(seconds) = renewal {
            creating::expire_in(&mut self.key, seconds);
        }
        if !(self.created || self.changed || distrusted || renewal.is_some()) {
            return;
        }
        let key = self.key.close_changed();
        if self.created {
            creating::announce(&key, self.family, self.options);
        }
        if self.changed {
            key.announce(self.family.pick(c"bloom.add", c"cuckoo.add"));
        }
        if distrusted {
            key.announce(guarding::TRUST_EVENT);
        }
        if renewal.is_some() {
            key.announce_expiry();
        }
    }
}

/// Whether so few items changed the filter that only those should be sent.
#[inline]
pub fn is_worth_picking(changes: &Answers) -> bool {
    changes.positives() * WORTH_PICKING <= changes.iter().len() as u64
}
