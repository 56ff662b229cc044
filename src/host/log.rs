//! The server's log.

use std::ffi::{CStr, c_int};

use super::Context;

impl Context {
    pub fn log_notice(&self, text: &str) {
        self.log(c"notice", text);
    }

    pub fn log_warning(&self, text: &str) {
        self.log(c"warning", text);
    }

    fn log(&self, level: &CStr, text: &str) {
        let len = c_int::try_from(text.len()).unwrap_or(c_int::MAX);
        // SAFETY: the text is an argument of the format, bounded by its length.
        unsafe {
            api!(RedisModule_Log)(self.raw(), level.as_ptr(), c"%.*s".as_ptr(), len, text.as_ptr())
        }
    }
}
