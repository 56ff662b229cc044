//! What any code may ask of the server, with or without a client.

use std::ffi::{CStr, c_int, c_void};
use std::{ptr, slice};

use redis_module::raw::{self, RedisModuleCallReply, RedisModuleCtx};

use super::OK;
use super::strings::{free_string, string_bytes};

/// A function of the module API that the bindings do not know.
pub(super) fn resolve(name: &CStr) -> Option<*mut c_void> {
    let mut function = ptr::null_mut::<c_void>();
    // SAFETY: the server writes one pointer, if it knows the name.
    let status = unsafe { api!(RedisModule_GetApi)(name.as_ptr(), (&raw mut function).cast()) };
    (status == OK).then_some(function)
}

pub(super) fn is_valkey() -> bool {
    resolve(c"ValkeyModule_Alloc").is_some()
}

/// The context flags that are not a client's. This can cost a system call, so no hot path asks.
pub(super) fn flags() -> u32 {
    // SAFETY: the server accepts a null context.
    unsafe { api!(RedisModule_GetContextFlags)(ptr::null_mut()) as u32 }
}

pub(super) fn has_flag(any_of: u32) -> bool {
    flags() & any_of != 0
}

pub fn is_replica() -> bool {
    has_flag(raw::REDISMODULE_CTX_FLAGS_SLAVE)
}

/// The Unix time in milliseconds.
pub fn now() -> u64 {
    // SAFETY: this only reads the clock.
    unsafe { api!(RedisModule_Milliseconds)() }.max(0) as u64
}

/// Numbers from one section of `INFO`; 0 for a field that is missing.
pub(super) fn info<const N: usize>(section: &CStr, fields: [&CStr; N]) -> [u64; N] {
    // SAFETY: without a context, the info is ours to read and free.
    unsafe {
        let info = api!(RedisModule_GetServerInfo)(ptr::null_mut(), section.as_ptr());
        let read = api!(RedisModule_ServerInfoGetFieldUnsigned);
        let values = fields.map(|field| read(info, field.as_ptr(), ptr::null_mut()));
        api!(RedisModule_FreeServerInfo)(ptr::null_mut(), info);
        values
    }
}

/// The memory of the largest request that a client has sent and that is not yet done.
/// This takes time for each client.
pub(super) fn largest_request() -> u64 {
    // SAFETY: the context is ours until it is freed, and "c" takes a C string.
    let clients = unsafe {
        let context = api!(RedisModule_GetThreadSafeContext)(ptr::null_mut());
        let call = api!(RedisModule_Call);
        let reply = call(context, c"CLIENT".as_ptr(), c"c".as_ptr(), c"LIST".as_ptr());
        let clients = take_reply(reply);
        api!(RedisModule_FreeThreadSafeContext)(context);
        clients
    };
    let clients = clients.ok().flatten().unwrap_or_default();
    let of_client = |line: &str| {
        let fields = line.split(' ').filter_map(|field| field.split_once('='));
        let buffers = fields
            .filter(|(name, _)| matches!(*name, "qbuf" | "qbuf-free" | "argv-mem" | "multi-mem"));
        buffers.filter_map(|(_, bytes)| bytes.parse::<u64>().ok()).sum()
    };
    String::from_utf8_lossy(&clients).lines().map(of_client).max().unwrap_or(0)
}

/// The string in a reply, or its error.
///
/// # Safety
///
/// `reply` must be what `RedisModule_Call` returned, and must not be used again.
pub(super) unsafe fn take_reply(
    reply: *mut RedisModuleCallReply,
) -> Result<Option<Vec<u8>>, String> {
    if reply.is_null() {
        return Err("ERR the server refused a command that ironbloom called".to_owned());
    }
    let mut len = 0;
    // SAFETY: the reply is copied before it is freed.
    let (bytes, kind) = unsafe {
        let start = api!(RedisModule_CallReplyStringPtr)(reply, &mut len).cast::<u8>();
        let bytes = (!start.is_null()).then(|| slice::from_raw_parts(start, len).to_vec());
        let kind = api!(RedisModule_CallReplyType)(reply);
        api!(RedisModule_FreeCallReply)(reply);
        (bytes, kind)
    };
    if kind == raw::REDISMODULE_REPLY_ERROR as c_int {
        return Err(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned());
    }
    Ok(bytes)
}

/// The number as C's `%g` prints it, which `BF.DEBUG` must match.
pub fn format_general(number: f64) -> String {
    // SAFETY: the format takes one double, and the string is copied before it is freed.
    unsafe {
        let string = api!(RedisModule_CreateStringPrintf)(ptr::null_mut(), c"%g".as_ptr(), number);
        let text = String::from_utf8_lossy(string_bytes(string)).into_owned();
        free_string(string);
        text
    }
}

pub(super) fn log_warning(text: &str) {
    // SAFETY: the server accepts a null context.
    unsafe { log(ptr::null_mut(), c"warning", text) }
}

/// # Safety
///
/// `context` must be valid or null.
pub(super) unsafe fn log(context: *mut RedisModuleCtx, level: &CStr, text: &str) {
    let len = c_int::try_from(text.len()).unwrap_or(c_int::MAX);
    // SAFETY: the text is an argument of the format, bounded by its length.
    unsafe { api!(RedisModule_Log)(context, level.as_ptr(), c"%.*s".as_ptr(), len, text.as_ptr()) }
}
