//! Putting an agent's plan to a person.

use crate::job::Job;

const ACCEPT: &str = "Accept";
const REJECT: &str = "Reject";

/// A calling model passes on what the person said, which is seldom the option's own word.
const YES: [&str; 9] =
    ["accept", "accepted", "approve", "approved", "yes", "ok", "okay", "go ahead", "proceed"];
const NO: [&str; 4] = ["reject", "rejected", "no", "cancel"];

pub const ASK_FOR_PLAN: &str = "[Longarm: the user wants to see a plan first. Your files are read-only until they accept it. \
    Look at what you need, and end your turn with the plan.]";

pub const CARRY_OUT: &str =
    "[Longarm: the user has accepted your plan, and you can now change files. Carry it out.]";

pub const NOT_ACCEPTED: &str = "The plan was not accepted, so it was not carried out.";

pub enum Verdict {
    Accepted,
    /// Also where nobody answers.
    Rejected,
    /// With what the person wants instead.
    Revise(String),
}

pub async fn ask(job: &Job, plan: &str) -> Verdict {
    let text = format!("Accept this plan? Or say what to change.\n\n{}", plan.trim());
    let Some(answer) = job.ask_for_words(&text, vec![ACCEPT.into(), REJECT.into()], |_| true).await else {
        return Verdict::Rejected;
    };
    match answer.trim().trim_end_matches(['.', '!']).to_lowercase().as_str() {
        word if YES.contains(&word) => Verdict::Accepted,
        word if NO.contains(&word) => Verdict::Rejected,
        _ => Verdict::Revise(answer),
    }
}

pub fn revision(wish: &str) -> String {
    format!(
        "[Longarm: the user has not accepted your plan. Change it as they say, and put it to them again.]\n\n{wish}"
    )
}
