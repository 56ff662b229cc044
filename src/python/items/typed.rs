//! The values that libraries hold in different ways: UUIDs, decimals, dates and padded bytes.
//!
//! Only the form `keys` makes one item of all those ways. Any other filter would call equal values
//! absent, so it refuses them with one of these messages.

use std::io::Write;

use arrow_array::temporal_conversions::date32_to_datetime;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;

use super::Room;

pub const UUID: &str = "a UUID is text in some libraries and bytes in others: create the filter \
    with form=\"keys\", or cast the UUIDs to what it was filled with";
pub const DECIMAL: &str = "equal decimals are written in many ways: create the filter with \
    form=\"keys\", or cast them to integers or strings";
pub const DATE: &str = "a date has no bytes of its own: create the filter with form=\"keys\", or \
    cast it to a string";
pub const PADDED: &str = "NumPy's dtype S drops the zeros at the end of binary data: keep them \
    with array.view(f\"V{array.itemsize}\"), or create the filter with form=\"keys\"";

/// PostgreSQL's `numeric` has no more. An exponent could otherwise ask for gigabytes of zeros.
const MAX_DIGITS: u64 = 131_072;

/// Whether bytes are not text, which has no zero at its end for NumPy to drop.
pub fn is_binary(bytes: &[u8]) -> bool {
    let is_control = |byte: &u8| matches!(byte, 0..=8 | 0x0e..=0x1a | 0x1c..=0x1f);
    bytes.iter().fold(false, |any, byte| any | is_control(byte)) || str::from_utf8(bytes).is_err()
}

/// The text of a UUID, a decimal or a date, and the message for a filter that cannot take it.
pub fn text_of(object: &Bound<'_, PyAny>) -> PyResult<Option<(String, &'static str)>> {
    static UUID_TYPE: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    static DECIMAL_TYPE: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    static DATE_TYPE: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let py = object.py();
    if object.is_instance(UUID_TYPE.import(py, "uuid", "UUID")?)? {
        return Ok(Some((object.str()?.extract()?, UUID)));
    }
    if object.is_instance(DECIMAL_TYPE.import(py, "decimal", "Decimal")?)? {
        let exponent: i64 = object.call_method0(intern!(py, "adjusted"))?.extract()?;
        if exponent.unsigned_abs() > MAX_DIGITS {
            return Err(PyValueError::new_err(format!("the decimal has over {MAX_DIGITS} digits")));
        }
        let digits = object.call_method1(intern!(py, "__format__"), ("f",))?;
        return Ok(Some((digits.extract()?, DECIMAL)));
    }
    let text: String = if object.is_instance(DATE_TYPE.import(py, "datetime", "date")?)? {
        object.call_method0(intern!(py, "isoformat"))?.extract()?
    } else if object.get_type().fully_qualified_name()? == "numpy.datetime64" {
        object.str()?.extract()?
    } else {
        return Ok(None);
    };
    match text.split_at_checked("YYYY-MM-DD".len()) {
        Some((date, time)) if time.chars().all(|c| "T0:.".contains(c)) => {
            Ok(Some((date.into(), DATE)))
        }
        _ => Err(not_a_date()),
    }
}

impl Room {
    /// `at` counts from 1970. A time at midnight is a date, for pandas has no other kind.
    pub(super) fn dates(
        &mut self,
        rows: &[usize],
        ticks_a_day: i64,
        at: impl Fn(usize) -> i64,
    ) -> PyResult<Vec<&[u8]>> {
        self.clear();
        for ticks in rows.iter().map(|&row| at(row)) {
            let days = (ticks / ticks_a_day).try_into().ok().filter(|_| ticks % ticks_a_day == 0);
            let midnight = days.and_then(date32_to_datetime).ok_or_else(not_a_date)?;
            write!(self.bytes, "{}", midnight.date())?;
            self.end_item();
        }
        Ok(self.items())
    }
}

#[cold]
pub fn not_a_date() -> PyErr {
    PyTypeError::new_err(
        "a time is an item only if it is a date, at midnight and with no time zone: \
         cast it to a date, or on both sides to an integer of the same unit",
    )
}
