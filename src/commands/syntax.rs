//! A command's parameters. One description serves both its parser and `COMMAND DOCS`.

use std::ffi::CStr;
use std::ops::RangeInclusive;

use super::Failure;
use super::words::{Words, whole_number, wrong_arity};
use crate::host::registry::{Parameter, Value};

pub const fn required(name: &'static CStr, value: Value) -> Parameter {
    Parameter { name, token: None, value, optional: false, repeats: false }
}

pub const fn optional(parameter: Parameter) -> Parameter {
    Parameter { optional: true, ..parameter }
}

const fn repeated(name: &'static CStr, value: Value) -> Parameter {
    Parameter { repeats: true, ..required(name, value) }
}

pub const fn word(token: &'static CStr) -> Parameter {
    Parameter { token: Some(token), ..required(token, Value::None) }
}

pub const fn flag(token: &'static CStr) -> Parameter {
    optional(word(token))
}

pub const fn option(token: &'static CStr, name: &'static CStr, value: Value) -> Parameter {
    Parameter { name, value, ..flag(token) }
}

pub const KEY: Parameter = required(c"key", Value::Key(0));
pub const KEYS: Parameter = repeated(c"key", Value::Key(0));
pub const ITEM: Parameter = required(c"item", Value::Text);
pub const ITEMS: Parameter = repeated(c"item", Value::Text);
pub const CURSOR: Parameter = required(c"cursor", Value::Integer);
pub const DATA: Parameter = required(c"data", Value::Text);
pub const ERROR_RATE: Parameter = required(c"error_rate", Value::Double);
pub const CAPACITY: Parameter = required(c"capacity", Value::Integer);
pub const BITS: Parameter = required(c"bits", Value::Integer);
pub const HASHES: Parameter = required(c"hashes", Value::Integer);
pub const SOURCES: Parameter = repeated(c"source", Value::Key(1));
pub const OTHER_KEY: Parameter = required(c"other", Value::Key(1));
pub const CACHE_KEY: Parameter = optional(required(c"cachekey", Value::Key(0)));

impl Parameter {
    /// Whether `word` is this parameter's token, in any letter case.
    pub(super) fn is_named(&self, word: &[u8]) -> bool {
        self.token.is_some_and(|token| token.to_bytes().eq_ignore_ascii_case(word))
    }
}

/// Words of which a command gives one, and what each means.
pub struct Choices<T, const N: usize> {
    words: [Parameter; N],
    meanings: [(&'static CStr, T); N],
}

impl<T: Copy, const N: usize> Choices<T, N> {
    pub const fn new(meanings: [(&'static CStr, T); N]) -> Self {
        let (mut words, mut index) = ([KEY; N], 0);
        while index < N {
            words[index] = word(meanings[index].0);
            index += 1;
        }
        Self { words, meanings }
    }

    pub const fn value(&'static self) -> Value {
        Value::OneOf(&self.words)
    }

    pub fn meanings(&self) -> impl Iterator<Item = T> {
        self.meanings.iter().map(|&(_, meaning)| meaning)
    }

    pub fn find(&self, word: &[u8]) -> Option<T> {
        Some(self.meanings[self.words.iter().position(|choice| choice.is_named(word))?].1)
    }

    /// The meaning of `word`, or an error that says what `subject` must be.
    pub fn choose(&self, subject: &str, word: Option<&[u8]>) -> Result<T, Failure> {
        word.and_then(|word| self.find(word)).ok_or_else(|| {
            let names = self.meanings.map(|(name, _)| name.to_string_lossy());
            format!("ERR {subject} must be {} or {}", names[..N - 1].join(", "), names[N - 1])
                .into()
        })
    }
}

/// An option: how it is documented, and what it does to a `T`.
pub struct Rule<T> {
    pub parameter: Parameter,
    read: fn(&mut T, Given) -> Result<(), Failure>,
}

/// An option's value, which the command may have left out.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    command: &'a [u8],
    token: &'a CStr,
    pub word: Option<&'a [u8]>,
}

impl<T> Rule<T> {
    pub const fn new(parameter: Parameter, read: fn(&mut T, Given) -> Result<(), Failure>) -> Self {
        Self { parameter, read }
    }

    /// Applies the option whose token has just been read, and takes its value from `words`.
    pub fn apply<A: AsRef<[u8]>>(
        &self,
        target: &mut T,
        command: &[u8],
        words: &mut Words<A>,
    ) -> Result<(), Failure> {
        let word = if matches!(self.parameter.value, Value::None) { None } else { words.next() };
        (self.read)(
            target,
            Given { command, token: self.parameter.token.unwrap_or_default(), word },
        )
    }
}

impl<'a> Given<'a> {
    pub fn option(self) -> &'a str {
        self.token.to_str().unwrap_or_default()
    }

    pub fn text(self) -> Result<&'a [u8], Failure> {
        self.word.ok_or_else(|| wrong_arity(self.command))
    }

    pub fn whole_number(self, range: RangeInclusive<u64>) -> Result<u64, Failure> {
        whole_number(self.word, self.option(), range)
    }
}

/// What the rule of an option with no value does.
pub fn raise(flag: &mut bool) -> Result<(), Failure> {
    *flag = true;
    Ok(())
}

/// What the rule of an option with a value does.
pub fn set<V>(field: &mut Option<V>, value: V) -> Result<(), Failure> {
    *field = Some(value);
    Ok(())
}
