//! Arrow's arrays and streams, through the PyCapsule interface.

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use arrow_array::ffi_stream::ArrayStreamReader;
use arrow_array::temporal_conversions::*;
use arrow_array::types::*;
use arrow_array::{Array, ArrayAccessor, ArrayReader, ArrayRef, ArrowPrimitiveType, make_array};
use arrow_buffer::NullBuffer;
use arrow_schema::{ArrowError, DataType, Field, TimeUnit};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::{Column, Room, typed, unfit_array};

pub type Arrays = Box<dyn Iterator<Item = PyResult<Values>> + Send>;

pub fn failure(error: ArrowError) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// None if the object offers no Arrow data. `needs_keys` is for a type that the export hides.
pub fn arrays(
    object: &Bound<'_, PyAny>,
    needs_keys: Option<&'static str>,
) -> PyResult<Option<Arrays>> {
    let py = object.py();
    if let Some(export) = object.getattr_opt(intern!(py, "__arrow_c_array__"))? {
        let (schema, array): (Bound<PyCapsule>, Bound<PyCapsule>) = export.call0()?.extract()?;
        let schema = schema.pointer_checked(Some(c"arrow_schema"))?.cast::<FFI_ArrowSchema>();
        let array = array.pointer_checked(Some(c"arrow_array"))?.cast();
        // SAFETY: capsules of these names hold these structures, and a consumer may move the array out.
        let (array, schema) =
            unsafe { (FFI_ArrowArray::from_raw(array.as_ptr()), schema.as_ref()) };
        let needs_keys = needs_keys.or(check_type(&Field::try_from(schema).map_err(unfit_array)?)?);
        // SAFETY: the schema came with the array.
        let data = unsafe { from_ffi(array, schema) };
        let values = Values::of(make_array(data.map_err(failure)?), needs_keys);
        return Ok(Some(Box::new(std::iter::once(values))));
    }
    let Some(export) = object.getattr_opt(intern!(py, "__arrow_c_stream__"))? else {
        return Ok(None);
    };
    let capsule = export.call0()?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?.cast();
    // SAFETY: as above.
    let reader = unsafe { ArrayStreamReader::from_raw(stream.as_ptr()) }.map_err(unfit_array)?;
    let needs_keys = needs_keys.or(check_type(reader.field())?);
    Ok(Some(Box::new(reader.map(move |array| Values::of(array.map_err(failure)?, needs_keys)))))
}

/// Gives the message for a filter that is not of `keys`, if only such a one takes the column.
fn check_type(field: &Field) -> PyResult<Option<&'static str>> {
    let values = match (field.extension_type_name(), field.data_type()) {
        (Some("arrow.uuid"), _) => return Ok(Some(typed::UUID)),
        // What it stores is not its value: a month may be a count, and an object an address.
        (Some(extension), _) if extension != "arrow.json" => return Err(unfit_array(extension)),
        (_, DataType::Struct(columns)) if columns.len() == 1 => return check_type(&columns[0]),
        // The import loses the extension type of a dictionary's values.
        (_, DataType::Dictionary(_, values)) if **values == DataType::FixedSizeBinary(16) => {
            return Ok(Some(typed::UUID));
        }
        (_, DataType::Dictionary(_, values)) => values,
        (_, values) => values,
    };
    Ok(match values {
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => Some(typed::DATE),
        _ => values.is_decimal().then_some(typed::DECIMAL),
    })
}

const ADDRESSES: &str = "these look like the memory addresses that Polars exports for an Object \
    column: give the Series itself, or if they are data, cast them to binary";

/// Only the values show it, for their type is a plain `fixed_size_binary[8]`.
fn are_addresses<'a>(values: impl Iterator<Item = Option<&'a [u8]>>) -> bool {
    let mut numbers =
        values.flatten().map(|it| it.try_into().map_or(0, u64::from_ne_bytes)).peekable();
    numbers.peek().is_some() && numbers.all(|it| it % 8 == 0 && (1 << 44..1 << 48).contains(&it))
}

/// One array of a column.
pub struct Values {
    array: ArrayRef,
    /// For a dictionary, each row's place in `array`.
    places: Option<Vec<usize>>,
    nulls: Option<NullBuffer>,
    rows: usize,
    needs_keys: Option<&'static str>,
}

impl Values {
    fn of(array: ArrayRef, needs_keys: Option<&'static str>) -> PyResult<Self> {
        let (rows, nulls) = (array.len(), array.logical_nulls());
        if let Some(table) = array.as_struct_opt() {
            let [only] = table.columns() else {
                let count = table.num_columns();
                return Err(PyTypeError::new_err(format!(
                    "the table has {count} columns; select the one with the items"
                )));
            };
            let column = Self::of(only.clone(), needs_keys)?;
            return Ok(Self { nulls: NullBuffer::union(nulls.as_ref(), column.nulls()), ..column });
        }
        if array.as_fixed_size_binary_opt().is_some_and(|array| are_addresses(array.iter())) {
            return Err(PyTypeError::new_err(ADDRESSES));
        }
        let Some(dictionary) = array.as_any_dictionary_opt() else {
            return Ok(Self { array, places: None, nulls, rows, needs_keys });
        };
        let array = dictionary.values().clone();
        // With no values, every row is null.
        let places = (!array.is_empty()).then(|| dictionary.normalized_keys());
        Ok(Self { array, places, nulls, rows, needs_keys })
    }

