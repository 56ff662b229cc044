//! A change of role or a swap of databases begins a new term. That breaks the trust of earlier terms
//! without a walk over the keys.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use redis_module::raw::{self, RedisModuleCtx, RedisModuleEvent, RedisModuleSwapDbInfo};

use super::trust::{LAST_NUMBER, Trust};
use super::{Context, Setup, sentinel};

pub(super) type Term = u32;

/// It stops at the last number rather than wrap round and revive old trust. Nothing is trusted then.
static CURRENT: AtomicU32 = AtomicU32::new(0);
static OF_ROLE_CHANGE: AtomicU32 = AtomicU32::new(0);
/// The term that each database's last swap began.
static OF_SWAP: Mutex<BTreeMap<c_int, Term>> = Mutex::new(BTreeMap::new());

pub(super) fn current() -> Term {
    CURRENT.load(Relaxed)
}

fn begin() -> Term {
    CURRENT.store(LAST_NUMBER.min(current() + 1), Relaxed);
    current()
}

/// What has broken the trust in the context's database since that term.
#[inline]
pub(super) fn break_since(context: &Context, term: Term) -> Option<Trust> {
    if term == current() && term < LAST_NUMBER {
        None
    } else if term < OF_ROLE_CHANGE.load(Relaxed) || current() == LAST_NUMBER {
        Some(Trust::RoleChanged)
    } else {
        // SAFETY: the context is a command's.
        let database = unsafe { api!(RedisModule_GetSelectedDb)(context.raw()) };
        let swaps = OF_SWAP.lock().unwrap_or_else(PoisonError::into_inner);
        swaps.get(&database).is_some_and(|&swap| term < swap).then_some(Trust::Swapped)
    }
}

pub fn follow(setup: &Setup) -> Result<(), String> {
    extern "C" fn note_role(_: *mut RedisModuleCtx, _: RedisModuleEvent, _: u64, _: *mut c_void) {
        OF_ROLE_CHANGE.store(begin(), Relaxed);
        sentinel::end_doubt();
    }
    extern "C" fn note_swap(_: *mut RedisModuleCtx, _: RedisModuleEvent, _: u64, it: *mut c_void) {
        // SAFETY: that is this event's data.
        let swap = unsafe { &*it.cast::<RedisModuleSwapDbInfo>() };
        let (term, mut swaps) = (begin(), OF_SWAP.lock().unwrap_or_else(PoisonError::into_inner));
        swaps.extend([(swap.dbnum_first, term), (swap.dbnum_second, term)]);
    }
    setup.subscribe(raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED, note_role)?;
    setup.subscribe(raw::REDISMODULE_EVENT_SWAPDB, note_swap)
}
