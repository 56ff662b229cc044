//! The options of the commands that create filters. RedisBloom words the same
//! mistake differently in each command, and clients match on its texts.

use super::Failure;
use super::words::{Words, keyword, number, number_in, rate, unknown_option, wrong_arity};
use crate::filter::{Family, Format, MAX_CAPACITY, MAX_EXPANSION, seed_from};

/// The latest time that `AT` accepts, and the longest that `EX` does: about 8,900 years.
pub const MAX_MILLISECONDS: u64 = 1 << 48;

/// Which command is being read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// `BF.RESERVE`
    BloomReserve,
    /// `BF.INSERT`
    BloomInsert,
    /// `CF.RESERVE`
    CuckooReserve,
    /// `CF.INSERT` and `CF.INSERTNX`
    CuckooInsert,
}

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
    pub format: Option<Format>,
    pub validate_scale_to: Option<u64>,
    pub no_create: bool,
    pub at: Option<u64>,
}

impl Dialect {
    /// The family that the command belongs to.
    pub fn family(self) -> Family {
        match self {
            Self::BloomReserve | Self::BloomInsert => Family::Bloom,
            Self::CuckooReserve | Self::CuckooInsert => Family::Cuckoo,
        }
    }

    /// Whether the command's options end in `ITEMS`.
    pub fn inserts(self) -> bool {
        matches!(self, Self::BloomInsert | Self::CuckooInsert)
    }

    /// The error for a capacity that is a number, but not an allowed one.
    pub fn capacity_out_of_range(self) -> Failure {
        match self {
            Self::BloomReserve => {
                format!("ERR capacity must be in the range [1, {MAX_CAPACITY}]").into()
            }
            Self::BloomInsert => "Bad capacity".into(),
            Self::CuckooReserve => {
                format!("Capacity must be in the range [2 * BUCKETSIZE, {MAX_CAPACITY}]").into()
            }
            Self::CuckooInsert => {
                format!("Capacity must be in the range [cf-bucket-size * 2, {MAX_CAPACITY}]").into()
            }
        }
    }

    fn capacity(self, word: &[u8]) -> Result<u64, Failure> {
        number::<i64>(word).ok_or(if self == Self::BloomReserve {
            "ERR bad capacity"
        } else {
            "Bad capacity"
        })?;
        number_in(word, &(1..=MAX_CAPACITY)).ok_or_else(|| self.capacity_out_of_range())
    }

    fn error(self, word: &[u8]) -> Result<f64, Failure> {
        let complaint = match self {
            Self::BloomReserve if number::<f64>(word).is_some_and(|rate| !rate.is_nan()) => {
                "ERR error rate must be in the range (0.000000, 1.000000)"
            }
            Self::BloomReserve => "ERR bad error rate",
            _ => "Bad error rate",
        };
        Ok(rate(word).ok_or(complaint)?)
    }

    fn expansion(self, word: &[u8]) -> Result<u16, Failure> {
        let complaint = match self {
            Self::BloomReserve if number::<i64>(word).is_some() => {
                "ERR expansion must be in the range [0, 32768]"
            }
            Self::BloomReserve => "ERR bad expansion",
            Self::BloomInsert => "Bad expansion",
            _ => return tuning("EXPANSION", word, 0, MAX_EXPANSION),
        };
        Ok(number_in(word, &(0..=MAX_EXPANSION.into())).ok_or(complaint)? as u16)
    }
}

fn tuning(option: &str, word: &[u8], least: u16, most: u16) -> Result<u16, Failure> {
    number::<i64>(word).ok_or_else(|| format!("Couldn't parse {option}"))?;
    let value = number_in(word, &(least.into()..=most.into()));
    Ok(value.ok_or_else(|| format!("{option}: value must be in the range [{least}, {most}]"))?
        as u16)
}

/// The option that RedisBloom takes an unknown word of an insert for.
fn abbreviated(word: &[u8]) -> Option<&'static [u8]> {
    let prefixes: [(&[u8], &[u8]); 6] = [
        (b"I", b"ITEMS"),
        (b"ER", b"ERROR"),
        (b"E", b"EXPANSION"),
        (b"C", b"CAPACITY"),
        (b"NOC", b"NOCREATE"),
        (b"N", b"NONSCALING"),
    ];
    let matches = |prefix: &[u8]| {
        word.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
    };
    prefixes.into_iter().find(|(prefix, _)| matches(prefix)).map(|(_, option)| option)
}

