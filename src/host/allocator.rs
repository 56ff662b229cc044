//! Rust's allocations go through the server, so that `used_memory` and `maxmemory` see them.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use redis_module::raw;

use crate::filter::size_class;

/// Unlike the crate's allocator, this one returns null when memory runs out,
/// zeroes without touching pages, and works outside a server.
struct ServerAllocator;

#[global_allocator]
static ALLOCATOR: ServerAllocator = ServerAllocator;

/// Atomic because the server frees large values on another thread.
static LIVE_BYTES: AtomicU64 = AtomicU64::new(0);

/// The bytes that the module holds.
pub fn live_bytes() -> u64 {
    LIVE_BYTES.load(Relaxed)
}

fn counted(allocation: *mut std::ffi::c_void, size: usize) -> *mut u8 {
    if !allocation.is_null() {
        LIVE_BYTES.fetch_add(size_class(size as u64), Relaxed);
    }
    allocation.cast()
}

/// The server's jemalloc starts a run of whole cache lines on a line, and the filters are built for that.
fn like_the_server(layout: Layout) -> Layout {
    layout.align_to(if layout.size() >= 4096 { 64 } else { 1 }).unwrap_or(layout)
}

/// Takes over bytes that the server allocated.
///
/// # Safety
///
/// `start` must be an allocation of the server's, of `len` initialised bytes, that nothing else owns.
pub unsafe fn adopt(start: *mut u8, len: usize) -> Box<[u8]> {
    // SAFETY: the global allocator frees through the server. An empty box
    // frees nothing, so that case is freed here.
    unsafe {
        if len == 0 {
            api!(RedisModule_Free)(start.cast());
            return Box::default();
        }
        Box::from_raw(std::ptr::slice_from_raw_parts_mut(counted(start.cast(), len), len))
    }
}

// SAFETY: the API's pointers are set once, before the module's first
// allocation, so memory is always freed by the allocator that gave it. The
// server aligns to 8 at least, and a size padded to a larger alignment falls
// in a size class that has it.
unsafe impl GlobalAlloc for ServerAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps `GlobalAlloc`'s contract.
        unsafe {
            match raw::RedisModule_TryAlloc {
                Some(try_alloc) => counted(try_alloc(layout.pad_to_align().size()), layout.size()),
                None => System.alloc(like_the_server(layout)),
            }
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let size = layout.pad_to_align().size();
        // SAFETY: the caller keeps `GlobalAlloc`'s contract.
        unsafe {
            match (raw::RedisModule_TryCalloc, raw::RedisModule_TryAlloc) {
                (Some(try_calloc), _) => counted(try_calloc(1, size), layout.size()),
                // Redis 7.0 has only a calloc that aborts, so ask for the memory first.
                (None, Some(try_alloc)) => {
                    let trial = try_alloc(size);
                    if trial.is_null() {
                        return trial.cast();
                    }
                    api!(RedisModule_Free)(trial);
                    counted(api!(RedisModule_Calloc)(1, size), layout.size())
                }
                (None, None) => System.alloc_zeroed(like_the_server(layout)),
            }
        }
    }

    unsafe fn dealloc(&self, allocation: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps `GlobalAlloc`'s contract.
        unsafe {
            match raw::RedisModule_Free {
                Some(free) => {
                    LIVE_BYTES.fetch_sub(size_class(layout.size() as u64), Relaxed);
                    free(allocation.cast());
                }
                None => System.dealloc(allocation, like_the_server(layout)),
            }
        }
    }
}
