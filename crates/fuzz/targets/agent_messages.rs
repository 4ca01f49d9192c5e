//! Whatever an agent says of its tool calls and forms can be put together and shown.
#![no_main]
#![expect(dead_code, reason = "the daemon uses the rest")]

#[path = "../../agents/src/acp"]
mod acp {
    pub mod messages;
}
#[path = "../../agents/src/form.rs"]
mod form;
#[path = "../../agents/src/picture.rs"]
mod picture;
#[path = "../../agents/src/tool_call.rs"]
mod tool_call;

use acp::messages::{Refusal, Update};
use picture::Picture;
use tool_call::{OpenCalls, ToolKind, ToolStatus};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut calls = OpenCalls::default();
    for line in text.lines() {
        if let Ok(refusal) = serde_json::from_str::<Refusal>(line) {
            assert!(refusal.to_string().len() < 2000);
        }
        if let Ok(params) = serde_json::from_str(line) {
            let form = form::Form::read(&params);
            assert!(form.fields.iter().all(|field| field.options().iter().all(|option| field.takes(option))));
            form.result(&Vec::from_iter(text.lines().map(str::to_owned)));
        }
        if let Ok(update) = serde_json::from_str::<Update>(line) {
            let (call, _) = calls.apply(update, None);
            let _ = (call.command(), call.command_options());
            for diff in &call.diffs {
                // A person is told of every file that would change.
                assert!(call.paths.contains(&diff.path));
                diff.unified();
            }
        }
    }
});
