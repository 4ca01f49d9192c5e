//! One type for each kind of id, so that they cannot be mixed up.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

macro_rules! ids {
    ($($name:ident),+) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(transparent))]
        #[serde(transparent)]
        pub struct $name(pub Uuid);

        impl $name {
            /// A new id. Later ones sort after earlier ones, which keeps indexes compact.
            pub fn generate() -> Self {
                Self(Uuid::now_v7())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }

        impl FromStr for $name {
            type Err = uuid::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    )+};
}

ids!(
    AccountId,
    AiSessionId,
    ApprovalId,
    ArtifactId,
    DeviceId,
    GrantId,
    JournalId,
    PeerId,
    PreviewId,
    ScheduleId,
    TaskId,
    UploadId,
    WorkspaceId
);

impl WorkspaceId {
    /// A folder always has the same id, and both ends can work it out.
    pub fn of(device: DeviceId, path: &str) -> Self {
        Self(Uuid::new_v5(&device.0, path.as_bytes()))
    }
}

impl AiSessionId {
    /// The AI session of a host's conversation. The account is mixed in, so metadata never reaches across accounts.
    pub fn of_conversation(account: AccountId, conversation: &str) -> Self {
        Self(Uuid::new_v5(&account.0, conversation.as_bytes()))
    }
}
