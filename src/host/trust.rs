//! Whether this server has seen every add to a filter since someone vouched for it.
//!
//! Trust lives in the filter's tag, which is never stored, propagated or copied. So whatever
//! brings a filter here from elsewhere, where it may have missed adds, leaves it untrusted.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use slab::Slab;

use super::refills::Refills;
use super::terms::{self, Term};
use super::{Context, server};
use crate::raw::Filter;

/// Every state but the last two is broken trust, named for its cause.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// This comes first, because a filter that nobody has tagged has the tag 0.
    Loaded,
    Copied,
    CreatedByAdd,
    CreatedByNx,
    CreatedByMerge,
    RoleChanged,
    Moved,
    Swapped,
    Refused,
    Cleared,
    MergedUntrusted,
    Missed,
    Expired,
    Filling,
    Trusted,
}

/// Each state in order, with its word in `STATS`, and what that means.
const STATES: [(Trust, &str, &str); 15] = [
    (Trust::Loaded, "loaded", "it came from a snapshot, an AOF, a dump or another server"),
    (Trust::Copied, "copied", "it is a copy"),
    (Trust::CreatedByAdd, "created_by_add", "an add created it"),
    (Trust::CreatedByNx, "created_by_nx", "a RESERVE with NX created it"),
    (Trust::CreatedByMerge, "created_by_merge", "a merge or an intersection created it"),
    (Trust::RoleChanged, "role_changed", "this server has been a replica"),
    (Trust::Moved, "moved", "it was renamed, or moved from another database"),
    (Trust::Swapped, "swapped", "its database was swapped with another"),
    (Trust::Refused, "refused", "an add or a merge was refused"),
    (Trust::Cleared, "cleared", "it was cleared"),
    (Trust::MergedUntrusted, "merged_untrusted", "it was merged with a filter of broken trust"),
    (Trust::Missed, "missed", "it called an item absent that the database has"),
    (Trust::Expired, "expired", "no refill has ended in time"),
    (Trust::Filling, "filling", "nobody has vouched for it yet"),
    (Trust::Trusted, "trusted", "someone has vouched for it"),
];

// From its lowest bit up, a tag has the state, two flags and a number. That is the term in which the
// state was set, unless the filter has refills: then it is the place in `REFILLS` that has both.
const STATE: u32 = 0b1111;
const GUARDING: u32 = 1 << 4;
const HAS_REFILLS: u32 = 1 << 5;
const NUMBER_SHIFT: u32 = 6;
pub(super) const LAST_NUMBER: u32 = u32::MAX >> NUMBER_SHIFT;

/// Few filters are refilled, so the others have no room for this. Another thread may free a filter.
static REFILLS: Mutex<Slab<(Term, Refills)>> = Mutex::new(Slab::new());

fn all_refills() -> MutexGuard<'static, Slab<(Term, Refills)>> {
    REFILLS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn place_of_refills(filter: &Filter) -> Option<usize> {
    (filter.tag() & HAS_REFILLS != 0).then_some((filter.tag() >> NUMBER_SHIFT) as usize)
}

impl Context {
    /// The state of a filter in this client's database.
    #[inline]
    pub fn trust_in(&self, filter: &Filter) -> Trust {
        let state = Trust::of(filter);
        if state.is_broken() { state } else { lapse(self, filter).unwrap_or(state) }
    }
}

impl Trust {
    /// The state that was last set, which may have lapsed.
    fn of(filter: &Filter) -> Self {
        STATES[(filter.tag() & STATE) as usize].0
    }

    /// Puts the filter in this state, and voids its refills. A replica may lag, so there the state is
    /// always a broken one.
    pub fn set(self, filter: &Filter) {
        forget_refills(filter);
        filter.set_tag(terms::current() << NUMBER_SHIFT | filter.tag() & GUARDING);
        if !self.is_broken() && server::is_replica() { Self::RoleChanged } else { self }
            .set_keeping_refills(filter);
    }

    pub fn set_keeping_refills(self, filter: &Filter) {
        let guarding = if self == Self::Trusted { GUARDING } else { 0 };
        filter.set_tag(filter.tag() & !STATE | guarding | self as u32);
    }

    pub fn is_broken(self) -> bool {
        !matches!(self, Self::Filling | Self::Trusted)
    }

    pub fn word(self) -> &'static str {
        STATES[self as usize].1
    }

    pub fn explanation(self) -> &'static str {
        STATES[self as usize].2
    }
}

/// A break that came without a command on the filter, and so is not in its tag.
#[inline]
fn lapse(context: &Context, filter: &Filter) -> Option<Trust> {
    let Some(place) = place_of_refills(filter) else {
        return terms::break_since(context, filter.tag() >> NUMBER_SHIFT);
    };
    let (term, refills) = &all_refills()[place];
    let has_expired = || refills.expiry().is_some_and(|expiry| expiry <= Instant::now());
    terms::break_since(context, *term).or_else(|| has_expired().then_some(Trust::Expired))
}

/// Runs `step` on the refills since the filter's last break.
pub fn with_refills<T>(
    context: &Context,
    filter: &Filter,
    step: impl FnOnce(&mut Refills) -> T,
) -> Result<T, &'static str> {
    if lapse(context, filter).is_some() {
        context.trust_in(filter).set(filter);
    }
    let mut all = all_refills();
    let place = match place_of_refills(filter) {
        Some(place) => place,
        None if all.len() > LAST_NUMBER as usize => {
            return Err("ERR too many filters have refills");
        }
        None => all.insert((terms::current(), Refills::default())),
    };
    filter.set_tag((place as u32) << NUMBER_SHIFT | HAS_REFILLS | GUARDING | filter.tag() & STATE);
    Ok(step(&mut all[place].1))
}

/// When the trust ends, if a refill gave it.
pub fn expiry(filter: &Filter) -> Option<Instant> {
    all_refills()[place_of_refills(filter)?].1.expiry()
}

/// The filter must get a new tag next, or be dropped.
pub(super) fn forget_refills(filter: &Filter) {
    if let Some(place) = place_of_refills(filter) {
        all_refills().remove(place);
    }
}

/// Whether the filter has been trusted, refilled or asked as a guard since it came into this server's
/// memory.
pub fn is_guarding(filter: &Filter) -> bool {
    filter.tag() & GUARDING != 0
}

#[inline]
pub fn note_guarding(filter: &Filter) {
    // A needless write would copy the page while the server saves.
    if !is_guarding(filter) {
        filter.set_tag(filter.tag() | GUARDING);
    }
}

const _: () = {
    let mut index = 0;
    while index < STATES.len() {
        assert!(STATES[index].0 as usize == index && index <= STATE as usize);
        index += 1;
    }
};
