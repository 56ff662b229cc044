//! Holds off Ctrl-C and its kin while a filter is stored, so that the tool can clean up first.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use anyhow::{Result, ensure};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// From now on a first signal only makes [`check`] fail. A second one ends the process.
pub fn defer() -> Result<()> {
    let is_second = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, is_second.clone())?;
        flag::register(signal, is_second.clone())?;
        flag::register_usize(signal, RECEIVED.clone(), signal as usize)?;
    }
    Ok(())
}

pub fn check() -> Result<()> {
    ensure!(RECEIVED.load(SeqCst) == 0, "interrupted; nothing was replaced");
    Ok(())
}

/// Ends the process by the signal that was held off, if any, so that a calling script stops too.
pub fn pass_on() {
    if let signal @ 1.. = RECEIVED.load(SeqCst) {
        _ = low_level::emulate_default_handler(signal as c_int);
    }
}
