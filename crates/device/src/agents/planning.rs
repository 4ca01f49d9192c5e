//! Putting an agent's plan to a person.

use crate::job::Job;

const ACCEPT: &str = "Accept";
const REJECT: &str = "Reject";

/// A calling model passes on what the person said, which is seldom the option's own word.
const YES: &str =
    "accept accepted ahead approve approved good great lgtm ok okay perfect proceed sure yep yes";
const NO: &str = "cancel no nope reject rejected stop";
const FILLING: &str = "do go i it looks plan please sounds thank thanks that the you";

pub const ASK_FOR_PLAN: &str = "[Longarm: the user wants to see a plan first. Your files are read-only until they accept it. \
    Look at what you need, and end your turn with the plan.]";

pub const CARRY_OUT: &str =
    "[Longarm: the user has accepted your plan, and you can now change files. Carry it out.]";

pub const NOT_ACCEPTED: &str =
    "The plan was not accepted, so it was not carried out. Ask the user what they want instead.";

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
    verdict_of(answer)
}

/// Any further word may be a condition, so it asks for a new plan.
fn verdict_of(answer: String) -> Verdict {
    let (lower, is_in) =
        (answer.to_lowercase(), |list: &str, word: &str| list.split(' ').any(|it| it == word));
    let words =
        lower.split([' ', '\n', ',', '.', '!']).filter(|word| !word.is_empty() && !is_in(FILLING, word));
    let are_all_in = |list| words.clone().next().is_some() && words.clone().all(|word| is_in(list, word));
    match (are_all_in(YES), are_all_in(NO)) {
        (true, _) => Verdict::Accepted,
        (_, true) => Verdict::Rejected,
        _ => Verdict::Revise(answer),
    }
}

pub fn revision(wish: &str) -> String {
    format!(
        "[Longarm: the user has not accepted your plan. Change it as they say, and put it to them again.]\n\n{wish}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_yes_or_no_decides() {
        for yes in ["Accept", "Yes, go ahead!", "looks good, thanks", "OK."] {
            assert!(matches!(verdict_of(yes.into()), Verdict::Accepted), "{yes}");
        }
        assert!(matches!(verdict_of("No thanks".into()), Verdict::Rejected));
        for other in ["Yes, but keep the schema", "not good", "no, go ahead", "ok?", "thanks"] {
            assert!(matches!(verdict_of(other.into()), Verdict::Revise(_)), "{other}");
        }
    }
}
