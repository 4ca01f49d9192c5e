//! One module for each command. What a script would capture goes to standard output, and advice to standard error.

pub mod account;
pub mod call;
pub mod device;
pub mod doctor;
pub mod postgres;
pub mod ready;
pub mod serve;
pub mod signing_key;
pub mod token;
pub mod up;
