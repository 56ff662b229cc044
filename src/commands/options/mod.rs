//! The options of the commands that create filters, add to them, and take packed items.

mod dialect;
mod redisbloom;
mod rules;

pub use dialect::Dialect;
pub(super) use redisbloom::is_read_as_option;
pub(super) use rules::{CUT, ONE_CUT, Purpose};

use super::Failure;
use super::syntax::{self, word};
use super::words::{Words, unknown_option, wrong_arity};
use crate::forms::Form;
use crate::host::registry::{Parameter, Value};
use crate::raw::{Family, Format};

/// The latest time that `AT` accepts, and the longest that `EX` does: about 8,900 years.
pub const MAX_MILLISECONDS: u64 = 1 << 48;

/// What a command said. The settings fill in the rest when a filter is created.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "each field is the option of that name in docs/commands.md")]
pub struct Options {
    pub error: Option<f64>,
    pub capacity: Option<u64>,
    pub expansion: Option<u16>,
    pub non_scaling: bool,
    pub counting: bool,
    pub window: Option<u32>,
    pub refresh: bool,
    pub bucket_size: Option<u8>,
    pub max_iterations: Option<u16>,
    pub seed: Option<u64>,
    pub ex: Option<u64>,
    pub renew: bool,
    pub format: Option<Format>,
    pub form: Option<Form>,
    pub validate_scale_to: Option<u64>,
    pub no_create: bool,
    pub nx: bool,
    pub at: Option<u64>,
    pub lines: bool,
    pub trim: bool,
    pub width: Option<usize>,
    pub reply: Option<Report>,
    pub strict: bool,
    pub cuckoo: bool,
    pub integers: bool,
    pub packed: bool,
}

/// How a packed command replies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// How many items are reported.
    Count,
    /// A bit for each record or line.
    Bits,
    /// A `0` or a `1` for each record or line.
    Digits,
    /// The reported items, packed.
    Items,
}

/// Ends an insert's options.
const ITEMS: Parameter = word(c"ITEMS");
/// May end those of `HAS` instead.
const PACKED: Parameter =
    Parameter { optional: false, ..syntax::option(c"PACKED", c"data", Value::Text) };
const LISTED: Parameter = Parameter { token: ITEMS.token, ..syntax::ITEMS };

/// Reads a whole reserve or insert, and returns its options and its items.
///
/// `must_obey` says whether it comes from a primary. One that runs RedisBloom sends
/// commands as its clients typed them, and they must mean here what they meant there.
pub fn parse<A: AsRef<[u8]>>(
    dialect: Dialect,
    args: &[A],
    must_obey: impl Fn() -> bool,
) -> Result<(Options, &[A]), Failure> {
    let ours = parse_strictly(dialect, args);
    // Of the words that both accept in an insert, only EX means something else to RedisBloom.
    let means_the_same =
        dialect.inserts() && ours.as_ref().is_ok_and(|(options, _)| options.ex.is_none());
    if means_the_same || !must_obey() {
        return ours;
    }
    // If RedisBloom would have refused the command, it must have come from ironbloom.
    redisbloom::parse(dialect, args).map_or(ours, Ok)
}

fn parse_strictly<A: AsRef<[u8]>>(
    dialect: Dialect,
    args: &[A],
) -> Result<(Options, &[A]), Failure> {
    let (mut parser, mut words) = Parser::begin(dialect, args)?;
    while let Some(word) = words.next() {
        if dialect.inserts() && ITEMS.is_named(word) {
            break;
        }
        if !parser.option(word, &mut words)? {
            let unknown = "Unknown argument received";
            return Err(if dialect.inserts() { unknown.into() } else { unknown_option(word) });
        }
    }
    if dialect.inserts() && words.0.is_empty() {
        return Err(wrong_arity(parser.command));
    }
    Ok((parser.finish()?, words.0))
}

/// Reads the words between a packed command's key and its data.
pub(super) fn parse_packed<A: AsRef<[u8]>>(
    family: Family,
    purpose: Purpose,
    command: &[u8],
    between: &[A],
) -> Result<Options, Failure> {
    let parsed = Parsed { dialect: Dialect::insert_of(family), options: Options::default() };
    let (mut parser, mut words) = (Parser { purpose, command, parsed }, Words(between));
    while let Some(word) = words.next() {
        if !parser.option(word, &mut words)? {
            return Err(unknown_option(word));
        }
    }
    parser.finish()
}

/// Reads `PUT`, `HAS`, `COPIES` or `REMOVE`, and returns its options and its items, or its data.
#[inline]
pub(super) fn parse_strict<A: AsRef<[u8]>>(
    purpose: Purpose,
    args: &[A],
) -> Result<(Options, &[A]), Failure> {
    let (parser, mut words) = Parser::begin(Dialect::BloomInsert, args)?;
    let mut parser = Parser { purpose, ..parser };
    loop {
        let word = words.next().ok_or_else(|| wrong_arity(parser.command))?;
        let is_packed = purpose == Purpose::Has && PACKED.is_named(word) && words.0.len() == 1;
        if is_packed || ITEMS.is_named(word) {
            parser.parsed.options.packed = is_packed;
            return Ok((parser.finish()?, words.0));
        }
        if !parser.option(word, &mut words)? {
            return Err(unknown_option(word));
        }
    }
}

