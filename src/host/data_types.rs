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

use super::entry::guarded;
use super::mode::{CommandName, Mode};
use super::rdb::Io;
use super::strings::string_bytes;
use super::{Limits, Setup, Trust, limits, metrics, server, trust};
use crate::raw::{Family, Filter, Format, Mover, Result, StoredType, relocate_box};

/// Our own types can hold any filter. RedisBloom's types hold only a complete filter in its format.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct DataType {
    pub family: Family,
    owner: Owner,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    Ironbloom,
    RedisBloom,
}

const TYPES: [(&CStr, DataType); 4] = [
    (c"ibloom-BF", DataType { family: Family::Bloom, owner: Owner::Ironbloom }),
    (c"ibloom-CF", DataType { family: Family::Cuckoo, owner: Owner::Ironbloom }),
    (c"MBbloom--", DataType { family: Family::Bloom, owner: Owner::RedisBloom }),
    (c"MBbloomCF", DataType { family: Family::Cuckoo, owner: Owner::RedisBloom }),
];

/// Null for a type that is left to another module.
static HANDLES: [AtomicPtr<RedisModuleType>; 4] = [const { AtomicPtr::new(ptr::null_mut()) }; 4];

impl DataType {
    #[inline]
    pub fn of_handle(handle: *mut RedisModuleType) -> Option<Self> {
        let index = HANDLES.iter().position(|slot| slot.load(Relaxed) == handle)?;
        (!handle.is_null()).then_some(TYPES[index].1)
    }

    pub fn own_for(filter: &Filter) -> Self {
        Self { family: filter.spec().kind.family(), owner: Owner::Ironbloom }
    }

    /// RedisBloom's type if that can hold the filter, so that RedisBloom can read it back.
    pub fn usual_for(filter: &Filter) -> Self {
        let owner = match (Mode::current(), filter.stored_type().format) {
            (Mode::DropIn, Format::RedisBloom) => Owner::RedisBloom,
            _ => Owner::Ironbloom,
        };
        Self { owner, ..Self::own_for(filter) }
    }

    pub fn is_redisblooms(self) -> bool {
        self.owner == Owner::RedisBloom
    }

    pub fn handle(self) -> *mut RedisModuleType {
        let index = TYPES.iter().position(|(_, candidate)| *candidate == self);
        HANDLES[index.expect("each owner has a type for each family")].load(Relaxed)
    }

    fn stored(self) -> StoredType {
        let format = match self.owner {
            Owner::Ironbloom => Format::Native,
            Owner::RedisBloom => Format::RedisBloom,
        };
        StoredType { family: self.family, format }
    }
}

pub fn register(setup: &Setup) -> std::result::Result<(), String> {
    register_type::<0>(setup)?;
    register_type::<1>(setup)?;
    if Mode::current() == Mode::DropIn {
        register_type::<2>(setup)?;
        register_type::<3>(setup)?;
    }
    Ok(())
}

