//! A running command: its arguments, who sent it, and how its effects get out.

use std::ffi::{CStr, c_int, c_void};
use std::sync::LazyLock;
use std::{ptr, slice};

use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};

use super::{Failure, OK};

/// An argument, borrowed from the server. It is any bytes.
#[repr(transparent)]
pub struct Arg(*mut RedisModuleString);

impl Arg {
    /// # Safety
    ///
    /// `argv` must hold `argc` strings that outlive the result.
    pub(super) unsafe fn slice<'a>(argv: *mut *mut RedisModuleString, argc: c_int) -> &'a [Self] {
        // SAFETY: `Arg` is a transparent pointer, and `argv` may be null only when empty.
        if argc > 0 { unsafe { slice::from_raw_parts(argv.cast(), argc as usize) } } else { &[] }
    }

    pub(super) fn raw(&self) -> *mut RedisModuleString {
        self.0
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the string lives as long as `self`.
        unsafe { string_bytes(self.0) }
    }
}

impl AsRef<[u8]> for Arg {
    fn as_ref(&self) -> &[u8] {
        self.bytes()
    }
}

/// # Safety
///
/// `string` must outlive the result.
#[inline(always)]
pub(super) unsafe fn string_bytes<'a>(string: *const RedisModuleString) -> &'a [u8] {
    let mut len = 0;
    // SAFETY: the server gives the string's start and length, and a message for null.
    unsafe {
        let start = api!(RedisModule_StringPtrLen)(string, &mut len);
        slice::from_raw_parts(start.cast(), len)
    }
}

/// A string of our own, which the caller frees or hands to the server.
pub(super) fn new_string(bytes: &[u8]) -> *mut RedisModuleString {
    // SAFETY: the server copies the bytes, and needs no context for that.
    unsafe { api!(RedisModule_CreateString)(ptr::null_mut(), bytes.as_ptr().cast(), bytes.len()) }
}

