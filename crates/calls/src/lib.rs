//! The catalogue of tools, and the one path that every call takes. A call needs no transport: the MCP endpoint and
//! the console both come through [`Calls::invoke`].
//!
//! The modules are layers, from the bottom up. Each imports only from the groups before its own.

mod start_time;

mod advice;
pub mod audit;
mod binding;
mod catalogue;
pub mod downloads;
mod outcome;
mod paging;
pub mod standing;
pub mod timetable;

mod call;
mod reference;
pub mod view;

mod choice;
pub mod schedule_view;
mod uploads;
mod waiting;

mod plan;

mod handlers;

mod dispatch;

mod tools;

mod calls;

pub mod firing;

pub use advice::GO_ON;
pub use call::{Fetch, Front, Host, Limits, Progress};
pub use calls::Calls;
pub use catalogue::{Entry, catalogue};
pub use outcome::{Ended, Outcome};
pub use reference::reference;
