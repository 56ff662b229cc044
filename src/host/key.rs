//! Open keys, and the filters in them.

use std::ffi::{CStr, c_int};
use std::marker::PhantomData;

use redis_module::raw::{self, RedisModuleKey};

use super::capabilities::{Closing, declare};
use super::data_types::{self, DataType};
use super::{Arg, Call, Context, Failure, WriteCall, server};
use crate::raw::{Family, Filter};

/// Closes on drop.
struct Handle(
    /// Null for a missing key that is open for reading, which the API accepts.
    *mut RedisModuleKey,
);

/// A key that is open for reading. Several may be.
pub struct ReadKey<'a>(Handle, PhantomData<&'a ()>);

/// The only open key.
pub struct WriteKey<'a> {
    handle: Handle,
    context: &'a Context,
    args: &'a [Arg],
}

/// A key that was changed and closed. A subscriber in another module may delete the key, so
/// events can be sent only now.
pub struct Changed<'a> {
    context: &'a Context,
    name: &'a Arg,
}

impl Call<'_> {
    #[inline]
    pub fn read_key(&self, name: &Arg) -> ReadKey<'_> {
        ReadKey(Handle::open(self.context, name, raw::REDISMODULE_READ), PhantomData)
    }

    /// The same, without counting as a use, so that monitoring does not keep a key from eviction.
    pub fn inspect_key(&self, name: &Arg) -> ReadKey<'_> {
        let mode = raw::REDISMODULE_READ | raw::REDISMODULE_OPEN_KEY_NOTOUCH;
        ReadKey(Handle::open(self.context, name, mode), PhantomData)
    }

    /// A string key's value. This calls `GET`, because direct access would re-encode a compact
    /// value into a larger one. `GET` may expire a key, so none may be open.
    pub fn get_string(&mut self, key: &Arg) -> Result<Option<Vec<u8>>, Failure> {
        // The call costs about as much as a whole command, and a guard is there for missing keys.
        if self.inspect_key(key).0.is_empty() {
            return Ok(None);
        }
        let (context, get) = (self.context.raw(), c"GET".as_ptr());
        // SAFETY: the context is a command's, and "s" takes one string.
        let reply = unsafe {
            server::take_reply(api!(RedisModule_Call)(context, get, c"s".as_ptr(), key.raw()))
        };
        Ok(reply?)
    }
}

impl WriteCall<'_> {
    /// Opens the command's first argument.
    #[inline]
    pub fn write_key(&mut self) -> WriteKey<'_> {
        let (context, args) = (self.context, self.args);
        let mode = raw::REDISMODULE_READ | raw::REDISMODULE_WRITE;
        WriteKey { handle: Handle::open(context, &args[1], mode), context, args }
    }
}

impl Handle {
    #[inline]
    fn open(context: &Context, name: &Arg, mode: u32) -> Self {
        #[cfg(debug_assertions)]
        panic_if_asked(name);
        // SAFETY: the context is a command's, and the name its argument.
        Self(unsafe { api!(RedisModule_OpenKey)(context.raw(), name.raw(), mode as c_int) })
    }

    fn is_empty(&self) -> bool {
        // SAFETY: the key is open.
        unsafe { api!(RedisModule_KeyType)(self.0) == raw::REDISMODULE_KEYTYPE_EMPTY as c_int }
    }

    #[inline]
    fn data_type(&self) -> Option<DataType> {
        // SAFETY: the key is open.
        DataType::of_handle(unsafe { api!(RedisModule_ModuleTypeGetType)(self.0) })
    }

    /// Null for a missing key. The value lives while the key is open.
    #[inline]
    fn value(&self, family: Option<Family>) -> Result<*mut Filter, Failure> {
        match self.data_type() {
            Some(stored) if family.is_none_or(|family| family == stored.family) => {
                // SAFETY: the key is open, and values of our types are filters.
                Ok(unsafe { api!(RedisModule_ModuleTypeGetValue)(self.0) }.cast())
            }
            _ if self.is_empty() => Ok(std::ptr::null_mut()),
            _ => Err(Failure::WRONG_TYPE),
        }
    }
}

impl Drop for Handle {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the key is open, and is not used again.
        unsafe { api!(RedisModule_CloseKey)(self.0) }
    }
}

/// No known input makes a command panic. So the tests of panic handling use a special key name that does.
#[cfg(debug_assertions)]
fn panic_if_asked(name: &Arg) {
    static DOOMED: std::sync::LazyLock<Option<String>> =
        std::sync::LazyLock::new(|| std::env::var("IRONBLOOM_PANIC_ON_KEY").ok());
    assert!(DOOMED.as_deref().map(str::as_bytes) != Some(name.bytes()), "as the test asked");
}

