//! A command that Longarm runs for its exit code, with both ends of its output.

use longarm_protocol::{Result, budget, tools::LoopCheck};

use super::{CommandLine, DEFAULT_TIME_LIMIT};

/// A compiler's first error and a test run's summary are what help, so both ends are kept. In bytes.
const KEPT_START: usize = 4 * 1024;
const KEPT_END: usize = 12 * 1024;

const SHOWN: usize = 4_000;

pub struct Ends {
    /// None if it ran out of time.
    pub exit_code: Option<i32>,
    pub output: String,
}

impl Ends {
    pub async fn of(command: CommandLine<'_>) -> Result<Self> {
        const GAP: &str = "\n[… the middle is left out …]\n";
        let mut output = String::new();
        let keep = |text: String| {
            output += &text;
            if output.len() > KEPT_START + GAP.len() + KEPT_END {
                let middle = output.floor_char_boundary(KEPT_START)
                    ..output.ceil_char_boundary(output.len() - KEPT_END);
                output.replace_range(middle, GAP);
            }
            async {}
        };
        let exit_code = command.run(keep).await?;
        Ok(Self { exit_code, output })
    }

    pub fn passed(&self) -> bool {
        self.exit_code == Some(0)
    }

    pub fn outcome(&self) -> String {
        match self.exit_code {
            Some(0) => "passed".to_owned(),
            Some(code) => format!("failed with exit code {code}"),
            None => format!("was stopped after {} minutes", DEFAULT_TIME_LIMIT.as_secs() / 60),
        }
    }

    pub fn tail(&self) -> &str {
        budget::tail(&self.output, SHOWN)
    }

    pub fn as_check(&self) -> LoopCheck {
        LoopCheck {
            passed: self.passed(),
            exit_code: self.exit_code,
            timed_out: self.exit_code.is_none().then_some(true),
            tail: self.tail().into(),
        }
    }
}
