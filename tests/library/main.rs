//! The library as a program with no server uses it, and the file format.

mod files;
mod fixtures;
mod forms;
mod hosts;
mod interface;
mod keys;
