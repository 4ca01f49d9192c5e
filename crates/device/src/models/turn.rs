//! One message to a model, and what the caller is told of its answer.

use futures_util::FutureExt;
use longarm_machine::attachments::Attachments;
use longarm_models::{Answer, Cut, Event, Image, Message, Prompt, Reload, Role, Settings};
use longarm_protocol::{
    Note, Result,
    tools::{ModelAnswer, ModelContext},
};

use super::{Models, Session, Turn, fit_or_say};
use crate::{
    blocking::blocking,
    job::{Job, Output},
};

const WARN_FROM_PERCENT: u64 = 80;

#[derive(Default)]
pub struct Request<'a> {
    pub words: &'a str,
    pub attachments: Attachments,
    pub reload: bool,
    pub include_reasoning: bool,
    pub max_output_tokens: Option<u32>,
    /// `None` if the job has other things to say, and wants only the answer's text.
    pub output: Option<&'a Output<ModelAnswer>>,
}

/// Reads attachments from the allowed folders.
pub async fn attach(job: &Job, files: Vec<String>, images: Vec<String>) -> Result<Attachments> {
    if files.is_empty() && images.is_empty() {
        return Ok(Attachments::default());
    }
    let rules = job.device.policy.rules();
    blocking(move || Attachments::read(None, &rules.folders(), &files, &images)).await
}

impl Models {
    /// Brings `session` up to date, and stores nothing: a turn that fails or is dropped leaves no trace.
    pub async fn take_turn(&self, job: &Job, session: &mut Session, request: Request<'_>) -> Result<Turn> {
        let Request { words, attachments, reload, include_reasoning, max_output_tokens, output } = request;
        let server = session.server(self)?;
        let (message, attached) = compose(words, attachments);
        let mut messages = session.history(self).await?;
        messages.push(message);
        let settings = Settings {
            max_output_tokens: max_output_tokens.or(session.settings.max_output_tokens),
            ..session.settings.clone()
        };

        let mut reasoning = String::new();
        let mut listen = |event: Event<'_>| match event {
            _ if output.is_none() => {}
            Event::Phase(phase) => job.show_phase(phase.to_string()),
            Event::Progress(read) => job.show_phase(format!("reading_prompt ({:.0}%)", read * 100.0)),
            Event::Reasoning(text) => reasoning.push_str(text),
            // No model writes faster than the journal, so there is nothing to wait for.
            Event::Answer(text) => drop(job.say(text).now_or_never()),
            Event::ToolCall(tool) => job.note(Note::new(format!("Used the tool {tool}"))),
        };
        // A peer's caller has neither `reload` nor `session_compact`, and would be stuck at a full context.
        let reload = match (reload, session.serves_peer) {
            (true, _) => Reload::Asked,
            (false, true) => Reload::IfNeeded,
            (false, false) => Reload::Never,
        };
        let prompt = Prompt { messages: &messages, counted: session.counted, settings: &settings, reload };
        let answer = server.chat(&session.key, prompt, &mut listen).await?;

        // After the server unloads an idle model, it must come back with room for this history.
        if answer.reloaded || session.settings.context_length.is_none() {
            session.settings.context_length = Some(answer.size);
        }
        session.counted = answer.counted;
        session.context = Some(ModelContext::counted(answer.used, answer.size));
        if let Some(output) = output {
            let reasoning =
                if include_reasoning { Some(fit_or_say(job, "reasoning", reasoning).await) } else { None };
            output.set(ModelAnswer {
                model: Some(session.model.clone()),
                context: session.context,
                cut_off: answer.cut,
                reloaded: answer.reloaded.then_some(true),
                warning: warning(session, &answer),
                reasoning,
            });
        }
        let message = messages.swap_remove(messages.len() - 1);
        Ok(Turn {
            words_start: message.text.len() - words.len(),
            message,
            attached,
            answer: answer.text,
            cut: answer.cut,
        })
    }
}

/// The message, and the paths of what is attached to it.
fn compose(words: &str, attachments: Attachments) -> (Message, Vec<String>) {
    let (mut message, mut paths) = (Message::new(Role::User, ""), Vec::new());
    for file in attachments.files {
        let end = if file.text.ends_with('\n') { "" } else { "\n" };
        message.text += &format!("<file path={:?}>\n{}{end}</file>\n\n", file.path, file.text);
        paths.push(file.path.display().to_string());
    }
    for image in attachments.images {
        message.images.push(Image { mime_type: image.mime_type.into(), base64: image.base64 });
        paths.push(image.path.display().to_string());
    }
    message.text += words;
    (message, paths)
}

fn warning(session: &Session, answer: &Answer) -> Option<String> {
    let Answer { used, size, cut, .. } = *answer;
    let percent = u64::from(used) * 100 / u64::from(size.max(1));
    let cut = cut.map(|cut| match cut {
        Cut::MaxOutputTokens => "The answer was cut off at max_output_tokens.".to_owned(),
        Cut::ContextFull => "The answer was cut off where the context ended.".to_owned(),
    });
    let mend = if session.serves_peer { "" } else { " session_compact frees a session's." };
    let full =
        (percent >= WARN_FROM_PERCENT).then(|| format!("The context is {}% full.{mend}", percent.min(100)));
    let shrunk = session.settings.context_length.filter(|&wanted| size < wanted && !session.serves_peer).map(|wanted| {
        format!("The model is loaded with a context of {size} tokens, not {wanted}. Pass reload: true to load it again.")
    });
    [cut, full, shrunk].into_iter().flatten().reduce(|all, next| format!("{all} {next}"))
}
