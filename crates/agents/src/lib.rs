//! Coding agents over the Agent Client Protocol (ACP), and what sets each one apart.
//!
//! [`Agent::launch`] says what to run, and the caller may wrap that in a sandbox. [`Runtime::start`] runs it,
//! [`Runtime::open`] gives a [`Conversation`], and [`Conversation::send`] gives a [`Turn`] to pull events from.
//! Nothing is read from an agent until the caller asks, so a flood waits in the agent's pipe.

mod acp;
mod adapter;
mod agent;
mod codex_relay;
mod conversation;
pub mod json_rpc;
mod needs;
mod profile;
mod runtime;
mod store;
mod tool_call;
mod turn;

pub use acp::Stderr;
pub use agent::Agent;
pub use codex_relay::relay_if_started_as_codex;
pub use conversation::{Conversation, Prompt};
pub use needs::Needs;
pub use profile::{Profile, Stance, state_paths};
pub use runtime::{Opening, Resumable, Runtime};
pub use store::Store;
pub use tool_call::{Diff, ToolCall, ToolKind, ToolStatus};
pub use turn::{Event, Permission, Stop, Turn};
