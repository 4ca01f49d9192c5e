//! Clients for local model servers: LM Studio, Ollama and llama-server.
//!
//! [`Fleet`] finds servers and their models. A [`Server`] chats, embeds, loads and downloads by the same rules
//! whatever its kind; only `api` knows how the three differ on the wire.

mod address;
mod api;
mod compaction;
mod conversation;
mod download;
mod embedding;
mod fleet;
mod habit;
mod lms;
mod model;
mod reply;
mod residence;
mod server;
mod think_tags;
mod tokens;
mod turn;

pub use address::Address;
pub use conversation::{
    Answer, Counted, Cut, Event, Image, Message, Phase, Prompt, Reasoning, Reload, Role, Settings,
};
pub use download::{Download, DownloadState};
pub use embedding::similarity;
pub use fleet::{Fleet, Listed, Registry};
pub use model::{Estimate, Instance, Model, Purpose};
pub use server::{Kind, Server};
