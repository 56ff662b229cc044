//! A running command's client.

use redis_module::raw::RedisModuleCtx;

/// It always has a client.
pub struct Context(*mut RedisModuleCtx);

impl Context {
    /// # Safety
    ///
    /// `context` must be a command's, and must outlive the result.
    pub(super) unsafe fn new(context: *mut RedisModuleCtx) -> Self {
        Self(context)
    }

    pub(super) fn raw(&self) -> *mut RedisModuleCtx {
        self.0
    }

    /// Whether any of these flags is set. This can cost a system call, so no hot path asks.
    pub(super) fn has_flag(&self, flags: u32) -> bool {
        // SAFETY: the context is a command's.
        unsafe { api!(RedisModule_GetContextFlags)(self.0) as u32 & flags != 0 }
    }
}
