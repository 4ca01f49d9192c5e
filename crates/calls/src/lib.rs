//! The catalogue of tools, and the one path that every call takes. A call needs no transport: the MCP endpoint and
//! the console both come through [`Calls::invoke`].

mod advice;
pub mod audit;
mod binding;
mod call;
mod calls;
mod catalogue;
mod choice;
mod dispatch;
mod handlers;
mod outcome;
mod paging;
mod plan;
mod reference;
mod tools;
pub mod view;
mod waiting;

pub use call::{Host, Limits, Progress};
pub use calls::Calls;
pub use catalogue::{Entry, catalogue};
pub use outcome::{Ended, Outcome};
pub use reference::reference;
