//! A filter with a form spells each item first. These steps are out of line, so that a filter
//! with no form pays only for one test.

use std::borrow::Cow;

use super::any::Filter;
use super::body::{Body, each_kind};
use super::error::{Error, Result};
use super::parts::answers::{Adding, Answers, Outcome};
use super::parts::group::{Added, GROUP};
use crate::forms::{Form, Unreadable};

/// A lookup spells this many items at a time, which then stay in the cache.
const BATCH: usize = 16 * GROUP;
/// Few items are longer, so a batch seldom has to grow.
const USUAL_BYTES: usize = 48;

type Items<'i, 'a> = &'i mut dyn Iterator<Item = &'a [u8]>;

/// Spelt items, one after another.
struct Spelt {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Spelt {
    fn with_room_for(items: usize) -> Self {
        Self { bytes: Vec::with_capacity(items * USUAL_BYTES), ends: Vec::with_capacity(items) }
    }

    #[inline(always)]
    fn push(&mut self, form: Form, item: &[u8]) -> std::result::Result<(), Unreadable> {
        form.spell_onto(item, &mut self.bytes).map(|()| self.ends.push(self.bytes.len()))
    }

    fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        self.ends.iter().map(move |&end| &self.bytes[std::mem::replace(&mut start, end)..end])
    }
}

/// Forms, in the [raw](crate::raw) interface.
impl Filter {
    /// The items as the filter spells them, unless one is unreadable.
    pub fn spell_each<'a>(
        &self,
        items: impl IntoIterator<Item = &'a [u8]>,
    ) -> Result<Vec<Cow<'a, [u8]>>> {
        items.into_iter().enumerate().map(|(index, item)| self.spec.spell(item, index)).collect()
    }

    /// Runs `work` with hosts taken as they are, if they `are_replayed`. A primary or an AOF gives
    /// them spelt, and those of 0.3 include some that are now unreadable, such as `0xc0000207`.
    #[inline(always)]
    pub fn replaying<T>(
        &mut self,
        are_replayed: impl FnOnce() -> bool,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let form = self.spec.form;
        if form == Form::Domains && are_replayed() {
            self.spec.form = Form::Lines;
        }
        let result = work(self);
        self.spec.form = form;
        result
    }

    #[inline(never)]
    pub(super) fn spell_and_find_one(&self, item: &[u8], now: u64) -> Result<bool> {
        let item = self.spec.spell(item, 0)?;
        each_kind!(&self.body, kind => kind.contains(&item, &self.spec, now))
    }

    #[inline(never)]
    pub(super) fn spell_and_find(&self, items: Items, now: u64) -> Result<Answers> {
        let mut batch = Spelt::with_room_for(items.size_hint().0.min(BATCH));
        let (mut items, mut answers) = (items.enumerate(), Answers::default());
        loop {
            batch.bytes.clear();
            batch.ends.clear();
            for (index, item) in items.by_ref().take(BATCH) {
                batch
                    .push(self.spec.form, item)
                    .map_err(|cause| Error::Unreadable { index, cause })?;
            }
            let spelt = batch.iter();
            answers.append(
                &each_kind!(&self.body, kind => kind.contains_each(spelt, &self.spec, now))?,
            );
            if batch.ends.len() < BATCH {
                return Ok(answers);
            }
        }
    }

    #[inline(never)]
    pub(super) fn spell_and_add_one(&mut self, item: &[u8], adding: &Adding) -> Added {
        match self.spec.form.spell_to_add(item) {
            Ok(item) => each_kind!(&mut self.body, kind => kind.add_one(&item, &self.spec, adding)),
            Err(cause) => Added::default().refused(Error::Unreadable { index: 0, cause }),
        }
    }

    /// All are spelt before any is added, so that an unreadable one changes nothing.
    #[inline(never)]
    pub(super) fn spell_and_add(&mut self, items: Items, adding: &Adding) -> Outcome<Answers> {
        let (form, mut all) =
            (self.spec.form, Spelt::with_room_for(items.size_hint().0.min(BATCH)));
        for (index, item) in items.enumerate() {
            if let Err(cause) = form.check_addable(item).and_then(|()| all.push(form, item)) {
                let refusal = Some(Error::Unreadable { index, cause });
                return Outcome { refusal, ..Outcome::default() };
            }
        }
        each_kind!(&mut self.body, kind => kind.add_each(all.iter(), &self.spec, adding))
    }
}
