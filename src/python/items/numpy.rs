//! NumPy's arrays, through the array interface: the buffer protocol is not in 3.10's stable ABI.

use std::marker::PhantomData;

use arrow_buffer::NullBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::{Column, Room, out_of_memory, typed, unfit_array};

#[derive(Clone, Copy, PartialEq)]
enum Cell {
    Signed,
    Unsigned,
    /// Padded with zeros.
    Bytes,
    Raw,
    /// With so many ticks in a day.
    Date(i64),
    /// UTF-32, padded with zeros.
    Text,
}

pub struct Vector<'a> {
    first: *const u8,
    stride: isize,
    rows: usize,
    width: usize,
    cell: Cell,
    needs_keys: Option<&'static str>,
    array: PhantomData<&'a [u8]>,
}

// SAFETY: it only reads, and NumPy does not move the data of an array that others refer to.
unsafe impl Send for Vector<'_> {}

impl<'a> Vector<'a> {
    /// None if its items must be read as objects.
    pub fn of(array: &'a Bound<'_, PyAny>) -> PyResult<Option<Self>> {
        let interface = array.getattr("__array_interface__")?;
        let [rows] = interface.get_item("shape")?.extract::<Vec<usize>>()?[..] else {
            return Err(PyValueError::new_err("an array of items must have one dimension"));
        };
        // Such as `<i8`: the byte order, the kind and the size.
        let code: String = interface.get_item("typestr")?.extract()?;
        let size = code.get(2..).and_then(|size| size.parse::<usize>().ok());
        let (cell, width) = match (code.get(1..2), size) {
            (Some("i"), Some(size @ (1 | 2 | 4 | 8))) => (Cell::Signed, size),
            (Some("u"), Some(size @ (1 | 2 | 4 | 8))) => (Cell::Unsigned, size),
            (Some("S"), Some(size)) => (Cell::Bytes, size),
            (Some("V"), Some(size)) if interface.get_item("descr")?.eq(vec![("", &code)])? => {
                (Cell::Raw, size)
            }
            (Some("M"), _) => match &code[2..] {
                "8[D]" => (Cell::Date(1), 8),
                "8[s]" => (Cell::Date(86_400), 8),
                "8[ms]" => (Cell::Date(86_400_000), 8),
                "8[us]" => (Cell::Date(86_400_000_000), 8),
                "8[ns]" => (Cell::Date(86_400_000_000_000), 8),
                _ => return Ok(None),
            },
            (Some("U"), Some(size)) => (Cell::Text, size * 4),
            (Some("f"), _) if rows > 0 => return Err(unfit_array("floats")),
            _ => return Ok(None),
        };
        let is_swapped = code.starts_with(if cfg!(target_endian = "big") { '<' } else { '>' });
        // The interface shows what a mask hides.
        if is_swapped || array.hasattr("mask")? {
            return Ok(None);
        }
        let (address, _): (usize, bool) = interface.get_item("data")?.extract()?;
        let strides: Option<[isize; 1]> = interface.call_method1("get", ("strides",))?.extract()?;
        let stride = strides.map_or(width as isize, |[stride]| stride);
        let first = std::ptr::with_exposed_provenance(address);
        let vector =
            Self { first, stride, rows, width, cell, needs_keys: None, array: PhantomData };
        let needs_keys = match cell {
            Cell::Date(_) => Some(typed::DATE),
            // All is looked at first, so that a refusal changes nothing.
            Cell::Bytes if (0..rows).any(|row| typed::is_binary(unpadded(vector.bytes(row)))) => {
                Some(typed::PADDED)
            }
            _ => None,
        };
        Ok(Some(Self { needs_keys, ..vector }))
    }

    #[inline]
    fn bytes(&self, row: usize) -> &'a [u8] {
        assert!(row < self.rows);
        // SAFETY: the interface promises `width` bytes at each of `rows` strides while the array lives.
        unsafe {
            std::slice::from_raw_parts(self.first.offset(row as isize * self.stride), self.width)
        }
    }

    fn decimals<'r, const N: usize, T: itoa::Integer>(
        &self,
        rows: &[usize],
        room: &'r mut Room,
        read: impl Fn([u8; N]) -> T,
    ) -> Vec<&'r [u8]> {
        room.decimals(rows, |row| read(self.bytes(row).as_chunks().0[0]))
    }

    fn texts<'r>(&self, rows: &[usize], room: &'r mut Room) -> PyResult<Vec<&'r [u8]>> {
        room.clear();
        room.bytes.try_reserve(rows.len() * self.width).map_err(out_of_memory)?;
        for &row in rows {
            for &code in unpadded(self.bytes(row).as_chunks::<4>().0) {
                let character = char::from_u32(u32::from_ne_bytes(code));
                let character = character.ok_or_else(|| {
                    PyValueError::new_err(format!("the string in row {row} has no UTF-8 form"))
                })?;
                room.bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
            }
            room.end_item();
        }
        Ok(room.items())
    }
}

fn unpadded<T: Default + PartialEq>(cell: &[T]) -> &[T] {
    &cell[..cell.iter().rposition(|unit| *unit != T::default()).map_or(0, |last| last + 1)]
}

impl Column for Vector<'_> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn has_integers(&self) -> bool {
        matches!(self.cell, Cell::Signed | Cell::Unsigned)
    }

    fn needs_keys(&self) -> Option<&'static str> {
        self.needs_keys
    }

    fn nulls(&self) -> Option<&NullBuffer> {
        None
    }

    fn items<'a>(&'a self, rows: &[usize], room: &'a mut Room) -> PyResult<Vec<&'a [u8]>> {
        Ok(match (self.cell, self.width) {
            (Cell::Signed, 1) => self.decimals(rows, room, i8::from_ne_bytes),
            (Cell::Signed, 2) => self.decimals(rows, room, i16::from_ne_bytes),
            (Cell::Signed, 4) => self.decimals(rows, room, i32::from_ne_bytes),
            (Cell::Signed, _) => self.decimals(rows, room, i64::from_ne_bytes),
            (Cell::Unsigned, 1) => self.decimals(rows, room, u8::from_ne_bytes),
            (Cell::Unsigned, 2) => self.decimals(rows, room, u16::from_ne_bytes),
            (Cell::Unsigned, 4) => self.decimals(rows, room, u32::from_ne_bytes),
            (Cell::Unsigned, _) => self.decimals(rows, room, u64::from_ne_bytes),
            (Cell::Bytes, _) => rows.iter().map(|&row| unpadded(self.bytes(row))).collect(),
            (Cell::Raw, _) => rows.iter().map(|&row| self.bytes(row)).collect(),
            (Cell::Date(ticks_a_day), _) => room.dates(rows, ticks_a_day, |row| {
                i64::from_ne_bytes(self.bytes(row).as_chunks().0[0])
            })?,
            (Cell::Text, _) => self.texts(rows, room)?,
        })
    }
}
