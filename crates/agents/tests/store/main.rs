//! What passes between the owner's home and a sandbox's private one.

mod claude;
mod codex;
mod gemini;
mod login;
mod opencode;
mod rig;
