//! The four data types, and the one set of callbacks that serves them all.
//!
//! The server calls each callback with a value that [`into_value`] made, and
//! with handles that are valid for the call; the `unsafe` blocks rely on that.

use std::ffi::{CStr, c_int, c_ulong, c_void};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use redis_module::raw::{
    self, RedisModuleDefragCtx, RedisModuleDigest, RedisModuleIO, RedisModuleString,
    RedisModuleType, RedisModuleTypeMethods,
};

use super::context::string_bytes;
use super::entry::guarded;
use super::{Context, Limits, allocator, metrics};
use crate::filter::{
    Error, Family, Filter, Format, Mover, Result, Sink, Source, StoredType, relocate_box,
};

const TYPES: [(&CStr, StoredType); 4] = [
    (c"ibloom-BF", StoredType { family: Family::Bloom, format: Format::Native }),
    (c"ibloom-CF", StoredType { family: Family::Cuckoo, format: Format::Native }),
    (c"MBbloom--", StoredType { family: Family::Bloom, format: Format::RedisBloom }),
    (c"MBbloomCF", StoredType { family: Family::Cuckoo, format: Format::RedisBloom }),
];

static HANDLES: [AtomicPtr<RedisModuleType>; 4] = [const { AtomicPtr::new(ptr::null_mut()) }; 4];

pub fn register(context: &Context) -> std::result::Result<(), String> {
    let loaders = [load::<0>, load::<1>, load::<2>, load::<3>];
    for (((name, stored), slot), loader) in TYPES.iter().zip(&HANDLES).zip(loaders) {
        let mut methods = RedisModuleTypeMethods {
            version: raw::REDISMODULE_TYPE_METHOD_VERSION.into(),
            rdb_load: Some(loader),
            rdb_save: Some(save),
            aof_rewrite: Some(rewrite),
            mem_usage: Some(memory_usage),
            digest: Some(digest),
            free: Some(free),
            free_effort: Some(free_effort),
            copy: Some(copy),
            defrag: Some(defragment),
            // SAFETY: the other fields are optional callbacks and a flag, for which zero is none.
            ..unsafe { std::mem::zeroed() }
        };
        // SAFETY: the context is that of the load, and the server copies the methods.
        let handle = unsafe {
            api!(RedisModule_CreateDataType)(
                context.raw(),
                name.as_ptr(),
                stored.version().into(),
                &mut methods,
            )
        };
        if handle.is_null() {
            return Err(format!("another module has registered the data type {name:?}"));
        }
        slot.store(handle, Relaxed);
    }
    Ok(())
}

#[inline]
pub(super) fn identify(handle: *mut RedisModuleType) -> Option<StoredType> {
    HANDLES.iter().position(|slot| slot.load(Relaxed) == handle).map(|index| TYPES[index].1)
}

pub(super) fn handle(stored: StoredType) -> *mut RedisModuleType {
    let index = TYPES.iter().position(|(_, candidate)| *candidate == stored);
    HANDLES[index.expect("every family has a type in every format")].load(Relaxed)
}

pub(super) fn into_value(filter: Filter) -> *mut c_void {
    metrics::FILTERS.fetch_add(1, Relaxed);
    Box::into_raw(Box::new(filter)).cast()
}

unsafe fn filter<'a>(value: *const c_void) -> &'a Filter {
    // SAFETY: see the module's comment.
    unsafe { &*value.cast() }
}

/// The server's own reply cannot carry our cause, so that goes to the log.
unsafe fn value_or_log(
    verb: &str,
    key: *const RedisModuleString,
    make: impl FnOnce(&Limits) -> Result<Filter>,
) -> *mut c_void {
    let context = Context::detached();
    match guarded(|| make(&Limits(&context))) {
        Some(Ok(filter)) => return into_value(filter),
        Some(Err(cause)) => {
            // SAFETY: see the module's comment.
            let key = unsafe { string_bytes(key) };
            context.log_warning(&format!(
                "cannot {verb} a filter: {cause} (key \"{}\")",
                key[..key.len().min(128)].escape_ascii()
            ));
        }
        None => {}
    }
    ptr::null_mut()
}

unsafe extern "C" fn load<const TYPE: usize>(
    io: *mut RedisModuleIO,
    version: c_int,
) -> *mut c_void {
    let read = |limits: &Limits| Filter::load(TYPES[TYPE].1, version as u32, &mut Io(io), limits);
    // SAFETY: see the module's comment.
    unsafe { value_or_log("load", api!(RedisModule_GetKeyNameFromIO)(io), read) }
}

unsafe extern "C" fn copy(
    from: *mut RedisModuleString,
    _to: *mut RedisModuleString,
    value: *const c_void,
) -> *mut c_void {
    // SAFETY: see the module's comment.
    unsafe { value_or_log("copy", from, |limits| filter(value).try_clone(limits)) }
}

unsafe extern "C" fn save(io: *mut RedisModuleIO, value: *mut c_void) {
    // SAFETY: see the module's comment.
    unsafe { filter(value) }.save(&mut Io(io));
}