/// An argument of a command to propagate.
pub enum Word<'a> {
    Arg(&'a Arg),
    Bytes(&'a [u8]),
    Number(u64),
    Rate(f64),
}

type MustObey = unsafe extern "C" fn(*mut RedisModuleCtx) -> c_int;

fn resolve(name: &CStr) -> Option<*mut c_void> {
    let mut function = ptr::null_mut::<c_void>();
    // SAFETY: the server writes one pointer, if it knows the name.
    let status = unsafe { api!(RedisModule_GetApi)(name.as_ptr(), (&raw mut function).cast()) };
    (status == OK).then_some(function)
}

pub(super) fn is_valkey() -> bool {
    resolve(c"ValkeyModule_Alloc").is_some()
}

/// Valkey alone has this, and only it knows a client that imports a slot.
static MUST_OBEY: LazyLock<Option<MustObey>> = LazyLock::new(|| {
    // SAFETY: that is the function's signature.
    resolve(c"ValkeyModule_MustObeyClient").map(|function| unsafe { std::mem::transmute(function) })
});

pub struct Context(*mut RedisModuleCtx);

impl Context {
    /// # Safety
    ///
    /// `context` must outlive the result.
    pub(super) unsafe fn new(context: *mut RedisModuleCtx) -> Self {
        Self(context)
    }

    /// For callbacks that have no client. It serves only to log and to read flags.
    pub(super) fn detached() -> Self {
        Self(ptr::null_mut())
    }

    pub(super) fn raw(&self) -> *mut RedisModuleCtx {
        self.0
    }

    /// This can cost a system call, so no hot path uses it.
    pub(super) fn flags(&self) -> u32 {
        // SAFETY: the server accepts a valid or a null context.
        unsafe { api!(RedisModule_GetContextFlags)(self.0) as u32 }
    }

    /// Whether this repeats what a primary or an AOF has already done, so that
    /// no local limit or default may apply.
    pub fn must_obey(&self) -> bool {
        // A callback cannot see its client, but only the primary writes to a replica.
        let from_primary = if self.0.is_null() {
            raw::REDISMODULE_CTX_FLAGS_SLAVE
        } else {
            raw::REDISMODULE_CTX_FLAGS_REPLICATED
        };
        let loading = raw::REDISMODULE_CTX_FLAGS_LOADING | raw::REDISMODULE_CTX_FLAGS_ASYNC_LOADING;
        self.flags() & (from_primary | loading) != 0
            // SAFETY: the context is a command's.
            || (!self.0.is_null() && MUST_OBEY.is_some_and(|must_obey| unsafe { must_obey(self.0) } != 0))
    }

    /// The Unix time in milliseconds.
    pub fn now(&self) -> u64 {
        // SAFETY: this only reads the clock.
        unsafe { api!(RedisModule_Milliseconds)() }.max(0) as u64
    }

    /// Sends this very command to the replicas and the AOF.
    #[inline]
    pub fn replicate_verbatim(&self) {
        // SAFETY: the context is a command's.
        unsafe { api!(RedisModule_ReplicateVerbatim)(self.0) };
    }

    /// Sends another command to the replicas and the AOF.
    pub fn replicate<'a>(&self, command: &CStr, words: impl IntoIterator<Item = Word<'a>>) {
        let mut owned = Vec::new();
        let mut own = |bytes: &[u8]| {
            owned.push(new_string(bytes));
            owned[owned.len() - 1]
        };
        let to_string = |word| match word {
            Word::Arg(arg) => arg.0,
            Word::Bytes(bytes) => own(bytes),
            Word::Number(number) => own(number.to_string().as_bytes()),
            Word::Rate(rate) => own(format!("{rate:e}").as_bytes()),
        };
        let strings: Vec<_> = words.into_iter().map(to_string).collect();
        // SAFETY: "v" takes an array of strings and its length, and the server keeps its own references.
        unsafe {
            api!(RedisModule_Replicate)(
                self.0,
                command.as_ptr(),
                c"v".as_ptr(),
                strings.as_ptr(),
                strings.len(),
            );
            owned
                .into_iter()
                .for_each(|string| api!(RedisModule_FreeString)(ptr::null_mut(), string));
        }
    }

    /// Sends a keyspace event. A subscriber in another module may delete the key, so close it first.
    #[inline]
    pub fn announce(&self, event: &CStr, key: &Arg) {
        self.notify(raw::REDISMODULE_NOTIFY_MODULE, event, key);
    }

    /// Announces a new TTL as `EXPIRE` does.
    pub fn announce_expiry(&self, key: &Arg) {
        self.notify(raw::REDISMODULE_NOTIFY_GENERIC, c"expire", key);
    }

    #[inline]
    fn notify(&self, class: c_int, event: &CStr, key: &Arg) {
        // SAFETY: the context is a command's, and the key its argument.
        unsafe { api!(RedisModule_NotifyKeyspaceEvent)(self.0, class, event.as_ptr(), key.0) };
    }

    /// A string key's value. This calls `GET`, because direct access would
    /// re-encode a compact value into a larger one.
    pub fn get_string(&self, key: &Arg) -> Result<Option<Vec<u8>>, Failure> {
        // SAFETY: "s" takes one string, and the reply is copied before it is freed.
        unsafe {
            let reply = api!(RedisModule_Call)(self.0, c"GET".as_ptr(), c"s".as_ptr(), key.0);
            if reply.is_null() {
                return Err("ERR the server refused to GET the cache key".into());
            }
            let mut len = 0;
            let start = api!(RedisModule_CallReplyStringPtr)(reply, &mut len).cast::<u8>();
            let bytes = (!start.is_null()).then(|| slice::from_raw_parts(start, len).to_vec());
            let failed =
                api!(RedisModule_CallReplyType)(reply) == raw::REDISMODULE_REPLY_ERROR as c_int;
            api!(RedisModule_FreeCallReply)(reply);
            if failed {
                Err(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned().into())
            } else {
                Ok(bytes)
            }
        }
    }

    /// The number as C's `%g` prints it, which `BF.DEBUG` must match.
    pub fn format_general(&self, number: f64) -> String {
        // SAFETY: the format takes one double, and the string is copied before it is freed.
        unsafe {
            let string =
                api!(RedisModule_CreateStringPrintf)(ptr::null_mut(), c"%g".as_ptr(), number);
            let text = String::from_utf8_lossy(string_bytes(string)).into_owned();
            api!(RedisModule_FreeString)(ptr::null_mut(), string);
            text
        }
    }
}
