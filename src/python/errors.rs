//! Refusals as Python's exceptions.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::Path;

use pyo3::create_exception;
use pyo3::exceptions::{
    PyConnectionError, PyLookupError, PyMemoryError, PyOSError, PyOverflowError, PyRuntimeError,
    PyValueError,
};
use pyo3::prelude::*;

use crate::Error;
use crate::protocol::{Missing, Refused, Unanswered, shown};

const SHOWN_BYTES: usize = 100;

create_exception!(
    ironbloom,
    MissingError,
    PyLookupError,
    "The server lacks the filter, or one of its shards."
);
create_exception!(
    ironbloom,
    ServerError,
    PyRuntimeError,
    "The server refused, or cannot do what was asked."
);
create_exception!(
    ironbloom,
    InDoubtError,
    PyConnectionError,
    "A write was sent and never answered, so it may have happened."
);

impl From<Error> for PyErr {
    #[cold]
    fn from(error: Error) -> Self {
        let words = error.to_string();
        match error {
            Error::OutOfMemory(_) | Error::OverLimit { .. } => PyMemoryError::new_err(words),
            Error::Full | Error::TooManyLayers | Error::TooManyExpansions => {
                PyOverflowError::new_err(words)
            }
            _ => PyValueError::new_err(words),
        }
    }
}

/// Bad data is a `ValueError`, as it is for `json`.
pub fn of_data(error: io::Error) -> PyErr {
    match error.kind() {
        ErrorKind::InvalidData | ErrorKind::InvalidInput => {
            PyValueError::new_err(error.to_string())
        }
        _ => error.into(),
    }
}

pub fn of_file(error: io::Error, path: &Path) -> PyErr {
    match error.raw_os_error() {
        // Python picks the subclass by the number.
        Some(number) if cfg!(unix) => {
            PyOSError::new_err((number, error.kind().to_string(), path.as_os_str().to_owned()))
        }
        _ => of_data(io::Error::new(error.kind(), format!("{}: {error}", path.display()))),
    }
}

#[cold]
pub fn unreadable(item: &[u8], cause: impl Display) -> PyErr {
    let start = shown(&item[..item.len().min(SHOWN_BYTES)]);
    PyValueError::new_err(format!("cannot read \"{start}\": {cause}"))
}

/// Shows an unreadable item itself, since its place in a batch would tell the caller nothing.
#[cold]
pub fn of_items(error: Error, items: &[&[u8]]) -> PyErr {
    match error {
        Error::Unreadable { index, cause } => unreadable(items[index], cause),
        _ => error.into(),
    }
}

pub fn of_server(error: anyhow::Error) -> PyErr {
    let error = match error.downcast::<PyErr>() {
        Ok(raised) => return raised,
        Err(error) => error,
    };
    let words = format!("{error:#}");
    let code = error.downcast_ref().map(Refused::code);
    match (error.downcast_ref::<Unanswered>(), error.downcast_ref::<Error>()) {
        (Some(Unanswered { is_in_doubt: true, .. }), _) => InDoubtError::new_err(words),
        (Some(_), _) => PyConnectionError::new_err(words),
        (_, Some(&refusal)) => refusal.into(),
        _ if error.is::<Missing>() || code == Some("NOFILTER") => MissingError::new_err(words),
        _ if code == Some("BADITEM") => PyValueError::new_err(words),
        _ => ServerError::new_err(words),
    }
}
