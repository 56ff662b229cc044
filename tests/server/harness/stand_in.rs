//! A module that takes the names which RedisBloom and valkey-bloom take: the module's, the
//! commands', the data types', the ACL categories' and a setting's. It is built on its own, with
//! `rustc`. Every command stores a marker under its key, and answers `stand-in`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

type Handle = *mut c_void;

static GET_API: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
static DATA_TYPE: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
const MARKER: Handle = std::ptr::dangling_mut::<u64>().cast();

/// Calls the server's function of that name, or gives `None` if it has none.
macro_rules! call {
    ($name:literal ($($argument:expr => $type:ty),*) -> $result:ty) => {{
        let mut function = None::<unsafe extern "C" fn($($type),*) -> $result>;
        // SAFETY: each use gives the function's signature, and arguments that the server lent.
        unsafe {
            type GetApi = unsafe extern "C" fn(*const c_char, Handle) -> c_int;
            let get_api = std::mem::transmute::<Handle, GetApi>(GET_API.load(Relaxed));
            get_api(concat!("RedisModule_", $name, "\0").as_ptr().cast(), (&raw mut function).cast());
            function.map(|function| function($($argument),*))
        }
    }};
}

type Text = *const c_char;

/// The first version of the server's table of a type's callbacks.
#[repr(C)]
struct Methods {
    version: u64,
    load: extern "C" fn(Handle, c_int) -> Handle,
    save: extern "C" fn(Handle, Handle),
    unused: [usize; 3],
    free: extern "C" fn(Handle),
}

extern "C" fn load(_: Handle, _: c_int) -> Handle {
    MARKER
}

extern "C" fn save(_: Handle, _: Handle) {}

extern "C" fn free(_: Handle) {}

extern "C" fn command(context: Handle, argv: *const Handle, _: c_int) -> c_int {
    let key =
        call!("OpenKey"(context => Handle, *argv.add(1) => Handle, 2 => c_int) -> Handle).unwrap();
    call!("ModuleTypeSetValue"(key => Handle, DATA_TYPE.load(Relaxed) => Handle, MARKER => Handle) -> c_int);
    call!("CloseKey"(key => Handle) -> ());
    call!("ReplicateVerbatim"(context => Handle) -> c_int);
    call!("ReplyWithSimpleString"(context => Handle, c"stand-in".as_ptr() => Text) -> c_int)
        .unwrap()
}

extern "C" fn get_setting(_: Text, _: Handle) -> i64 {
    77
}

extern "C" fn set_setting(_: Text, _: i64, _: Handle, _: Handle) -> c_int {
    0
}

const COMMANDS: [&CStr; 10] = [
    c"bf.add",
    c"bf.madd",
    c"bf.insert",
    c"bf.reserve",
    c"bf.loadchunk",
    c"cf.add",
    c"cf.insert",
    c"cf.reserve",
    c"cf.del",
    c"cf.loadchunk",
];

#[cfg_attr(not(test), unsafe(export_name = "RedisModule_OnLoad"))]
pub extern "C" fn on_load(context: Handle, _: *const Handle, _: c_int) -> c_int {
    // SAFETY: a context starts with the function that finds the others.
    GET_API.store(unsafe { *context.cast::<Handle>() }, Relaxed);
    if call!("IsModuleNameBusy"(c"bf".as_ptr() => Text) -> c_int) != Some(0) {
        return 1;
    }
    call!("SetModuleAttribs"(context => Handle, c"bf".as_ptr() => Text, 1 => c_int, 1 => c_int) -> ());
    let mut statuses = Vec::new();
    for name in [c"MBbloomCF", c"MBbloom--"] {
        let methods = Methods { version: 1, load, save, unused: [0; 3], free };
        let handle = call!("CreateDataType"(
            context => Handle, name.as_ptr() => Text, 4 => c_int, &methods => *const Methods
        ) -> Handle);
        DATA_TYPE.store(handle.unwrap(), Relaxed);
        statuses.push(handle.map(|handle| handle.is_null().into()));
    }
    for name in COMMANDS {
        statuses.push(call!("CreateCommand"(
            context => Handle, name.as_ptr() => Text, command as Handle => Handle,
            c"write".as_ptr() => Text, 1 => c_int, 1 => c_int, 1 => c_int
        ) -> c_int));
    }
    for name in [c"bloom", c"cuckoo"] {
        statuses.push(call!("AddACLCategory"(context => Handle, name.as_ptr() => Text) -> c_int));
    }
    // Redis 8 alone has this function, and settings with no prefix.
    let is_redis_8 =
        call!("GetInternalSecret"(context => Handle, &mut 0 => *mut usize) -> Text).is_some();
    statuses.push(call!("RegisterNumericConfig"(
        context => Handle, c"bf-initial-size".as_ptr() => Text, 77 => i64,
        u32::from(is_redis_8) << 9 => u32, 0 => i64, 100 => i64,
        get_setting as Handle => Handle, set_setting as Handle => Handle,
        null_mut() => Handle, null_mut() => Handle
    ) -> c_int));
    statuses.push(call!("LoadConfigs"(context => Handle) -> c_int));
    statuses.contains(&Some(1)).into()
}
