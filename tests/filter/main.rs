//! The filters' own properties, tested in this process with no server.

mod old_growth;
mod old_script;
