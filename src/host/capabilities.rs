//! The options that the module declares to the server.

use std::ffi::c_int;
use std::sync::LazyLock;

use redis_module::raw::{self, RedisModuleCtx};

use super::server::is_valkey;

/// Lets Valkey move slots with `CLUSTER MIGRATESLOTS`. The bit means something else to Redis.
const VALKEY_HANDLES_SLOT_MIGRATION: u32 = 1 << 5;

static HANDLED: LazyLock<u32> = LazyLock::new(|| {
    raw::REDISMODULE_OPTIONS_HANDLE_IO_ERRORS
        | raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD
        | if is_valkey() { VALKEY_HANDLES_SLOT_MIGRATION } else { 0 }
});

/// What closing a writable key tells `WATCH` and client-side caches.
#[derive(Clone, Copy)]
pub(super) enum Closing {
    /// The usual state, since a write may change nothing.
    Silent,
    Signals,
}

/// # Safety
///
/// `context` must be one of the module's.
#[inline]
pub(super) unsafe fn declare(context: *mut RedisModuleCtx, closing: Closing) {
    let options = match closing {
        Closing::Silent => *HANDLED | raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED,
        Closing::Signals => *HANDLED,
    };
    // SAFETY: this only stores the options.
    unsafe { api!(RedisModule_SetModuleOptions)(context, options as c_int) };
}