impl ReadKey<'_> {
    /// The filter, of either family.
    pub fn any_filter(&self) -> Result<Option<&Filter>, Failure> {
        // SAFETY: the call is borrowed, so no key is open for writing.
        Ok(unsafe { self.0.value(None)?.as_ref() })
    }

    #[inline]
    pub fn filter(&self, family: Family) -> Result<Option<&Filter>, Failure> {
        // SAFETY: the call is borrowed, so no key is open for writing.
        Ok(unsafe { self.0.value(Some(family))?.as_ref() })
    }
}

impl<'a> WriteKey<'a> {
    #[inline]
    pub fn context(&self) -> &'a Context {
        self.context
    }

    #[inline]
    pub fn name(&self) -> &'a Arg {
        &self.args[1]
    }

    /// Whether the command came as `IBF.*` or `ICF.*`.
    #[inline]
    pub fn came_by_second_name(&self) -> bool {
        matches!(self.args[0].bytes(), [b'I' | b'i', ..])
    }

    /// The filter, if the key holds one.
    pub fn peek(&self) -> Option<&Filter> {
        // SAFETY: this is the only open key, and it is borrowed.
        unsafe { self.handle.value(None).ok()?.as_ref() }
    }

    /// The filter, of either family.
    pub fn any_filter(&mut self) -> Result<Option<&mut Filter>, Failure> {
        // SAFETY: this is the only open key, and it is borrowed mutably.
        Ok(unsafe { self.handle.value(None)?.as_mut() })
    }

    #[inline]
    pub fn filter(&mut self, family: Family) -> Result<Option<&mut Filter>, Failure> {
        // SAFETY: this is the only open key, and it is borrowed mutably.
        Ok(unsafe { self.handle.value(Some(family))?.as_mut() })
    }

    /// If so, a replica or a reader of the AOF may run RedisBloom, and must be sent only commands that it
    /// applies in the same way.
    #[inline]
    pub fn has_redisblooms_type(&self) -> bool {
        self.handle.data_type().is_some_and(DataType::is_redisblooms)
    }

    /// Replaces the value, and keeps the TTL.
    pub fn store(&mut self, filter: Filter) {
        let (data_type, deadline) = (self.usual_type(&filter), self.deadline());
        let value = data_types::into_value(filter);
        // SAFETY: the key is open, and the server takes over the value.
        unsafe { api!(RedisModule_ModuleTypeSetValue)(self.handle.0, data_type.handle(), value) };
        if let Some(deadline) = deadline {
            self.expire_at(deadline);
        }
    }

    /// Gives the filter the type that it would be created under.
    pub fn take_usual_type(&mut self) {
        let wanted = self.peek().map(|filter| self.usual_type(filter));
        if wanted != self.handle.data_type()
            && let Ok(Some(filter)) = self.any_filter()
        {
            let filter = filter.take();
            self.store(filter);
        }
    }

    fn usual_type(&self, filter: &Filter) -> DataType {
        // Such a command is from a server that coexists, and has the filter under our type.
        if self.came_by_second_name() && self.context.must_obey() {
            DataType::own_for(filter)
        } else {
            DataType::usual_for(filter)
        }
    }

    /// When the key expires, in Unix milliseconds.
    pub fn deadline(&self) -> Option<u64> {
        // Redis 8.8 crashes if asked for the TTL of a missing key.
        if self.handle.is_empty() {
            return None;
        }
        // SAFETY: the key is open.
        unsafe { api!(RedisModule_GetAbsExpire)(self.handle.0) }.try_into().ok()
    }

    pub fn expire_at(&mut self, unix_milliseconds: u64) {
        // SAFETY: the key is open.
        unsafe { api!(RedisModule_SetAbsExpire)(self.handle.0, unix_milliseconds as i64) };
    }

    /// Closes the key, and tells `WATCH` and client-side caches that it changed.
    /// Signalling by name would cost a second lookup, a twelfth of a single add.
    #[inline]
    pub fn close_changed(self) -> Changed<'a> {
        let Self { handle, context, args } = self;
        // SAFETY: the context is a command's.
        unsafe {
            declare(context.raw(), Closing::Signals);
            drop(handle);
            declare(context.raw(), Closing::Silent);
        }
        Changed { context, name: &args[1] }
    }
}

impl Changed<'_> {
    /// Sends a keyspace event.
    #[inline]
    pub fn announce(&self, event: &CStr) {
        self.notify(raw::REDISMODULE_NOTIFY_MODULE, event);
    }

    /// Announces a new TTL as `EXPIRE` does.
    pub fn announce_expiry(&self) {
        self.notify(raw::REDISMODULE_NOTIFY_GENERIC, c"expire");
    }

    #[inline]
    fn notify(&self, class: c_int, event: &CStr) {
        // SAFETY: the context is a command's, and the key its argument.
        unsafe {
            api!(RedisModule_NotifyKeyspaceEvent)(
                self.context.raw(),
                class,
                event.as_ptr(),
                self.name.raw(),
            )
        };
    }
}
