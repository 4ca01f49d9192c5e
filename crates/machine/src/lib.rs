//! Everything that touches the operating system: process trees, confined files, the sandbox and git.
