//! `ironbloom._native`, the compiled half of the Python package. The other half is in `ironbloom/`.
//!
//! `filter` is a filter in this process, and `remote` one on a server, which the library's
//! `protocol` reaches by a `call` that Python drives. Both take their `items` alike.
//!
//! The doc comments of classes and methods here are Python's docstrings.

mod call;
mod errors;
mod filter;
mod items;
mod memory;
mod remote;
mod shared;

use pyo3::prelude::*;

/// The compiled half of ironbloom. Import its names from the package itself.
// `Shared` relies on the GIL.
#[pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use super::{
        call::{Call, Server},
        errors::{InDoubtError, MissingError, ServerError},
        filter::PyFilter,
        items::{ArrowBooleans, spell},
        remote::{Container, Handle},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
