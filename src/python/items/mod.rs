//! Python's values as items: one at a time, or in batches from an iterable or an array.

mod answers;
mod arrow;
mod numpy;
mod single;
mod typed;

use std::collections::TryReserveError;
use std::fmt::Display;

use arrow_buffer::NullBuffer;
use pyo3::exceptions::{PyImportError, PyMemoryError, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyList, PyMemoryView, PyString};

use answers::is_of_library;
pub use answers::{ArrowBooleans, Shape};
pub use single::{Spelling, check_form, lent, spell};

/// Array work looks for Ctrl-C after this many rows, since that takes the GIL.
const ROWS_BETWEEN_SIGNALS: usize = 1 << 22;

/// Some of the items, in their order and without the nulls.
pub struct Batch<'a> {
    pub items: &'a [&'a [u8]],
    pub has_integers: bool,
    /// The message of a `TypeError`, unless the filter has the form `keys`.
    pub needs_keys: Option<&'static str>,
    /// None during array work.
    pub gil: Option<Python<'a>>,
}

pub trait Take: FnMut(Batch<'_>) -> PyResult<()> + Send {}

impl<F: FnMut(Batch<'_>) -> PyResult<()> + Send> Take for F {}

/// An array that is read in place.
trait Column {
    fn rows(&self) -> usize;

    fn has_integers(&self) -> bool;

    fn needs_keys(&self) -> Option<&'static str>;

    fn nulls(&self) -> Option<&NullBuffer>;

    fn items<'a>(&'a self, rows: &[usize], room: &'a mut Room) -> PyResult<Vec<&'a [u8]>>;
}

/// For the items of a batch that cannot be borrowed.
#[derive(Default)]
struct Room {
    digits: Vec<itoa::Buffer>,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Room {
    fn decimals<T: itoa::Integer>(
        &mut self,
        rows: &[usize],
        at: impl Fn(usize) -> T,
    ) -> Vec<&[u8]> {
        self.digits.resize_with(rows.len(), itoa::Buffer::new);
        let rooms = self.digits.iter_mut().zip(rows);
        rooms.map(|(room, &row)| room.format(at(row)).as_bytes()).collect()
    }

    fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    #[inline]
    fn end_item(&mut self) {
        self.ends.push(self.bytes.len());
    }

    fn items(&self) -> Vec<&[u8]> {
        let mut start = 0;
        self.ends.iter().map(|&end| &self.bytes[std::mem::replace(&mut start, end)..end]).collect()
    }
}

/// Gives `take` all the items, at most `size` at once. Returns the shape that their answers get.
pub fn in_batches(items: &Bound<'_, PyAny>, size: usize, mut take: impl Take) -> PyResult<Shape> {
    let py = items.py();
    if items.is_exact_instance_of::<PyList>() {
        return objects(items, size, take).map(|()| Shape::List);
    }
    if items.is_instance_of::<PyString>()
        || items.is_instance_of::<PyBytes>()
        || items.is_instance_of::<PyByteArray>()
        || items.is_instance_of::<PyMemoryView>()
    {
        return Err(PyTypeError::new_err("this takes many items, so put a single one in a list"));
    }
    let (like, mut needs_keys) = (items.clone().unbind(), None);
    // These export something other than their values, with no sign of it.
    match library_and_type(items)?.as_ref().map(|(library, name)| (*library, name.as_str())) {
        // The addresses of the objects.
        Some(("polars", "Object")) => {
            let column =
                items.getattr_opt("to_series")?.map_or(Ok(items.clone()), |it| it.call0())?;
            let is_null = column.call_method0("is_null")?.call_method0("to_list")?.extract()?;
            objects(&column.call_method0("drop_nulls")?, size, take)?;
            return Ok(Shape::Arrow { like, is_null });
        }
        // Each value up to its first zero.
        Some(("pandas", name)) if name.starts_with("|S") => {
            in_batches(&items.call_method0("to_numpy")?.call_method0("ravel")?, size, take)?;
            return Ok(Shape::Pandas(like));
        }
        // Strings.
        Some(("_duckdb" | "duckdb", "UUID")) => needs_keys = Some(typed::UUID),
        // Negative decimals from 2^127 on, and bytes with a header.
        Some(("_duckdb" | "duckdb", name @ ("UHUGEINT" | "BIT"))) => return Err(unfit_array(name)),
        _ => {}
    }
    match arrow::arrays(items, needs_keys) {
        Ok(Some(arrays)) => {
            let is_null = py.detach(|| columns(arrays, size, &mut take))?;
            return Ok(Shape::Arrow { like, is_null });
        }
        Ok(None) => {}
        // pandas exports Arrow data only if it has pyarrow.
        Err(error)
            if error.is_instance_of::<PyImportError>(py) && is_of_library(items, "pandas")? =>
        {
            if items.getattr_opt("hasnans")?.map_or(Ok(false), |it| it.is_truthy())? {
                return Err(PyImportError::new_err("a pandas column that has nulls needs pyarrow"));
            }
            in_batches(&items.call_method0("to_numpy")?, size, take)?;
            return Ok(Shape::Pandas(like));
        }
        Err(error) => return Err(error),
    }
    if !items.hasattr(intern!(py, "__array_interface__"))? {
        return objects(items, size, take).map(|()| Shape::List);
    }
    match numpy::Vector::of(items)? {
        Some(vector) => _ = py.detach(|| columns([Ok(vector)], size, &mut take))?,
        None => objects(items, size, take)?,
    }
    Ok(Shape::NumPy)
}

/// For a column, or a table of one, from a library of data frames.
fn library_and_type(items: &Bound<'_, PyAny>) -> PyResult<Option<(&'static str, String)>> {
    if !items.hasattr(intern!(items.py(), "__arrow_c_stream__"))? {
        return Ok(None);
    }
    for library in ["pandas", "polars", "_duckdb", "duckdb"] {
        if !is_of_library(items, library)? {
            continue;
        }
        let types = match items.get_type().hasattr("columns")? {
            true => items.getattr("dtypes")?.try_iter()?.collect::<PyResult<_>>()?,
            false => Vec::from_iter(items.getattr_opt("dtype")?),
        };
        if let [only] = &types[..] {
            return Ok(Some((library, only.str()?.extract()?)));
        }
    }
    Ok(None)
}

/// As in `set.update`, the items before a failure are taken.
fn objects(items: &Bound<'_, PyAny>, size: usize, mut take: impl Take) -> PyResult<()> {
    let (py, mut objects) = (items.py(), items.try_iter()?);
    let (mut room, mut spelling) = (Room::default(), Spelling::default());
    loop {
        let (mut has_integers, mut needs_keys) = (false, None);
        let filled = objects.by_ref().take(size).try_for_each(|object| {
            let object = object?;
            if let Some(bytes) = lent(&object) {
                append(&mut room.bytes, bytes)?;
            } else {
                let item = spelling.of(&object)?;
                has_integers |= item.is_integer;
                needs_keys = needs_keys.or(item.needs_keys);
                append(&mut room.bytes, item.bytes)?;
            }
            room.end_item();
            PyResult::Ok(())
        });
        take(Batch { items: &room.items(), has_integers, needs_keys, gil: Some(py) })?;
        if filled.is_err() || room.ends.len() < size {
            return filled;
        }
        room.clear();
        py.check_signals()?;
    }
}

/// Runs without the GIL. Returns whether each row is null, as far as any is.
fn columns<C: Column>(
    columns: impl IntoIterator<Item = PyResult<C>>,
    size: usize,
    take: &mut impl Take,
) -> PyResult<Vec<bool>> {
    let (mut room, mut rows, mut unchecked) = (Room::default(), Vec::new(), 0);
    let (mut is_null, mut rows_before) = (Vec::new(), 0);
    for column in columns {
        let column = column?;
        for start in (0..column.rows()).step_by(size) {
            let end = column.rows().min(start + size);
            rows.clear();
            rows.extend(start..end);
            if let Some(nulls) = column.nulls() {
                rows.retain(|&row| nulls.is_valid(row));
            }
            let items = column.items(&rows, &mut room)?;
            let (has_integers, needs_keys) = (column.has_integers(), column.needs_keys());
            take(Batch { items: &items, has_integers, needs_keys, gil: None })?;
            unchecked += end - start;
            if unchecked >= ROWS_BETWEEN_SIGNALS {
                unchecked = 0;
                Python::attach(|py| py.check_signals())?;
            }
        }
        if let Some(nulls) = column.nulls().filter(|nulls| nulls.null_count() > 0) {
            is_null
                .try_reserve(rows_before + nulls.len() - is_null.len())
                .map_err(out_of_memory)?;
            is_null.resize(rows_before, false);
            is_null.extend(nulls.iter().map(|is_valid| !is_valid));
        }
        rows_before += column.rows();
    }
    Ok(is_null)
}

#[inline]
fn append(room: &mut Vec<u8>, bytes: &[u8]) -> PyResult<()> {
    room.try_reserve(bytes.len()).map_err(out_of_memory)?;
    room.extend_from_slice(bytes);
    Ok(())
}

#[cold]
fn out_of_memory(_: TryReserveError) -> PyErr {
    PyMemoryError::new_err(())
}

#[cold]
fn unfit_array(contents: impl Display) -> PyErr {
    PyTypeError::new_err(format!(
        "an array of items holds strings, bytes or integers, not {contents}; cast it to one of \
         those, or for a filter with form=\"keys\" to UUIDs, decimals or dates"
    ))
}

/// Guava hashes what a funnel writes, which for a number is never its decimal text.
#[cold]
pub fn integer_in_guava() -> PyErr {
    PyTypeError::new_err(
        "a filter from Guava takes no bare integer: give the bytes of its funnel, such as \
         n.to_bytes(8, 'little', signed=True) for longFunnel()",
    )
}
