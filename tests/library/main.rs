//! The library as a program with no server uses it, and the file format.

mod files;
mod interface;
