//! Says what an agent's refusal means, and what mends it.

use chrono::{DateTime, SecondsFormat, Utc};
use longarm_protocol::{Code, Error, budget};

use crate::{Runtime, acp::messages::Refusal, meter};

/// Only some agents use the protocol's own codes.
const SIGNED_OUT_CODES: [i64; 2] = [-32000, 401];
const SIGNED_OUT_WORDS: [&str; 5] =
    ["authentication_error", "authentication required", "401 unauthorized", "api key", "/login"];
const LIMIT_CODES: [i64; 2] = [-32003, 429];
const LIMIT_WORDS: [&str; 3] = [r#""errorkind":"rate_limit""#, "usage limit", "quota exceeded"];

impl Runtime {
    /// `action` follows "failed". `resets_at` is what the agent last said of its limits.
    pub(crate) fn explain(&self, action: &str, refusal: &Refusal, resets_at: Option<DateTime<Utc>>) -> Error {
        let (name, said) = (&self.name, refusal.to_string());
        let lower = said.to_lowercase();
        let fits = |codes: &[i64], words: &[&str]| {
            codes.contains(&refusal.code) || words.iter().any(|word| lower.contains(word))
        };
        if fits(&LIMIT_CODES, &LIMIT_WORDS) {
            let resets_at = meter::time(&refusal.data["resetsAt"]).or(resets_at);
            return self.at_limit(resets_at, &format!("It said: {}", budget::brief(&refusal.message, 2000)));
        }
        if fits(&SIGNED_OUT_CODES, &SIGNED_OUT_WORDS) {
            return self.signed_out(&format!("It said: {said}"));
        }
        Code::AgentFailed.because(format!("The agent {name} failed {action}: {said}"))
    }

    /// Ends the process of a broken connection.
    pub(crate) async fn failure(&mut self, mend: &str) -> Error {
        if !self.connection.is_signed_out() {
            return self.connection.failure(mend).await;
        }
        self.connection.close().await;
        self.signed_out("Its login has lapsed or was revoked.")
    }

    pub(crate) fn at_limit(&self, resets_at: Option<DateTime<Utc>>, cause: &str) -> Error {
        let until =
            resets_at.map(|time| format!(" until {}", time.to_rfc3339_opts(SecondsFormat::Secs, true)));
        let message =
            format!("The agent {} is at its usage limit{}. {cause}", self.name, until.unwrap_or_default());
        Error { resets_at, ..Code::AgentLimit.because(message) }
    }

    pub(crate) fn signed_out(&self, cause: &str) -> Error {
        let sign_in = match self.profile.login_command {
            "" => "Sign in to it".to_owned(),
            command => format!("Run `{command}`"),
        };
        let keyring = self.keyring_advice.map(|advice| format!("{advice} ")).unwrap_or_default();
        Code::AgentAuthRequired.because(format!(
            "The agent {} is not signed in. {keyring}{sign_in} in a terminal on the device, then try again. {cause}",
            self.name
        ))
    }
}