/// Reads a whole command, and returns its options and its items.
///
/// `must_obey` says whether it comes from a primary. One that runs RedisBloom
/// has accepted misspelt options, and refusing them here would lose the items.
pub fn parse<A: AsRef<[u8]>>(
    dialect: Dialect,
    args: &[A],
    must_obey: impl Fn() -> bool,
) -> Result<(Options, &[A]), Failure> {
    let mut parser =
        Parser { dialect, words: Words(args), command: b"", options: Options::default() };
    parser.command = parser.value()?;
    let _key = parser.value()?;
    if dialect == Dialect::BloomReserve {
        parser.options.error = Some(dialect.error(parser.value()?)?);
    }
    if !dialect.inserts() {
        parser.options.capacity = Some(dialect.capacity(parser.value()?)?);
    }
    while let Some(word) = parser.words.next() {
        let mut step = parser.option(&keyword(word))?;
        if step == Step::Unknown && must_obey() {
            step = match abbreviated(word) {
                Some(option) if dialect.inserts() => parser.option(option)?,
                _ => Step::Read,
            };
        }
        match step {
            Step::Read => {}
            Step::Items => break,
            Step::Unknown if dialect.inserts() => return Err("Unknown argument received".into()),
            Step::Unknown => return Err(unknown_option(word)),
        }
    }
    let Parser { options, words: Words(items), command, .. } = parser;
    if dialect.inserts() && items.is_empty() {
        return Err(wrong_arity(command));
    }
    options.check_combination(dialect)?;
    Ok((options, items))
}

#[derive(PartialEq, Eq)]
enum Step {
    Read,
    Items,
    Unknown,
}

struct Parser<'a, A> {
    dialect: Dialect,
    words: Words<'a, A>,
    command: &'a [u8],
    options: Options,
}

impl<'a, A: AsRef<[u8]>> Parser<'a, A> {
    fn value(&mut self) -> Result<&'a [u8], Failure> {
        self.words.next().ok_or_else(|| wrong_arity(self.command))
    }

    fn option(&mut self, option: &[u8]) -> Result<Step, Failure> {
        let dialect = self.dialect;
        let (bloom, inserts) = (dialect.family() == Family::Bloom, dialect.inserts());
        match option {
            b"ITEMS" if inserts => return Ok(Step::Items),
            b"NOCREATE" if inserts => self.options.no_create = true,
            b"CAPACITY" if inserts => {
                self.options.capacity = Some(dialect.capacity(self.value()?)?)
            }
            b"AT" if inserts && bloom => {
                self.options.at = Some(self.words.whole_number("AT", 0..=MAX_MILLISECONDS)?)
            }
            b"ERROR" if dialect != Dialect::BloomReserve => {
                self.options.error = Some(dialect.error(self.value()?)?)
            }
            b"EXPANSION" if dialect == Dialect::BloomReserve && self.words.0.is_empty() => {
                return Err("ERR no expansion".into());
            }
            b"EXPANSION" => self.options.expansion = Some(dialect.expansion(self.value()?)?),
            b"NONSCALING" if bloom => self.options.non_scaling = true,
            b"COUNTING" if bloom => self.options.counting = true,
            b"WINDOW" if bloom => {
                self.options.window =
                    Some(self.words.whole_number("WINDOW", 1..=u32::MAX.into())? as u32)
            }
            b"REFRESH" if bloom => self.options.refresh = true,
            b"VALIDATESCALETO" if bloom => {
                self.options.validate_scale_to =
                    Some(self.words.whole_number("VALIDATESCALETO", 1..=i64::MAX as u64)?);
            }
            b"BUCKETSIZE" if !bloom => {
                self.options.bucket_size = Some(tuning("BUCKETSIZE", self.value()?, 1, 255)? as u8)
            }
            b"MAXITERATIONS" if !bloom => {
                self.options.max_iterations =
                    Some(tuning("MAXITERATIONS", self.value()?, 1, u16::MAX)?)
            }
            b"SEED" => self.options.seed = Some(seed_from(self.value()?)),
            b"EX" => {
                self.options.ex = Some(self.words.whole_number("EX", 1..=MAX_MILLISECONDS / 1000)?)
            }
            b"FORMAT" => {
                self.options.format = Some(match keyword(self.value()?).as_slice() {
                    b"NATIVE" => Format::Native,
                    b"REDISBLOOM" => Format::RedisBloom,
                    _ => return Err("ERR FORMAT must be NATIVE or REDISBLOOM".into()),
                });
            }
            _ => return Ok(Step::Unknown),
        }
        Ok(Step::Read)
    }
}

impl Options {
    fn check_combination(&self, dialect: Dialect) -> Result<(), Failure> {
        // In an insert, RedisBloom lets NONSCALING win.
        let conflict = if dialect == Dialect::BloomReserve
            && self.non_scaling
            && self.expansion.is_some_and(|factor| factor > 0)
        {
            "Nonscaling filters cannot expand"
        } else if self.counting && self.window.is_some() {
            "ERR COUNTING and WINDOW cannot be combined"
        } else if self.refresh && self.window.is_none() {
            "ERR REFRESH needs WINDOW"
        } else {
            return Ok(());
        };
        Err(conflict.into())
    }

    /// An option that RedisBloom's format has no place for, if there is one.
    pub fn native_only(&self, family: Family) -> Option<&'static str> {
        let given = [
            ("SEED", self.seed.is_some()),
            ("COUNTING", self.counting),
            ("WINDOW", self.window.is_some()),
            ("ERROR", family == Family::Cuckoo && self.error.is_some()),
        ];
        given.into_iter().find(|&(_, given)| given).map(|(option, _)| option)
    }
}
