//! The server's strings: those that it lends, and those that we make for it.

use std::ffi::c_int;
use std::{ptr, slice};

use redis_module::raw::RedisModuleString;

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

/// # Safety
///
/// `string` must have been made with no context, and must not be used again.
pub(super) unsafe fn free_string(string: *mut RedisModuleString) {
    // SAFETY: the caller gives up the string.
    unsafe { api!(RedisModule_FreeString)(ptr::null_mut(), string) }
}
