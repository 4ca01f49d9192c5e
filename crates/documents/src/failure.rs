//! Why a file could not be read, and what the caller can do about it.

use longarm_protocol::{Code, Error};
use serde::{Deserialize, Serialize};

use crate::{LARGEST_FILE, MEGABYTE, child};

const MAKE_SMALLER: &str = "Make a smaller copy or split it; of a PDF, ask for other or fewer pages.";
/// A parser's own words can quote the file at any length.
const LONGEST_MESSAGE: usize = 2000;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Failure {
    Password,
    Damaged(String),
    Unsupported(String),
    PastTheEnd { pages: u64 },
    FileTooLarge { size: u64 },
    TooMuchText,
    OutOfMemory,
    OutOfTime,
    Busy,
    Crashed(String),
    System(String),
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::System(error.to_string())
    }
}

impl Failure {
    pub(crate) fn unless_small_enough(size: u64) -> Result<(), Self> {
        if size > LARGEST_FILE { Err(Self::FileTooLarge { size }) } else { Ok(()) }
    }

    pub(crate) fn explain(self, name: &str) -> Error {
        let (code, what) = match self {
            Self::Password => (
                Code::InvalidArgument,
                "is protected by a password. Open it with the password and save a copy without one.".into(),
            ),
            Self::Damaged(cause) => (
                Code::InvalidArgument,
                format!(
                    "is damaged ({cause}). Get it again, or save it again from the program that made it."
                ),
            ),
            Self::Unsupported(cause) => (
                Code::InvalidArgument,
                format!("is in a form that cannot be read ({cause}). Save a copy in a current format."),
            ),
            Self::PastTheEnd { pages: 1 } => {
                (Code::InvalidArgument, "has only 1 page. Start at page 1.".into())
            }
            Self::PastTheEnd { pages } => {
                (Code::InvalidArgument, format!("has only {pages} pages. Start at a page from 1 to {pages}."))
            }
            Self::FileTooLarge { size } => (
                Code::TooLarge,
                format!(
                    "is {} MB, and documents and images are read up to {} MB. Make a smaller copy or split it.",
                    size.div_ceil(MEGABYTE as u64),
                    LARGEST_FILE / MEGABYTE as u64
                ),
            ),
            Self::TooMuchText => (
                Code::TooLarge,
                format!("holds more than {} MB of text. {MAKE_SMALLER}", child::LARGEST_ANSWER / MEGABYTE),
            ),
            Self::OutOfMemory => {
                (Code::TooLarge, format!("needs more memory to read than is allowed. {MAKE_SMALLER}"))
            }
            Self::OutOfTime => (
                Code::TooLarge,
                format!(
                    "took more than {} seconds to read. {MAKE_SMALLER} If the computer is busy, try again later.",
                    child::LONGEST_RUN.as_secs()
                ),
            ),
            Self::Busy => {
                (Code::Unavailable, "was not read, because other documents are being read. Try again.".into())
            }
            Self::Crashed(cause) => (
                Code::InvalidArgument,
                format!(
                    "crashed the reader ({cause}), and may be damaged. Save it again from the program that made it."
                ),
            ),
            Self::System(cause) => (Code::Unavailable, format!("could not be read: {cause}. Try again.")),
        };
        code.because(format!("{name} {what}")).brief(LONGEST_MESSAGE)
    }
}
