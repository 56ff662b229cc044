//! The options that say which files to read, and how.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{
    NonEmptyStringValueParser, PossibleValue, PossibleValuesParser, TypedValueParser,
};
use encoding_rs::Encoding;
use ironbloom::forms::Form;

use super::batch::Batch;
use super::syntax::is_plain;
use super::table::{self, Column};
use super::text;

fn form_parser() -> impl TypedValueParser<Value = Form> {
    let described = |form: Form| {
        PossibleValue::new(form.name()).help(match form {
            Form::Lines => "One item a line, trimmed",
            Form::Domains => "Names, URLs, hosts files, adblock rules, dnsmasq, unbound and RPZ",
            Form::Ips => "IPv4 and IPv6 addresses and ranges",
            Form::Hex => "Digests in either letter case, with any count or note after them",
            Form::Keys => {
                "A database's keys: any case or accents, and any spelling of a number or UUID"
            }
        })
    };
    PossibleValuesParser::new(Form::ALL.map(described)).try_map(|name| name.parse::<Form>())
}

#[derive(clap::Args)]
pub struct Input {
    /// The lists, which may be in gzip, zstd or UTF-16. With none, or with -, standard input
    #[arg(value_name = "FILE")]
    pub(super) files: Vec<PathBuf>,
    /// What a line holds. A filter records this, and is then asked with no option
    #[arg(long = "as", id = "form", value_name = "FORM", value_parser = form_parser())]
    pub form: Option<Form>,
    /// Keep every byte of a line but its end, and do not ask that it is text
    #[arg(long)]
    pub(super) exact: bool,
    /// Take the item from this column of a CSV file: a number from 1, or a name in the header
    #[arg(long, value_name = "N|NAME")]
    pub(super) column: Option<Column>,
    /// The character between columns, or "tab" [default: found from the first lines]
    #[arg(long, value_name = "C", requires = "column", value_parser = table::delimiter)]
    pub(super) delimiter: Option<u8>,
    /// Take the items from this field of JSON or JSON Lines: names joined by dots, as in user.id
    #[arg(long, value_name = "PATH", conflicts_with = "column", value_parser = NonEmptyStringValueParser::new())]
    pub(super) field: Option<String>,
    /// The encoding of a file with no byte-order mark, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME", value_parser = text::encoding)]
    pub(super) encoding: Option<&'static Encoding>,
    /// If set, a file that lacks the column, or has no JSON objects, is read without them.
    #[arg(skip)]
    pub(super) may_be_plain: bool,
}

impl Input {
    /// Refuses what can be refused before anything is read or created.
    pub fn check(&self) -> Result<()> {
        ensure!(self.form.is_none_or(is_plain) || !self.exact, "--exact is for --as lines or keys");
        for path in self.paths().flatten() {
            path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        }
        Ok(())
    }

    /// Standard input has no path.
    pub(super) fn paths(&self) -> impl Iterator<Item = Option<&Path>> {
        let named = self.files.iter().map(|path| (path != Path::new("-")).then_some(&**path));
        named.chain(self.files.is_empty().then_some(None))
    }

    /// The form in which to read the lines that a filter is asked about. A filter of `lines` takes
    /// any bytes, so for that one `--as` decides.
    pub fn form_for(&self, recorded: Form) -> Result<Form> {
        match (recorded, self.form.unwrap_or_default()) {
            (Form::Lines, form) | (form, Form::Lines) => Ok(form),
            (_, asked) if recorded == asked => Ok(recorded),
            (_, asked) => bail!("it holds {recorded}, not {asked}"),
        }
    }

    /// Fails if the batch was read in another form than the filter has come to record.
    pub fn check_form(&self, name: &str, recorded: Form, read: Form, batch: &Batch) -> Result<()> {
        let (is_same, start) = (self.form_for(recorded).is_ok_and(|it| it == read), &batch.start);
        ensure!(is_same, "{name} was loaded again in another form; start again from {start}");
        Ok(())
    }
}
