//! One Python object as an item, spelt as a Redis client would send it.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyByteArray, PyBytes, PyInt, PyMemoryView, PyString};
use pyo3::{ffi, intern};

use super::{append, typed};
use crate::forms::Form;

#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub bytes: &'a [u8],
    pub is_integer: bool,
    /// The message of a `TypeError`, unless the filter has the form `keys`.
    pub needs_keys: Option<&'static str>,
}

impl<'a> Item<'a> {
    fn of(bytes: &'a [u8]) -> Self {
        Self { bytes, is_integer: false, needs_keys: None }
    }
}

/// The bytes of an ordinary `str` or `bytes`. They come back in registers, as a `PyResult` would not.
#[inline(always)]
pub fn lent<'a>(object: &'a Bound<'_, PyAny>) -> Option<&'a [u8]> {
    if !object.is_exact_instance_of::<PyString>() {
        return object.cast_exact::<PyBytes>().ok().map(|bytes| bytes.as_bytes());
    }
    let mut length = 0;
    // SAFETY: it is a `str`, which keeps its UTF-8 form for as long as it lives.
    unsafe {
        let start = ffi::PyUnicode_AsUTF8AndSize(object.as_ptr(), &mut length);
        if start.is_null() {
            // `Spelling` meets the error again, and raises it.
            ffi::PyErr_Clear();
            return None;
        }
        Some(std::slice::from_raw_parts(start.cast(), length as usize))
    }
}

/// Holds the bytes of an item that has none to lend.
#[derive(Default)]
pub struct Spelling {
    digits: itoa::Buffer,
    copy: Vec<u8>,
}

impl Spelling {
    /// The exact types come first, since under the stable ABI a test for a subclass is a call.
    pub fn of<'a>(&'a mut self, object: &'a Bound<'_, PyAny>) -> PyResult<Item<'a>> {
        if let Some(bytes) = lent(object) {
            Ok(Item::of(bytes))
        } else if object.is_exact_instance_of::<PyInt>() {
            self.of_integer(object)
        } else {
            self.of_other(object)
        }
    }

    fn of_integer(&mut self, integer: &Bound<'_, PyAny>) -> PyResult<Item<'_>> {
        if let Ok(small) = integer.extract::<i64>() {
            return Ok(Item { is_integer: true, ..Item::of(self.digits.format(small).as_bytes()) });
        }
        self.copy = integer.str()?.to_str()?.into();
        Ok(Item { is_integer: true, ..Item::of(&self.copy) })
    }

    #[cold]
    fn of_other<'a>(&'a mut self, object: &'a Bound<'_, PyAny>) -> PyResult<Item<'a>> {
        let py = object.py();
        if let Ok(text) = object.cast::<PyString>() {
            return Ok(Item::of(text.to_str()?.as_bytes()));
        }
        if !object.is_instance_of::<PyBool>() && object.hasattr(intern!(py, "__index__"))? {
            // `operator.index` would keep a subclass, whose `str` may be a name.
            return self.of_integer(&object.call_method0(intern!(py, "__index__"))?);
        }
        if object.is_instance_of::<PyByteArray>() || object.is_instance_of::<PyMemoryView>() {
            return self.copy_of(object).map(Item::of);
        }
        if let Some((text, message)) = typed::text_of(object)? {
            self.copy = text.into();
            return Ok(Item { needs_keys: Some(message), ..Item::of(&self.copy) });
        }
        let name = object.get_type().fully_qualified_name()?;
        if let Ok(bytes) = object.cast::<PyBytes>() {
            let item = Item::of(bytes.as_bytes());
            let is_padded = name == "numpy.bytes_" && typed::is_binary(item.bytes);
            return Ok(Item { needs_keys: is_padded.then_some(typed::PADDED), ..item });
        }
        if name == "numpy.void" && object.getattr("dtype")?.getattr("names")?.is_none() {
            return self.copy_of(object).map(Item::of);
        }
        Err(PyTypeError::new_err(format!(
            "an item is a str, bytes or int, not {name}; a filter with form=\"keys\" also takes a \
             UUID, a Decimal or a date"
        )))
    }

    fn copy_of(&mut self, buffer: &Bound<'_, PyAny>) -> PyResult<&[u8]> {
        let bytes = PyMemoryView::from(buffer)?.call_method0(intern!(buffer.py(), "tobytes"))?;
        self.copy.clear();
        append(&mut self.copy, bytes.cast::<PyBytes>()?.as_bytes())?;
        Ok(&self.copy)
    }
}

/// Refuses what `needs_keys` in a filter of another form.
#[inline]
pub fn check_form(needs_keys: Option<&'static str>, form: Form) -> PyResult<()> {
    needs_keys.filter(|_| form != Form::Keys).map_or(Ok(()), |why| Err(PyTypeError::new_err(why)))
}

/// The bytes to send for the item to a filter of this form.
#[pyfunction]
#[pyo3(signature = (item, /, form = "lines"))]
pub fn spell<'py>(item: &Bound<'py, PyAny>, form: &str) -> PyResult<Bound<'py, PyBytes>> {
    let mut spelling = Spelling::default();
    let Item { bytes, needs_keys, .. } = spelling.of(item)?;
    check_form(needs_keys, form.parse().map_err(PyValueError::new_err)?)?;
    PyBytes::new_with(item.py(), bytes.len(), |room| {
        room.copy_from_slice(bytes);
        Ok(())
    })
}
