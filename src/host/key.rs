//! An open key, and the filter in it.

use std::ffi::c_int;

use redis_module::raw::{self, RedisModuleKey};

use super::capabilities::Closing;
use super::{Arg, Context, Failure, data_types};
use crate::filter::{Family, Filter};

/// Closes on drop. Open a key for writing at most once at a time, since that lends its filter mutably.
pub struct Key<'a> {
    /// Null for a missing key that is open for reading, which the API accepts.
    raw: *mut RedisModuleKey,
    context: &'a Context,
}

impl Context {
    #[inline]
    pub fn read_key<'a>(&'a self, name: &'a Arg) -> Key<'a> {
        self.open(name, raw::REDISMODULE_READ)
    }

    #[inline]
    pub fn write_key<'a>(&'a self, name: &'a Arg) -> Key<'a> {
        self.open(name, raw::REDISMODULE_READ | raw::REDISMODULE_WRITE)
    }

    #[inline]
    fn open<'a>(&'a self, name: &'a Arg, mode: u32) -> Key<'a> {
        // SAFETY: the context is a command's, and the name its argument.
        let raw = unsafe { api!(RedisModule_OpenKey)(self.raw(), name.raw(), mode as c_int) };
        Key { raw, context: self }
    }
}

impl Key<'_> {
    fn is_empty(&self) -> bool {
        // SAFETY: the key is open.
        unsafe { api!(RedisModule_KeyType)(self.raw) == raw::REDISMODULE_KEYTYPE_EMPTY as c_int }
    }

    /// Null for a missing key.
    #[inline]
    fn value(&self, family: Option<Family>) -> Result<*mut Filter, Failure> {
        // SAFETY: the key is open, and values of our types are filters.
        unsafe {
            match data_types::identify(api!(RedisModule_ModuleTypeGetType)(self.raw)) {
                Some(stored) if family.is_none_or(|family| family == stored.family) => {
                    Ok(api!(RedisModule_ModuleTypeGetValue)(self.raw).cast())
                }
                _ if self.is_empty() => Ok(std::ptr::null_mut()),
                _ => Err(Failure::WRONG_TYPE),
            }
        }
    }

    /// The filter, of either family.
    pub fn any_filter(&self) -> Result<Option<&Filter>, Failure> {
        // SAFETY: the value lives while the key is open.
        Ok(unsafe { self.value(None)?.as_ref() })
    }

    #[inline]
    pub fn filter(&self, family: Family) -> Result<Option<&Filter>, Failure> {
        // SAFETY: the value lives while the key is open.
        Ok(unsafe { self.value(Some(family))?.as_ref() })
    }

    #[inline]
    pub fn filter_mut(&mut self, family: Family) -> Result<Option<&mut Filter>, Failure> {
        // SAFETY: the value lives while the key is open, and `self` is borrowed mutably.
        Ok(unsafe { self.value(Some(family))?.as_mut() })
    }

    /// Replaces the value, and keeps the TTL.
    pub fn store(&mut self, filter: Filter) {
        let data_type = data_types::handle(filter.stored_type());
        // SAFETY: the key is open, and the server takes over the value.
        unsafe {
            // Redis 8.8 crashes if asked for the TTL of a missing key.
            let expiry =
                if self.is_empty() { -1 } else { api!(RedisModule_GetAbsExpire)(self.raw) };
            api!(RedisModule_ModuleTypeSetValue)(
                self.raw,
                data_type,
                data_types::into_value(filter),
            );
            if expiry >= 0 {
                api!(RedisModule_SetAbsExpire)(self.raw, expiry);
            }
        }
    }

    pub fn expire_at(&mut self, unix_milliseconds: i64) {
        // SAFETY: the key is open.
        unsafe { api!(RedisModule_SetAbsExpire)(self.raw, unix_milliseconds) };
    }

    /// Closes the key, and tells `WATCH` and client-side caches that it changed.
    /// Signalling by name would cost a second lookup, a twelfth of a single add.
    #[inline]
    pub fn close_changed(self) {
        let context = self.context;
        context.declare(Closing::Signals);
        drop(self);
        context.declare(Closing::Silent);
    }
}

impl Drop for Key<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the key is open, and is not used again.
        unsafe { api!(RedisModule_CloseKey)(self.raw) }
    }
}
