//! What the server runs when it loads the module.

use crate::commands;
use crate::host::{self, Arg, Setup};

host::on_load!(load);

fn load(setup: &Setup, arguments: &[Arg]) -> Result<(), String> {
    // Settings come first: they can fail, and a failed load must leave no types behind.
    host::settings::register(setup, arguments)?;
    host::data_types::register(setup)?;
    host::registry::register(setup, commands::TABLE)?;
    host::limits::follow_configuration(setup)?;
    host::terms::follow(setup)?;
    host::sentinel::follow(setup)?;
    host::origin::follow_slot_imports(setup);
    host::metrics::register(setup)
}
