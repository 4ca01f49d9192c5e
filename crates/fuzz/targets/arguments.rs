//! Whatever normalising lets through fits the tool's type, and normalising it again changes nothing.
#![no_main]

use std::sync::LazyLock;

use longarm_protocol::{Fields, tools::*};

macro_rules! check {
    ($stated:expr, $($tool:ty),+) => {$({
        static PARAMETERS: LazyLock<Vec<schema::Parameter>> = LazyLock::new(|| schema::describe::<$tool>().1);
        if let Ok(normal) = arguments::normalise(&PARAMETERS, $stated.clone(), 1024) {
            assert_eq!(arguments::normalise(&PARAMETERS, normal.clone(), 1024).as_ref(), Ok(&normal));
            serde_json::from_value::<$tool>(normal.into()).unwrap();
        }
    })+};
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(stated) = serde_json::from_slice::<Fields>(bytes) {
        check!(stated, AgentCreatePeer, AgentSendPeer, FileRead, McpCallTool, TaskStatus);
    }
});