unsafe extern "C" fn rewrite(
    io: *mut RedisModuleIO,
    key: *mut RedisModuleString,
    value: *mut c_void,
) {
    // SAFETY: see the module's comment.
    let filter = unsafe { filter(value) };
    let command = filter.spec().kind.family().pick(c"BF.LOADCHUNK", c"CF.LOADCHUNK");
    filter.for_each_chunk(|chunk| {
        let (cursor, data) = (chunk.cursor as i64, chunk.data);
        // SAFETY: "slb" takes a string, a long long, and a buffer with its length.
        unsafe {
            api!(RedisModule_EmitAOF)(
                io,
                command.as_ptr(),
                c"slb".as_ptr(),
                key,
                cursor,
                data.as_ptr(),
                data.len(),
            )
        }
    });
}

unsafe extern "C" fn digest(digest: *mut RedisModuleDigest, value: *mut c_void) {
    // SAFETY: see the module's comment.
    unsafe {
        filter(value).for_each_chunk(|chunk| {
            api!(RedisModule_DigestAddStringBuffer)(
                digest,
                chunk.data.as_ptr().cast(),
                chunk.data.len(),
            )
        });
        api!(RedisModule_DigestEndSequence)(digest);
    }
}

unsafe extern "C" fn memory_usage(value: *const c_void) -> usize {
    // SAFETY: see the module's comment.
    unsafe { filter(value) }.bytes() as usize
}

/// In memory pages: past 64, `UNLINK` frees on another thread.
unsafe extern "C" fn free_effort(_key: *mut RedisModuleString, value: *const c_void) -> usize {
    // SAFETY: see the module's comment.
    unsafe { memory_usage(value) }.div_ceil(4096)
}

unsafe extern "C" fn free(value: *mut c_void) {
    metrics::FILTERS.fetch_sub(1, Relaxed);
    // SAFETY: see the module's comment; the server is done with the value.
    drop(unsafe { Box::from_raw(value.cast::<Filter>()) });
}

unsafe extern "C" fn defragment(
    context: *mut RedisModuleDefragCtx,
    _key: *mut RedisModuleString,
    value: *mut *mut c_void,
) -> c_int {
    let (mut mover, mut cursor): (_, c_ulong) = (Defragmenter(context), 0);
    // SAFETY: see the module's comment; the server lets us replace the value's address.
    unsafe {
        // A small value has no cursor, and is never asked to pause.
        api!(RedisModule_DefragCursorGet)(context, &mut cursor);
        let mut filter = relocate_box(Box::from_raw((*value).cast::<Filter>()), &mut mover);
        let resume_at = filter.defragment(cursor as usize, &mut mover);
        *value = Box::into_raw(filter).cast();
        resume_at
            .map(|layer| api!(RedisModule_DefragCursorSet)(context, layer as c_ulong))
            .is_some()
            .into()
    }
}

struct Defragmenter(*mut RedisModuleDefragCtx);

// SAFETY: the global allocator is the server's, which copies an allocation whole.
unsafe impl Mover for Defragmenter {
    unsafe fn relocate(&mut self, allocation: *mut u8) -> *mut u8 {
        // SAFETY: the caller gives up the allocation.
        let moved = unsafe { api!(RedisModule_DefragAlloc)(self.0, allocation.cast()) };
        if moved.is_null() { allocation } else { moved.cast() }
    }

    fn must_pause(&mut self) -> bool {
        // SAFETY: see the module's comment.
        unsafe { api!(RedisModule_DefragShouldStop)(self.0) != 0 }
    }
}

struct Io(*mut RedisModuleIO);

impl Io {
    fn checked<T>(&self, value: T) -> Result<T> {
        // SAFETY: see the module's comment.
        let failed = unsafe { api!(RedisModule_IsIOError)(self.0) } != 0;
        if failed {
            Err(Error::Damaged("the value is cut short, or has a field of the wrong type"))
        } else {
            Ok(value)
        }
    }
}

impl Sink for Io {
    fn unsigned(&mut self, value: u64) {
        // SAFETY: see the module's comment.
        unsafe { api!(RedisModule_SaveUnsigned)(self.0, value) }
    }

    fn double(&mut self, value: f64) {
        // SAFETY: see the module's comment.
        unsafe { api!(RedisModule_SaveDouble)(self.0, value) }
    }

    fn bytes(&mut self, bytes: &[u8]) {
        // SAFETY: see the module's comment.
        unsafe { api!(RedisModule_SaveStringBuffer)(self.0, bytes.as_ptr().cast(), bytes.len()) }
    }
}

impl Source for Io {
    fn unsigned(&mut self) -> Result<u64> {
        // SAFETY: see the module's comment.
        self.checked(unsafe { api!(RedisModule_LoadUnsigned)(self.0) })
    }

    fn double(&mut self) -> Result<f64> {
        // SAFETY: see the module's comment.
        self.checked(unsafe { api!(RedisModule_LoadDouble)(self.0) })
    }

    fn bytes(&mut self) -> Result<Box<[u8]>> {
        let mut len = 0;
        // SAFETY: without an error, the server hands over an allocation of `len` bytes.
        unsafe {
            let start = self.checked(api!(RedisModule_LoadStringBuffer)(self.0, &mut len))?;
            Ok(allocator::adopt(start.cast(), len))
        }
    }
}