fn register_type<const TYPE: usize>(setup: &Setup) -> std::result::Result<(), String> {
    let (name, data_type) = TYPES[TYPE];
    let mut methods = RedisModuleTypeMethods {
        version: raw::REDISMODULE_TYPE_METHOD_VERSION.into(),
        rdb_load: Some(load::<TYPE>),
        rdb_save: Some(save::<TYPE>),
        aof_rewrite: Some(rewrite::<TYPE>),
        mem_usage: Some(memory_usage),
        digest: Some(digest),
        free: Some(free),
        free_effort: Some(free_effort),
        unlink: Some(unlink),
        copy: Some(copy),
        defrag: Some(defragment),
        // SAFETY: the other fields are optional callbacks and a flag, for which zero is none.
        ..unsafe { std::mem::zeroed() }
    };
    let version = data_type.stored().version();
    // SAFETY: the context is that of the load, and the server copies the methods.
    let handle = unsafe {
        api!(RedisModule_CreateDataType)(setup.raw(), name.as_ptr(), version.into(), &mut methods)
    };
    if handle.is_null() {
        return Err(format!("another module has registered the data type {name:?}"));
    }
    HANDLES[TYPE].store(handle, Relaxed);
    Ok(())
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
fn value_or_log(verb: &str, key: &[u8], make: impl FnOnce() -> Result<Filter>) -> *mut c_void {
    match guarded(make) {
        Some(Ok(filter)) => return into_value(filter),
        Some(Err(cause)) => server::log_warning(&format!(
            "cannot {verb} a filter: {cause} (key \"{}\")",
            key[..key.len().min(128)].escape_ascii()
        )),
        None => {}
    }
    ptr::null_mut()
}

unsafe extern "C" fn load<const TYPE: usize>(
    io: *mut RedisModuleIO,
    version: c_int,
) -> *mut c_void {
    // SAFETY: see the module's comment.
    let (key, mut io) =
        unsafe { (string_bytes(api!(RedisModule_GetKeyNameFromIO)(io)), Io::new(io)) };
    let stored = TYPES[TYPE].1.stored();
    value_or_log("load", key, || Filter::load(stored, version as u32, &mut io, &Limits::Load(key)))
}

unsafe extern "C" fn copy(
    from: *mut RedisModuleString,
    _to: *mut RedisModuleString,
    value: *const c_void,
) -> *mut c_void {
    // SAFETY: see the module's comment.
    let (key, filter) = unsafe { (string_bytes(from), filter(value)) };
    value_or_log("copy", key, || {
        filter.try_clone(&Limits::Copy(key)).inspect(|copy| Trust::Copied.set(copy))
    })
}

unsafe extern "C" fn save<const TYPE: usize>(io: *mut RedisModuleIO, value: *mut c_void) {
    // SAFETY: see the module's comment.
    let (filter, mut io) = unsafe { (filter(value), Io::new(io)) };
    match TYPES[TYPE].1.owner {
        Owner::Ironbloom => filter.save_native(&mut io),
        Owner::RedisBloom => filter.save(&mut io),
    }
}

unsafe extern "C" fn rewrite<const TYPE: usize>(
    io: *mut RedisModuleIO,
    key: *mut RedisModuleString,
    value: *mut c_void,
) {
    // SAFETY: see the module's comment.
    let (filter, emit) = unsafe { (filter(value), api!(RedisModule_EmitAOF)) };
    let command = CommandName::new(TYPES[TYPE].1.family, "LOADCHUNK", false);
    filter.for_each_chunk(|chunk| {
        let (name, cursor, data) = (command.as_c_str().as_ptr(), chunk.cursor as i64, chunk.data);
        // SAFETY: "slb" takes a string, a long long, and a buffer with its length.
        unsafe { emit(io, name, c"slb".as_ptr(), key, cursor, data.as_ptr(), data.len()) }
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

/// The effort is counted in memory pages. Above 64, `UNLINK` frees the value on another thread.
unsafe extern "C" fn free_effort(_key: *mut RedisModuleString, value: *const c_void) -> usize {
    // SAFETY: see the module's comment.
    unsafe { memory_usage(value) }.div_ceil(4096)
}

/// The value leaves its key. If it lives on under another, it misses the adds to this one.
unsafe extern "C" fn unlink(_key: *mut RedisModuleString, value: *const c_void) {
    // SAFETY: see the module's comment.
    Trust::Moved.set(unsafe { filter(value) });
}

unsafe extern "C" fn free(value: *mut c_void) {
    metrics::FILTERS.fetch_sub(1, Relaxed);
    // SAFETY: see the module's comment; the server is done with the value.
    let filter = unsafe { Box::from_raw(value.cast::<Filter>()) };
    trust::forget_refills(&filter);
    limits::free(filter);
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
    unsafe fn relocate(&mut self, allocation: *mut u8, _: std::alloc::Layout) -> *mut u8 {
        // SAFETY: the caller gives up the allocation.
        let moved = unsafe { api!(RedisModule_DefragAlloc)(self.0, allocation.cast()) };
        if moved.is_null() { allocation } else { moved.cast() }
    }

    fn must_pause(&mut self) -> bool {
        // SAFETY: see the module's comment.
        unsafe { api!(RedisModule_DefragShouldStop)(self.0) != 0 }
    }
}
