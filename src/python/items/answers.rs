//! A batch's answers, in the kind of container that its items came in.

use arrow_array::ffi::to_ffi;
use arrow_array::{Array, BooleanArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyByteArray, PyCapsule, PyMemoryView};

use super::arrow::failure;
use super::out_of_memory;

pub enum Shape {
    List,
    NumPy,
    /// A Series that came by way of NumPy.
    Pandas(Py<PyAny>),
    Arrow {
        like: Py<PyAny>,
        /// The rows past its end are not null.
        is_null: Vec<bool>,
    },
}

/// Booleans that any Arrow library can import, for when pyarrow is not installed.
#[pyclass(frozen, module = "ironbloom._native")]
pub struct ArrowBooleans(BooleanArray);

#[pymethods]
impl ArrowBooleans {
    /// Exports the array, whatever schema is requested.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        _ = requested_schema;
        let (array, schema) = to_ffi(&self.0.to_data()).map_err(failure)?;
        Ok((
            PyCapsule::new_with_value(py, schema, c"arrow_schema")?,
            PyCapsule::new_with_value(py, array, c"arrow_array")?,
        ))
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }
}

pub fn is_of_library(object: &Bound<'_, PyAny>, library: &str) -> PyResult<bool> {
    for class in object.get_type().mro() {
        if class.getattr("__module__")?.extract::<&str>()?.split('.').next() == Some(library) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn series<'py>(values: Bound<'py, PyAny>, like: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    // An Index has none, and is indexed by an array.
    let Some(index) = like.getattr_opt("index")? else { return Ok(values) };
    like.py().import("pandas")?.call_method1("Series", (values, index))
}

fn byte_array<'py>(py: Python<'py>, answers: &[bool]) -> PyResult<Bound<'py, PyByteArray>> {
    PyByteArray::new_with(py, answers.len(), |bytes| {
        bytes.iter_mut().zip(answers).for_each(|(byte, &answer)| *byte = answer.into());
        Ok(())
    })
}

/// `PyList::new` would panic if memory ran out.
fn list<'py>(py: Python<'py>, answers: &[bool]) -> PyResult<Bound<'py, PyAny>> {
    let view = PyMemoryView::from(byte_array(py, answers)?.as_any())?;
    view.call_method1(intern!(py, "cast"), (intern!(py, "?"),))?.call_method0(intern!(py, "tolist"))
}

fn numpy<'py>(py: Python<'py>, answers: &[bool]) -> PyResult<Bound<'py, PyAny>> {
    py.import("numpy")?.call_method1("frombuffer", (byte_array(py, answers)?, "bool"))
}

fn bitmap(rows: usize, mut bit: impl FnMut(usize) -> bool) -> PyResult<BooleanBuffer> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(rows.div_ceil(8)).map_err(out_of_memory)?;
    bytes.extend((0..rows).step_by(8).map(|first| {
        (first..rows.min(first + 8)).fold(0u8, |byte, row| byte | u8::from(bit(row)) << (row % 8))
    }));
    Ok(BooleanBuffer::new(bytes.into(), 0, rows))
}

/// `answers` has one for each row that is not null.
fn booleans(answers: &[bool], is_null: &[bool]) -> PyResult<BooleanArray> {
    let rows = answers.len() + is_null.iter().filter(|&&is_null| is_null).count();
    let (is_valid, mut next) = (|row| is_null.get(row) != Some(&true), answers.iter());
    let values = bitmap(rows, |row| is_valid(row) && next.next() == Some(&true))?;
    let nulls = (rows > answers.len()).then(|| bitmap(rows, is_valid)).transpose()?;
    Ok(BooleanArray::new(values, nulls.map(NullBuffer::new)))
}

impl Shape {
    pub fn fill(self, py: Python<'_>, answers: Vec<bool>) -> PyResult<Bound<'_, PyAny>> {
        let (like, is_null) = match self {
            Self::List => return list(py, &answers),
            Self::NumPy => return numpy(py, &answers),
            Self::Pandas(like) => return series(numpy(py, &answers)?, like.bind(py)),
            Self::Arrow { like, is_null } => (like.into_bound(py), is_null),
        };
        let is_pandas = is_of_library(&like, "pandas")?;
        if is_pandas && is_null.is_empty() {
            return series(numpy(py, &answers)?, &like);
        }
        let array = Bound::new(py, ArrowBooleans(py.detach(|| booleans(&answers, &is_null))?))?;
        if is_of_library(&like, "polars")? {
            return py.import("polars")?.call_method1("Series", (array,));
        }
        let Ok(pyarrow) = py.import("pyarrow") else { return Ok(array.into_any()) };
        let array = pyarrow.call_method1("array", (array,))?;
        if !is_pandas {
            return Ok(array);
        }
        let options = [("dtype", "bool[pyarrow]")].into_py_dict(py)?;
        series(py.import("pandas")?.call_method("array", (array,), Some(&options))?, &like)
    }
}
