//! Every option, once: which commands take it, how `COMMAND DOCS` shows it, and how it is read.

use super::dialect::{Dialect, tuning};
use super::{MAX_MILLISECONDS, Parsed, Report};
use crate::commands::Failure;
use crate::commands::syntax::{Choices, Rule, flag, option, raise, required, set, word};
use crate::forms::Form;
use crate::host::registry::Parameter;
use crate::host::registry::Value::{Double, Integer, OneOf, Text};
use crate::raw::{Family, Format, seed_from};

/// A command that takes options, whatever its family.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Reserve,
    Insert,
    PackedAdd,
    PackedCheck,
    Put,
    Has,
    /// `COPIES` and `REMOVE`.
    Ask,
}

use Purpose::{Ask, Has, Insert, PackedAdd, PackedCheck, Put, Reserve};

impl Purpose {
    pub(super) fn of(dialect: Dialect) -> Self {
        if dialect.inserts() { Insert } else { Reserve }
    }
}

const CREATING: &[Purpose] = &[Reserve, Insert, PackedAdd, Put];
const ADDING: &[Purpose] = &[Insert, PackedAdd, Put];
const PACKED: &[Purpose] = &[PackedAdd, PackedCheck];
const NONE: &[Purpose] = &[];

const LINES: Parameter = word(c"LINES");
const WIDTH: Parameter = Parameter { optional: false, ..option(c"WIDTH", c"bytes", Integer) };
pub const CUT: Parameter = required(c"cut", OneOf(&[LINES, WIDTH]));
pub const ONE_CUT: &str = "ERR give either LINES or WIDTH n, once, before the data";

const FORMATS: &Choices<Format, 2> =
    &Choices::new([(c"NATIVE", Format::Native), (c"REDISBLOOM", Format::RedisBloom)]);

const FORMS: &Choices<Form, 5> = &Choices::new([
    (c"LINES", Form::Lines),
    (c"DOMAINS", Form::Domains),
    (c"IPS", Form::Ips),
    (c"HEX", Form::Hex),
    (c"KEYS", Form::Keys),
]);

const REPORTS: &Choices<Report, 4> = &Choices::new([
    (c"COUNT", Report::Count),
    (c"BITS", Report::Bits),
    (c"DIGITS", Report::Digits),
    (c"ITEMS", Report::Items),
]);

