//! Sentinel promotes a replica some seconds before it tells the old primary. Meanwhile, writers that
//! have moved add to the new one, so the old one's guards would hide their rows from the readers that
//! have not. All that the old one sees of this is that its replica leaves.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use redis_module::raw::{self, RedisModuleCtx, RedisModuleEvent};

use super::{Context, Setup, server};

/// Sentinel demotes a replaced primary within two of its rounds, which take 10 seconds each.
const DOUBT_MS: u64 = 30_000;

/// A Unix time in milliseconds, or 0.
static DOUBTED_UNTIL: AtomicU64 = AtomicU64::new(0);

pub fn follow(setup: &Setup) -> Result<(), String> {
    extern "C" fn note(_: *mut RedisModuleCtx, _: RedisModuleEvent, change: u64, _: *mut c_void) {
        if change == raw::REDISMODULE_SUBEVENT_REPLICA_CHANGE_OFFLINE {
            DOUBTED_UNTIL.store(server::now() + DOUBT_MS, Relaxed);
        }
    }
    setup.subscribe(raw::REDISMODULE_EVENT_REPLICA_CHANGE, note)
}

pub(super) fn end_doubt() {
    DOUBTED_UNTIL.store(0, Relaxed);
}

impl Context {
    /// Whether a Sentinel may have promoted a replica in this server's place.
    #[inline]
    pub fn may_be_replaced(&self) -> bool {
        let until = DOUBTED_UNTIL.load(Relaxed);
        if until != 0 && (server::now() >= until || !self.has_sentinel()) {
            end_doubt();
            return false;
        }
        until != 0
    }

    /// A Sentinel subscribes to this channel on every server that it watches.
    #[cold]
    fn has_sentinel(&self) -> bool {
        let [command, verb, channel] =
            [c"PUBSUB", c"CHANNELS", c"__sentinel__:hello"].map(|word| word.as_ptr());
        // SAFETY: the context is a command's, each "c" takes a C string, and the reply is ours to free.
        unsafe {
            let reply = api!(RedisModule_Call)(self.raw(), command, c"cc".as_ptr(), verb, channel);
            reply.is_null() || {
                let channels = api!(RedisModule_CallReplyLength)(reply);
                api!(RedisModule_FreeCallReply)(reply);
                channels > 0
            }
        }
    }
}
