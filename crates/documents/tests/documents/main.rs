//! Documents made here, read through the public API and a real child process.

mod images;
mod kinds;
mod numbers;
mod office;
mod old_slides;
mod pdf;

use std::{fs::File, io::Write};

use longarm_protocol::{Code, Result};

/// The child is this binary, whose `main` belongs to the test harness.
#[expect(unsafe_code, reason = "nothing else runs before main")]
#[used]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
#[cfg_attr(not(any(target_os = "macos", windows)), unsafe(link_section = ".init_array"))]
static RUN_IF_HELPER: extern "C" fn() = {
    extern "C" fn run() {
        longarm_documents::run_if_helper();
    }
    run
};

/// Its position is left at the end, where it must not matter.
fn file_of(bytes: &[u8]) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    file
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, code: Code, words: &str) {
    let error = outcome.err().expect("a refusal");
    assert!(error.code == code && error.message.contains(words), "{error:?}");
}
