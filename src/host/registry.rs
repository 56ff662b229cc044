//! Telling the server about commands: flags, keys, ACL categories and documentation.

use std::ffi::{CStr, CString, c_int};
use std::{mem, ptr};

use redis_module::raw::{self, RedisModuleCommandArg, RedisModuleCommandKeySpec};

use super::entry::Entry;
use super::mode::Mode;
use super::{Setup, registered};

pub struct Command {
    /// RedisBloom's name or one like it, in lower case. The second name has an `i` before it.
    pub name: &'static str,
    /// The release that brought it.
    pub since: &'static CStr,
    pub entry: Entry,
    /// Counts the name; negative means at least that many.
    pub arity: c_int,
    pub access: Access,
    pub keys: Keys,
    pub cost: Cost,
    pub summary: &'static CStr,
    pub parameters: fn() -> Vec<Parameter>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// May allocate. It is not flagged `deny-oom`, because the server would then refuse it without
    /// telling the module. A guard would stay trusted after the lost add, and a full replica would
    /// drop its primary's writes.
    Insert,
    /// The same, for the commands that add items.
    Add,
    Delete,
    /// Changes something about a filter other than its items.
    Update,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keys {
    None,
    First,
    /// The first argument and, if there is one, the third.
    FirstAndThird,
    /// Every argument. Only the first can be written.
    All,
    AllButLast,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cost {
    Layers,
    Items,
    Bytes,
}

/// One entry of a command's syntax, as `COMMAND DOCS` reports it.
#[derive(Clone, Copy)]
pub struct Parameter {
    pub name: &'static CStr,
    pub token: Option<&'static CStr>,
    pub value: Value,
    pub optional: bool,
    pub repeats: bool,
}

#[derive(Clone, Copy)]
pub enum Value {
    /// With the number of its key spec.
    Key(c_int),
    Text,
    Integer,
    Double,
    None,
    OneOf(&'static [Parameter]),
}

/// The release that brought the second names.
const SECOND_NAMES_SINCE: &CStr = c"0.2.0";

pub fn register(setup: &Setup, commands: &[Command]) -> Result<(), String> {
    let is_drop_in = Mode::current() == Mode::DropIn;
    // SAFETY: the API's pointers are not written after they are resolved.
    let (add_category, set_categories) =
        unsafe { (raw::RedisModule_AddACLCategory, raw::RedisModule_SetCommandACLCategories) };
    // Redis 7.2 lets commands into the server's categories, and 7.4 lets a module add its own.
    if let Some(add_category) = add_category {
        let redisblooms = [c"bloom", c"cuckoo"].into_iter().filter(|_| is_drop_in);
        for name in redisblooms.chain([c"ironbloom"]) {
            // SAFETY: the context is that of the load.
            registered(unsafe { add_category(setup.raw(), name.as_ptr()) }, name)?;
        }
    }
    for command in commands {
        let first = is_drop_in.then_some(("", command.since));
        for (prefix, since) in first.into_iter().chain([("i", SECOND_NAMES_SINCE)]) {
            let name = CString::new([prefix, command.name].concat()).unwrap_or_default();
            let handle = create(setup, &name, command)?;
            registered(describe(handle, command, since), &name)?;
            if let Some(set_categories) = set_categories {
                let categories = command.categories(add_category.is_some(), is_drop_in);
                // SAFETY: the handle is a registered command's, and the text is copied.
                registered(unsafe { set_categories(handle, categories.as_ptr()) }, &name)?;
            }
        }
    }
    Ok(())
}

fn words(words: &[&str]) -> CString {
    CString::new(words.join(" ").trim_end()).unwrap_or_default()
}

impl Command {
    fn is_fast(&self) -> bool {
        self.cost != Cost::Bytes
    }

    fn flags(&self) -> CString {
        let access = match self.access {
            Access::Read => "readonly",
            Access::Insert | Access::Add | Access::Delete | Access::Update => "write",
        };
        words(&[access, if self.is_fast() { "fast" } else { "" }])
    }

    fn categories(&self, has_own: bool, is_drop_in: bool) -> CString {
        let mut categories = vec![
            if self.access == Access::Read { "read" } else { "write" },
            if self.is_fast() { "fast" } else { "slow" },
        ];
        if has_own {
            categories.push("ironbloom");
        }
        if has_own && is_drop_in {
            categories.push(if self.name.starts_with("cf.") { "cuckoo" } else { "bloom" });
        }
        words(&categories)
    }

    fn key_specs(&self) -> Vec<RedisModuleCommandKeySpec> {
        let read = raw::REDISMODULE_CMD_KEY_RO | raw::REDISMODULE_CMD_KEY_ACCESS;
        let flags = match self.access {
            Access::Read => read,
            Access::Insert | Access::Add => {
                raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_INSERT
            }
            Access::Delete => raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_DELETE,
            Access::Update => raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_UPDATE,
        };
        match self.keys {
            Keys::None => vec![],
            Keys::First => vec![key_spec(flags, 1, 0, 1)],
            // One spec for both: a spec that finds no key makes the server check none.
            Keys::FirstAndThird => vec![key_spec(flags, 1, -1, 2)],
            Keys::All => vec![key_spec(flags, 1, 0, 1), key_spec(read, 2, -1, 1)],
            Keys::AllButLast => vec![key_spec(flags, 1, -2, 1)],
        }
    }
}

fn create(
    setup: &Setup,
    name: &CStr,
    command: &Command,
) -> Result<*mut raw::RedisModuleCommand, String> {
    let (first, last, step) = match command.keys {
        Keys::None => (0, 0, 0),
        Keys::First => (1, 1, 1),
        Keys::FirstAndThird => (1, -1, 2),
        Keys::All => (1, -1, 1),
        Keys::AllButLast => (1, -2, 1),
    };
    let flags = command.flags();
    // SAFETY: the context is that of the load, and the texts are copied.
    unsafe {
        let status = api!(RedisModule_CreateCommand)(
            setup.raw(),
            name.as_ptr(),
            Some(command.entry.0),
            flags.as_ptr(),
            first,
            last,
            step,
        );
        registered(status, name).map(|()| api!(RedisModule_GetCommand)(setup.raw(), name.as_ptr()))
    }
}

// SAFETY: it holds only numbers and pointers, and the server reads zeros as the end of a list.
const NO_KEY_SPEC: RedisModuleCommandKeySpec = unsafe { mem::zeroed() };
// SAFETY: the same.
const NO_ARGUMENT: RedisModuleCommandArg = unsafe { mem::zeroed() };

fn describe(handle: *mut raw::RedisModuleCommand, command: &Command, since: &CStr) -> c_int {
    let version = raw::RedisModuleCommandInfoVersion {
        version: 1,
        sizeof_historyentry: size_of::<raw::RedisModuleCommandHistoryEntry>(),
        sizeof_keyspec: size_of::<RedisModuleCommandKeySpec>(),
        sizeof_arg: size_of::<RedisModuleCommandArg>(),
    };
    let mut key_specs = [command.key_specs(), vec![NO_KEY_SPEC]].concat();
    let mut lists = Vec::new();
    let complexity = match command.cost {
        Cost::Layers => c"O(L), for a filter of L layers",
        Cost::Items => c"O(N * L), for N items and a filter of L layers",
        Cost::Bytes => c"O(B), for the B bytes that are read or written",
    };
    let info = raw::RedisModuleCommandInfo {
        version: &version,
        summary: command.summary.as_ptr(),
        complexity: complexity.as_ptr(),
        since: since.as_ptr(),
        history: ptr::null_mut(),
        tips: ptr::null(),
        arity: command.arity,
        key_specs: if command.keys == Keys::None {
            ptr::null_mut()
        } else {
            key_specs.as_mut_ptr()
        },
        args: argument_list(&(command.parameters)(), &mut lists),
    };
    // SAFETY: everything that `info` points to outlives the call, which copies it.
    unsafe { api!(RedisModule_SetCommandInfo)(handle, &info) }
}

fn key_spec(flags: u32, first: c_int, last: c_int, step: c_int) -> RedisModuleCommandKeySpec {
    let mut spec = NO_KEY_SPEC;
    spec.flags = flags.into();
    spec.begin_search_type = raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX;
    spec.bs.index.pos = first;
    spec.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_RANGE;
    spec.fk.range.lastkey = last;
    spec.fk.range.keystep = step;
    spec
}

/// The list lives in `lists`.
fn argument_list(
    parameters: &[Parameter],
    lists: &mut Vec<Vec<RedisModuleCommandArg>>,
) -> *mut RedisModuleCommandArg {
    let mut convert = |parameter: &Parameter| RedisModuleCommandArg {
        name: parameter.name.as_ptr(),
        type_: match parameter.value {
            Value::Key(_) => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_KEY,
            Value::Text => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_STRING,
            Value::Integer => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_INTEGER,
            Value::Double => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_DOUBLE,
            Value::None => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PURE_TOKEN,
            Value::OneOf(_) => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_ONEOF,
        },
        key_spec_index: if let Value::Key(spec) = parameter.value { spec } else { -1 },
        token: parameter.token.map_or(ptr::null(), CStr::as_ptr),
        flags: ((raw::REDISMODULE_CMD_ARG_OPTIONAL * u32::from(parameter.optional))
            | (raw::REDISMODULE_CMD_ARG_MULTIPLE * u32::from(parameter.repeats)))
            as c_int,
        subargs: if let Value::OneOf(choices) = parameter.value {
            argument_list(choices, lists)
        } else {
            ptr::null_mut()
        },
        ..NO_ARGUMENT
    };
    let mut list: Vec<_> = parameters.iter().map(&mut convert).chain([NO_ARGUMENT]).collect();
    let start = list.as_mut_ptr();
    lists.push(list);
    start
}
