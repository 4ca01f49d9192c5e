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
mod event;
mod failure;
mod form;
pub mod json_rpc;
mod knobs;
mod listener;
mod meter;
mod needs;
mod opening;
mod picture;
mod profile;
mod provider;
mod replay;
mod runtime;
mod slash;
mod store;
mod tool_call;
mod turn;

pub use acp::Stderr;
pub use agent::Agent;
pub use codex_relay::relay_if_started_as_codex;
pub use conversation::{Conversation, Prompt};
pub use event::{Ask, Event, Reply, Request, Stop};
pub use form::{Field, Form};
pub use knobs::Knob;
pub use needs::Needs;
pub use opening::Opening;
pub use picture::Picture;
pub use profile::{Profile, Stance, is_known, state_paths};
pub use provider::Provider;
pub use runtime::{Patience, Runtime};
pub use slash::Slash;
pub use store::{Resumable, Store, Trail};
pub use tool_call::{Diff, ToolCall, ToolKind, ToolStatus};
pub use turn::Turn;