/// The parameters of those commands.
pub(super) fn strict_parameters(purpose: Purpose) -> Vec<Parameter> {
    let either = syntax::required(c"items", Value::OneOf(&[LISTED, PACKED]));
    let items = if purpose == Purpose::Has { either } else { LISTED };
    [vec![syntax::KEY], listed(Family::Bloom, purpose), vec![items]].concat()
}

/// The parameters of a reserve or an insert.
pub(super) fn parameters(dialect: Dialect) -> Vec<Parameter> {
    let (before, after): (&[_], &[_]) = match dialect {
        Dialect::BloomReserve => (&[syntax::ERROR_RATE, syntax::CAPACITY], &[]),
        Dialect::CuckooReserve => (&[syntax::CAPACITY], &[]),
        Dialect::BloomInsert | Dialect::CuckooInsert => (&[], &[ITEMS, syntax::ITEMS]),
    };
    [&[syntax::KEY], before, &listed(dialect.family(), Purpose::of(dialect)), after].concat()
}

/// The options that a command may leave out.
pub(super) fn listed(family: Family, purpose: Purpose) -> Vec<Parameter> {
    rules::of(family, purpose).map(|rule| rule.parameter).filter(|option| option.optional).collect()
}

/// What the rules write to.
struct Parsed {
    dialect: Dialect,
    options: Options,
}

struct Parser<'a> {
    purpose: Purpose,
    command: &'a [u8],
    parsed: Parsed,
}

impl<'a> Parser<'a> {
    /// Reads the arguments that have fixed places, and returns the rest.
    fn begin<A: AsRef<[u8]>>(
        dialect: Dialect,
        args: &'a [A],
    ) -> Result<(Self, Words<'a, A>), Failure> {
        let (mut words, mut options) = (Words(args), Options::default());
        let command = words.next().unwrap_or_default();
        let mut next = || words.next().ok_or_else(|| wrong_arity(command));
        let _key = next()?;
        if dialect == Dialect::BloomReserve {
            options.error = Some(dialect.error(next()?)?);
        }
        if !dialect.inserts() {
            options.capacity = Some(dialect.capacity(next()?)?);
        }
        Ok((
            Self { purpose: Purpose::of(dialect), command, parsed: Parsed { dialect, options } },
            words,
        ))
    }

    /// Reads the option named `word`, and says whether the command has one.
    fn option<A: AsRef<[u8]>>(
        &mut self,
        word: &[u8],
        words: &mut Words<A>,
    ) -> Result<bool, Failure> {
        let mut rules = rules::of(self.parsed.dialect.family(), self.purpose);
        let Some(rule) = rules.find(|rule| rule.parameter.is_named(word)) else { return Ok(false) };
        rule.apply(&mut self.parsed, self.command, words).map(|()| true)
    }

    fn finish(self) -> Result<Options, Failure> {
        let options = self.parsed.options;
        let expands = options.expansion.is_some_and(|factor| factor > 0);
        // In an insert, RedisBloom lets NONSCALING win.
        let conflict = if self.purpose == Purpose::Reserve && options.non_scaling && expands {
            "Nonscaling filters cannot expand"
        } else if options.counting && options.window.is_some() {
            "ERR COUNTING and WINDOW cannot be combined"
        } else if options.cuckoo && (options.counting || options.window.is_some()) {
            "ERR CUCKOO cannot be combined with COUNTING or WINDOW"
        } else if self.purpose == Purpose::Put && options.capacity.is_none() && options.describes()
        {
            "ERR the options that describe a filter need CAPACITY"
        } else if options.refresh && options.window.is_none() {
            "ERR REFRESH needs WINDOW"
        } else if options.renew && options.ex.is_none() {
            "ERR RENEW needs EX"
        } else if options.trim && !options.lines {
            "ERR TRIM needs LINES"
        } else {
            return Ok(options);
        };
        Err(conflict.into())
    }
}

impl Options {
    /// An option that RedisBloom's format has no place for, if there is one.
    pub fn native_only(&self, family: Family) -> Option<&'static str> {
        let given = [
            ("SEED", self.seed.is_some()),
            ("FORM", self.form.is_some_and(|form| form != Form::Lines)),
            ("COUNTING", self.counting),
            ("WINDOW", self.window.is_some()),
            ("ERROR", family == Family::Cuckoo && self.error.is_some()),
        ];
        given.into_iter().find(|&(_, given)| given).map(|(option, _)| option)
    }

    /// Whether `PUT` was given an option that only a new filter has a use for.
    fn describes(&self) -> bool {
        let Self { form, integers, nx, ex, renew, .. } = *self;
        *self != Self { form, integers, nx, ex, renew, ..Self::default() }
    }

    /// Whether any option but `NOCREATE` was given.
    pub(super) fn says_more_than_nocreate(&self) -> bool {
        *self != Self { no_create: self.no_create, ..Self::default() }
    }
}
