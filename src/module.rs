//! What the server runs when it loads the module.

use crate::{commands, host};

/// The name that clients and tools look for, as RedisBloom has it.
const MODULE_NAME: &std::ffi::CStr = c"bf";

host::on_load!(MODULE_NAME, load);

fn load(context: &host::Context, arguments: &[host::Arg]) -> Result<(), String> {
    // Settings come first: they can fail, and a failed load must leave no types behind.
    host::settings::register(context, arguments)?;
    host::data_types::register(context)?;
    host::registry::register(context, commands::TABLE)?;
    host::limits::follow_configuration(context)?;
    host::metrics::register(context)
}
