//! The doors through which the server calls in. No panic gets out through one.

use std::ffi::{CStr, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};

use super::capabilities::Closing;
use super::{Arg, Context, ERR, Failure, OK, Reply};

/// A command's handler as the server calls it.
pub type Entry =
    unsafe extern "C" fn(*mut RedisModuleCtx, *mut *mut RedisModuleString, c_int) -> c_int;

/// Makes an [`Entry`] of a handler, with any leading arguments that it is given.
macro_rules! entry {
    ($handler:path $(, $leading:expr)*) => {{
        unsafe extern "C" fn entry(
            context: *mut redis_module::raw::RedisModuleCtx,
            argv: *mut *mut redis_module::raw::RedisModuleString,
            argc: std::ffi::c_int,
        ) -> std::ffi::c_int {
            let handler = |context: &_, args: &_| $handler($($leading,)* context, args);
            // SAFETY: the server calls this with a command's context and arguments.
            unsafe { $crate::host::entry::run_command(context, argv, argc, handler) }
        }
        entry
    }};
}

/// Defines the symbol that the server looks for in a module.
macro_rules! on_load {
    ($name:expr, $load:path) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn RedisModule_OnLoad(
            context: *mut redis_module::raw::RedisModuleCtx,
            argv: *mut *mut redis_module::raw::RedisModuleString,
            argc: std::ffi::c_int,
        ) -> std::ffi::c_int {
            // SAFETY: the server calls this once it has opened the library.
            unsafe { $crate::host::entry::run_load(context, argv, argc, $name, $load) }
        }
    };
}
pub(crate) use {entry, on_load};

/// Runs `body`, or gives `None` if it panics.
#[inline(always)]
pub(super) fn guarded<T>(body: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(body)).ok()
}

/// # Safety
///
/// The pointers must be those that the server gave a command.
#[inline(always)]
pub unsafe fn run_command(
    context: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
    handler: impl FnOnce(&Context, &[Arg]) -> Result<Reply, Failure>,
) -> c_int {
    // SAFETY: both stay valid until the command returns.
    let (context, args) = unsafe { (Context::new(context), Arg::slice(argv, argc)) };
    match guarded(|| handler(&context, args)) {
        Some(Ok(Reply::Bool(answer))) => context.send_bool(answer),
        Some(Ok(reply)) => context.send(&reply),
        Some(Err(failure)) => context.send(&Reply::Error(failure)),
        None => context
            .send(&Reply::Error("ERR internal error in ironbloom; see the server's log".into())),
    }
    OK
}

/// # Safety
///
/// The pointers must be those that the server gave `RedisModule_OnLoad`.
pub unsafe fn run_load(
    raw_context: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
    name: &CStr,
    load: fn(&Context, &[Arg]) -> Result<(), String>,
) -> c_int {
    // SAFETY: the pointers are valid until this returns. Nothing allocates
    // before the API is resolved, which happens even if the name is taken.
    let (status, context, arguments) = unsafe {
        let status = raw::Export_RedisModule_Init(
            raw_context,
            name.as_ptr(),
            VERSION,
            raw::REDISMODULE_APIVER_1 as c_int,
        );
        (status, Context::new(raw_context), Arg::slice(argv, argc))
    };
    let loaded = if status == OK { prepare(&context) } else { Err(NAME_TAKEN.to_owned()) };
    match guarded(|| loaded.and_then(|()| load(&context, arguments))) {
        Some(Ok(())) => {
            let (version, kernel) = (env!("CARGO_PKG_VERSION"), crate::filter::kernel_name());
            context.log_notice(&format!("ironbloom {version}, with the {kernel} kernel"));
            return OK;
        }
        Some(Err(cause)) => context.log_warning(&format!("ironbloom cannot load: {cause}")),
        None => {}
    }
    ERR
}

const NAME_TAKEN: &str = "another module named 'bf' is already loaded. Remove the loadmodule line \
    of RedisBloom (redisbloom.so, which Redis 8 packages bundle) or valkey-bloom, and restart";

/// As `MODULE LIST` shows it: 1.2.3 is 10203.
const VERSION: c_int = {
    const fn part(digits: &str) -> c_int {
        match c_int::from_str_radix(digits, 10) {
            Ok(number) => number,
            Err(_) => panic!("a version is made of numbers"),
        }
    }
    part(env!("CARGO_PKG_VERSION_MAJOR")) * 10000
        + part(env!("CARGO_PKG_VERSION_MINOR")) * 100
        + part(env!("CARGO_PKG_VERSION_PATCH"))
};

fn prepare(context: &Context) -> Result<(), String> {
    // SAFETY: the API's pointers are not written after they are resolved.
    if unsafe { raw::RedisModule_SetCommandInfo }.is_none() {
        return Err("it needs Redis 7.0 or later, or Valkey".to_owned());
    }
    std::panic::set_hook(Box::new(|panic| {
        Context::detached().log_warning(&format!("ironbloom {panic}"))
    }));
    context.declare(Closing::Silent);
    Ok(())
}
