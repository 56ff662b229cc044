//! The operator's limits on a filter's size.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use redis_module::raw::{self, RedisModuleCtx, RedisModuleEvent};

use super::settings::{CF_MAX_EXPANSIONS, MAX_SIZE};
use super::{Context, metrics, registered};
use crate::filter::{Allowance, Demand, Error, Result};

/// The limits on a command. There are none on one that must be obeyed.
pub struct Limits<'a>(pub &'a Context);

impl Limits<'_> {
    fn enforce(&self, verdict: Result<()>) -> Result<()> {
        if verdict.is_ok() || self.0.must_obey() {
            return Ok(());
        }
        metrics::REFUSALS.add(1);
        verdict
    }

    fn check_maxmemory(&self, demand: Demand) -> Result<()> {
        let maxmemory = maxmemory();
        if maxmemory == 0 {
            return Ok(());
        }
        let flags = self.0.flags();
        if flags & raw::REDISMODULE_CTX_FLAGS_MAXMEMORY == 0 {
            return Ok(());
        }
        // A cache that evicts always looks full, so the room left says nothing.
        if flags & raw::REDISMODULE_CTX_FLAGS_EVICT != 0 {
            return demand.fit_within(maxmemory / 2, "half of maxmemory");
        }
        // SAFETY: this only reads the server's counters.
        let used = f64::from(unsafe { api!(RedisModule_GetUsedMemoryRatio)() });
        let room = ((1.0 - used) * maxmemory as f64) as u64;
        if demand.extra > room {
            return Err(Error::OverLimit {
                needed: demand.extra,
                limit: room,
                name: "the room left under maxmemory",
            });
        }
        Ok(())
    }
}

impl Allowance for Limits<'_> {
    fn permit(&self, demand: Demand) -> Result<()> {
        let verdict = demand.fit_within(MAX_SIZE.get(), "bf-max-size");
        self.enforce(verdict.and_then(|()| self.check_maxmemory(demand)))
    }

    fn note_growth(&self) {
        metrics::GROWTHS.add(1);
    }

    fn permit_expansion(&self, nth: usize) -> Result<()> {
        self.enforce(if nth as u64 <= CF_MAX_EXPANSIONS.get() {
            Ok(())
        } else {
            Err(Error::TooManyExpansions)
        })
    }
}

const UNKNOWN: u64 = u64::MAX;

/// Redis 7.0 tells this only through `INFO`, which is too slow to ask for each filter.
static MAXMEMORY: AtomicU64 = AtomicU64::new(UNKNOWN);

fn maxmemory() -> u64 {
    if MAXMEMORY.load(Relaxed) == UNKNOWN {
        let no_context = std::ptr::null_mut();
        // SAFETY: without a context, the info is ours to read and free.
        unsafe {
            let info = api!(RedisModule_GetServerInfo)(no_context, c"memory".as_ptr());
            let bytes = api!(RedisModule_ServerInfoGetFieldUnsigned)(
                info,
                c"maxmemory".as_ptr(),
                std::ptr::null_mut(),
            );
            api!(RedisModule_FreeServerInfo)(no_context, info);
            MAXMEMORY.store(bytes, Relaxed);
        }
    }
    MAXMEMORY.load(Relaxed)
}

/// Makes the limits see every `CONFIG SET`.
pub fn follow_configuration(context: &Context) -> std::result::Result<(), String> {
    extern "C" fn forget(_: *mut RedisModuleCtx, _: RedisModuleEvent, _: u64, _: *mut c_void) {
        MAXMEMORY.store(UNKNOWN, Relaxed);
    }
    let event = RedisModuleEvent { id: raw::REDISMODULE_EVENT_CONFIG, dataver: 1 };
    // SAFETY: the context is that of the load.
    let status =
        unsafe { api!(RedisModule_SubscribeToServerEvent)(context.raw(), event, Some(forget)) };
    registered(status, "the configuration event")
}
