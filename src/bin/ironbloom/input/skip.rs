//! Why a line gave no item.

use ironbloom::forms::{Form, Unreadable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skip {
    Blank,
    Comment,
    /// Such as a title.
    Heading,
    /// The row that names the columns.
    Header,
    /// A line of a resolver's file that lists no name.
    Setting,
    EmptyCell,
    NoValue,
    Local,
    /// A valid rule that covers less than a whole host, or something other than names.
    Inexpressible,
    Unreadable(&'static str),
    OtherEncoding,
    /// A line without which the list would lack far more than one item.
    Refused(&'static str),
}

impl From<Unreadable> for Skip {
    fn from(cause: Unreadable) -> Self {
        Self::Unreadable(cause.message())
    }
}

impl Skip {
    /// Whether the line is only there for a reader of the file.
    pub fn is_layout(self) -> bool {
        matches!(self, Self::Blank | Self::Comment | Self::Heading | Self::Header | Self::Setting)
    }

    /// Whether the line may stand for an item, so that "absent" could be false.
    pub fn is_unread(self) -> bool {
        !self.is_layout() && !matches!(self, Self::EmptyCell | Self::NoValue | Self::Local)
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::Blank => "blank",
            Self::Comment => "comment",
            Self::Heading => "heading",
            Self::Header => "header",
            Self::Setting => "a setting",
            Self::EmptyCell => "the column is empty",
            Self::NoValue => "no value in the field",
            Self::Local => "localhost or its kin",
            Self::Inexpressible => "a rule that a filter cannot express",
            Self::OtherEncoding => "not UTF-8",
            Self::Unreadable(cause) | Self::Refused(cause) => cause,
        }
    }
}

/// What one item of a form is called.
pub fn noun(form: Form) -> &'static str {
    match form {
        Form::Lines => "a line",
        Form::Domains => "a domain name",
        Form::Ips => "an IP address or a range",
        Form::Hex => "a digest",
        Form::Keys => "a key",
    }
}
