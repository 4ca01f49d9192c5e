//! The roles in which our own binary is started again.

#[cfg(unix)]
use crate::process::keeper;
#[cfg(target_os = "linux")]
use crate::sandbox::linux::launcher;

/// Our own binary. This name still works after an upgrade has replaced its file.
#[cfg(target_os = "linux")]
pub(crate) const OURSELVES: &str = "/proc/self/exe";

/// A path by which other programs can start our own binary. On Linux it works for as long as this process lives,
/// whatever becomes of the file.
pub fn own_program() -> std::io::Result<std::path::PathBuf> {
    if cfg!(target_os = "linux") {
        Ok(std::fs::canonicalize("/proc/self")?.join("exe"))
    } else {
        std::env::current_exe()
    }
}

/// Plays a helper's part and exits if this process was started as one, and otherwise returns at once.
/// `main` must call it first.
pub fn run_if_helper() {
    longarm_documents::run_if_helper();
    #[cfg(unix)]
    run_if_named(std::env::args_os().skip(1));
}

#[cfg(unix)]
fn run_if_named(mut args: impl Iterator<Item = std::ffi::OsString>) {
    let Some(flag) = args.next() else { return };
    let outcome = match (flag.to_str(), args.next()) {
        (Some(keeper::FLAG), None) => keeper::run(keeper::IDLE_LIFE),
        #[cfg(target_os = "linux")]
        (Some(launcher::FLAG), Some(bubblewrap)) => launcher::run(bubblewrap.as_ref()),
        _ => return,
    };
    std::process::exit(outcome.unwrap_or_else(|error| {
        eprintln!("longarm: {error}");
        126
    }))
}

/// Calls [`run_if_helper`] before `main`, for a binary whose `main` is not its own, such as a test suite.
#[macro_export]
macro_rules! run_helpers_before_main {
    () => {
        #[cfg(unix)]
        #[used]
        #[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
        #[cfg_attr(not(target_os = "macos"), unsafe(link_section = ".init_array"))]
        static RUN_HELPERS: extern "C" fn() = {
            extern "C" fn run() {
                $crate::run_if_helper();
            }
            run
        };
    };
}