/// The Bloom commands that take the option, the cuckoo commands that do, and its rule.
#[rustfmt::skip]
static RULES: &[(&[Purpose], &[Purpose], Rule<Parsed>)] = &[
    (PACKED, PACKED, Rule::new(LINES, |parsed, _| raise(&mut parsed.without_cut()?.lines))),
    (PACKED, PACKED, Rule::new(WIDTH, |parsed, given| {
        set(&mut parsed.without_cut()?.width, given.whole_number(1..=u32::MAX.into())? as usize)
    })),
    (PACKED, PACKED, Rule::new(flag(c"TRIM"), |parsed, _| raise(&mut parsed.options.trim))),
    (PACKED, PACKED, Rule::new(option(c"REPLY", c"reply", REPORTS.value()), |parsed, given| {
        set(&mut parsed.options.reply, REPORTS.choose(given.option(), given.word)?)
    })),
    (&[PackedCheck], &[PackedCheck], Rule::new(flag(c"STRICT"), |parsed, _| raise(&mut parsed.options.strict))),
    (&[Insert, PackedAdd], ADDING, Rule::new(flag(c"NOCREATE"), |parsed, _| raise(&mut parsed.options.no_create))),
    (&[Insert, PackedAdd, PackedCheck], NONE, Rule::new(option(c"AT", c"unix_ms", Integer), |parsed, given| {
        set(&mut parsed.options.at, given.whole_number(0..=MAX_MILLISECONDS)?)
    })),
    (ADDING, ADDING, Rule::new(option(c"CAPACITY", c"capacity", Integer), |parsed, given| {
        set(&mut parsed.options.capacity, parsed.dialect.capacity(given.text()?)?)
    })),
    (ADDING, CREATING, Rule::new(option(c"ERROR", c"error_rate", Double), |parsed, given| {
        set(&mut parsed.options.error, parsed.dialect.error(given.text()?)?)
    })),
    (CREATING, CREATING, Rule::new(option(c"EXPANSION", c"expansion", Integer), |parsed, given| {
        if parsed.dialect == Dialect::BloomReserve && given.word.is_none() {
            return Err("ERR no expansion".into());
        }
        set(&mut parsed.options.expansion, parsed.dialect.expansion(given.text()?)?)
    })),
    (CREATING, NONE, Rule::new(flag(c"NONSCALING"), |parsed, _| raise(&mut parsed.options.non_scaling))),
    (CREATING, NONE, Rule::new(flag(c"COUNTING"), |parsed, _| raise(&mut parsed.options.counting))),
    (CREATING, NONE, Rule::new(option(c"WINDOW", c"window_seconds", Integer), |parsed, given| {
        set(&mut parsed.options.window, given.whole_number(1..=u32::MAX.into())? as u32)
    })),
    (CREATING, NONE, Rule::new(flag(c"REFRESH"), |parsed, _| raise(&mut parsed.options.refresh))),
    (CREATING, NONE, Rule::new(option(c"VALIDATESCALETO", c"items", Integer), |parsed, given| {
        set(&mut parsed.options.validate_scale_to, given.whole_number(1..=i64::MAX as u64)?)
    })),
    (NONE, CREATING, Rule::new(option(c"BUCKETSIZE", c"slots", Integer), |parsed, given| {
        set(&mut parsed.options.bucket_size, tuning(given.option(), given.text()?, 1, 255)? as u8)
    })),
    (NONE, CREATING, Rule::new(option(c"MAXITERATIONS", c"evictions", Integer), |parsed, given| {
        set(&mut parsed.options.max_iterations, tuning(given.option(), given.text()?, 1, u16::MAX)?)
    })),
    (CREATING, CREATING, Rule::new(option(c"SEED", c"seed", Text), |parsed, given| {
        set(&mut parsed.options.seed, seed_from(given.text()?))
    })),
    (CREATING, CREATING, Rule::new(option(c"FORMAT", c"format", FORMATS.value()), |parsed, given| {
        set(&mut parsed.options.format, FORMATS.choose(given.option(), Some(given.text()?))?)
    })),
    (&[Reserve, Put, Has, Ask], &[Reserve], Rule::new(option(c"FORM", c"form", FORMS.value()), |parsed, given| {
        set(&mut parsed.options.form, FORMS.choose(given.option(), Some(given.text()?))?)
    })),
    (CREATING, CREATING, Rule::new(option(c"EX", c"seconds", Integer), |parsed, given| {
        set(&mut parsed.options.ex, given.whole_number(1..=MAX_MILLISECONDS / 1000)?)
    })),
    (ADDING, ADDING, Rule::new(flag(c"RENEW"), |parsed, _| raise(&mut parsed.options.renew))),
    (&[Put], NONE, Rule::new(flag(c"CUCKOO"), |parsed, _| raise(&mut parsed.options.cuckoo))),
    (&[Put, Has, Ask], NONE, Rule::new(flag(c"INTEGERS"), |parsed, _| raise(&mut parsed.options.integers))),
    (&[Reserve, Put], &[Reserve, PackedAdd], Rule::new(flag(c"NX"), |parsed, _| raise(&mut parsed.options.nx))),
];

pub fn of(family: Family, purpose: Purpose) -> impl Iterator<Item = &'static Rule<Parsed>> {
    let taken = RULES
        .iter()
        .filter(move |(bloom, cuckoo, _)| family.pick(bloom, cuckoo).contains(&purpose));
    taken.map(|(_, _, rule)| rule)
}

impl Parsed {
    fn without_cut(&mut self) -> Result<&mut super::Options, Failure> {
        if self.options.lines || self.options.width.is_some() {
            return Err(ONE_CUT.into());
        }
        Ok(&mut self.options)
    }
}
