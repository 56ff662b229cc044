//! The module's section of `INFO`.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use redis_module::raw::RedisModuleInfoCtx;

use super::allocator::live_bytes;
use super::{Setup, registered};

/// A count that only the main thread adds to, so it needs no locked instruction.
pub struct Counter(AtomicU64);

impl Counter {
    const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    #[inline]
    pub fn add(&self, amount: u64) {
        self.0.store(self.get().wrapping_add(amount), Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

static LOOKUPS: Counter = Counter::new();
static POSITIVES: Counter = Counter::new();
pub(super) static GROWTHS: Counter = Counter::new();
pub static REFUSALS: Counter = Counter::new();
pub(super) static BACKGROUND_FREES: Counter = Counter::new();
pub static GUARD_HIT: Counter = Counter::new();
pub static GUARD_ABSENT: Counter = Counter::new();
pub static GUARD_MAYBE: Counter = Counter::new();
pub static GUARD_UNGUARDED: Counter = Counter::new();
/// The part of those that is due to an expiry, and to a missed row.
pub static GUARD_EXPIRED: Counter = Counter::new();
pub static GUARD_MISSED: Counter = Counter::new();
/// Atomic, because the thread that frees a filter decrements it.
pub(super) static FILTERS: AtomicU64 = AtomicU64::new(0);
/// What the module holds with no filters.
static IDLE_BYTES: Counter = Counter::new();

#[inline]
pub fn note_lookups(items: u64, positives: u64) {
    LOOKUPS.add(items);
    POSITIVES.add(positives);
}

/// Must come last in the load, to see all that the load keeps.
pub fn register(setup: &Setup) -> Result<(), String> {
    IDLE_BYTES.add(live_bytes());
    // SAFETY: the context is that of the load.
    registered(unsafe { api!(RedisModule_RegisterInfoFunc)(setup.raw(), Some(report)) }, "INFO")
}

unsafe extern "C" fn report(info: *mut RedisModuleInfoCtx, _for_crash_report: c_int) {
    let fields = [
        (c"filters", FILTERS.load(Relaxed)),
        (c"bytes", live_bytes().saturating_sub(IDLE_BYTES.get())),
        (c"lookups", LOOKUPS.get()),
        (c"positives", POSITIVES.get()),
        (c"growths", GROWTHS.get()),
        (c"refusals", REFUSALS.get()),
        (c"guard_hit", GUARD_HIT.get()),
        (c"guard_absent", GUARD_ABSENT.get()),
        (c"guard_maybe", GUARD_MAYBE.get()),
        (c"guard_unguarded", GUARD_UNGUARDED.get()),
        (c"background_frees", BACKGROUND_FREES.get()),
        (c"guard_expired", GUARD_EXPIRED.get()),
        (c"guard_missed", GUARD_MISSED.get()),
    ];
    // SAFETY: the server is building this info, and copies the names.
    unsafe {
        api!(RedisModule_InfoAddSection)(info, c"".as_ptr());
        for (name, value) in fields {
            api!(RedisModule_InfoAddFieldULongLong)(info, name.as_ptr(), value);
        }
    }
}
