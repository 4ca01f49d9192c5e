//! How the daemon was asked to run.

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Behave as on a system that has no sandbox.
    pub no_sandbox: bool,
    /// Use only the agents and model servers that were added by hand.
    pub no_discovery: bool,
}