    fn decimals<'r, T>(&self, rows: &[usize], room: &'r mut Room) -> Vec<&'r [u8]>
    where
        T: ArrowPrimitiveType<Native: itoa::Integer>,
    {
        let values = self.array.as_primitive::<T>().values();
        room.decimals(rows, |row| values[row])
    }

    fn scaled<'r, T: DecimalType>(&self, rows: &[usize], room: &'r mut Room) -> Vec<&'r [u8]> {
        let array = self.array.as_primitive::<T>();
        room.clear();
        for &row in rows {
            // The declared precision would cut off DuckDB's largest integers.
            room.bytes
                .extend(T::format_decimal(array.value(row), u8::MAX, array.scale()).as_bytes());
            room.end_item();
        }
        room.items()
    }
}

fn borrowed<'a, T>(array: impl ArrayAccessor<Item = &'a T>, rows: &[usize]) -> Vec<&'a [u8]>
where
    T: AsRef<[u8]> + ?Sized + 'a,
{
    rows.iter().map(|&row| array.value(row).as_ref()).collect()
}

impl Column for Values {
    fn rows(&self) -> usize {
        self.rows
    }

    fn has_integers(&self) -> bool {
        self.array.data_type().is_integer()
    }

    fn needs_keys(&self) -> Option<&'static str> {
        self.needs_keys
    }

    fn nulls(&self) -> Option<&NullBuffer> {
        self.nulls.as_ref()
    }

    fn items<'a>(&'a self, rows: &[usize], room: &'a mut Room) -> PyResult<Vec<&'a [u8]>> {
        let places: Option<Vec<_>> =
            self.places.as_ref().map(|places| rows.iter().map(|&row| places[row]).collect());
        let (array, rows) = (&self.array, places.as_deref().unwrap_or(rows));
        Ok(match array.data_type() {
            DataType::Int8 => self.decimals::<Int8Type>(rows, room),
            DataType::Int16 => self.decimals::<Int16Type>(rows, room),
            DataType::Int32 => self.decimals::<Int32Type>(rows, room),
            DataType::Int64 => self.decimals::<Int64Type>(rows, room),
            DataType::UInt8 => self.decimals::<UInt8Type>(rows, room),
            DataType::UInt16 => self.decimals::<UInt16Type>(rows, room),
            DataType::UInt32 => self.decimals::<UInt32Type>(rows, room),
            DataType::UInt64 => self.decimals::<UInt64Type>(rows, room),
            DataType::Utf8 => borrowed(array.as_string::<i32>(), rows),
            DataType::LargeUtf8 => borrowed(array.as_string::<i64>(), rows),
            DataType::Utf8View => borrowed(array.as_string_view(), rows),
            DataType::Binary => borrowed(array.as_binary::<i32>(), rows),
            DataType::LargeBinary => borrowed(array.as_binary::<i64>(), rows),
            DataType::BinaryView => borrowed(array.as_binary_view(), rows),
            DataType::FixedSizeBinary(_) => borrowed(array.as_fixed_size_binary(), rows),
            DataType::Decimal32(..) => self.scaled::<Decimal32Type>(rows, room),
            DataType::Decimal64(..) => self.scaled::<Decimal64Type>(rows, room),
            DataType::Decimal128(..) => self.scaled::<Decimal128Type>(rows, room),
            DataType::Decimal256(..) => self.scaled::<Decimal256Type>(rows, room),
            DataType::Date32 => {
                let days = array.as_primitive::<Date32Type>().values();
                room.dates(rows, 1, |row| days[row].into())?
            }
            kind @ (DataType::Date64 | DataType::Timestamp(_, None)) => {
                let ticks_a_day = match kind {
                    DataType::Timestamp(TimeUnit::Second, _) => SECONDS_IN_DAY,
                    DataType::Timestamp(TimeUnit::Microsecond, _) => MICROSECONDS_IN_DAY,
                    DataType::Timestamp(TimeUnit::Nanosecond, _) => NANOSECONDS_IN_DAY,
                    _ => MILLISECONDS_IN_DAY,
                };
                let data = array.to_data();
                room.dates(rows, ticks_a_day, |row| data.buffer::<i64>(0)[row])?
            }
            DataType::Timestamp(..) => return Err(typed::not_a_date()),
            DataType::Null => Vec::new(),
            other => return Err(unfit_array(other)),
        })
    }
}
