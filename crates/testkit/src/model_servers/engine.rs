//! The model behind the doubles: a fixed tokenizer, and answers that a test can script.

use std::{collections::VecDeque, io, time::Duration};

use axum::{
    body::{Body, Bytes},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

/// In an answer, it is sent as a byte that is not UTF-8 and the escape of half a surrogate pair.
pub const NOT_UNICODE: &str = "<not Unicode>";

pub struct Engine {
    pub loaded: Vec<Loaded>,
    pub loads: usize,
    /// The body of each chat request, in order.
    pub chats: Vec<Value>,
    /// The arguments of each run of `lms`.
    pub commands: Vec<String>,
    /// What the next chats do. With none left, the model answers "Heard N messages."
    pub steps: VecDeque<Step>,
    pub overflow: Overflow,
    /// Loads wait until this is cancelled.
    pub loads_wait_for: Option<CancellationToken>,
    pub api_key: Option<String>,
    /// The chat template that Ollama shows.
    pub template: String,
    /// A word takes a token for each this many bytes.
    pub bytes_per_token: usize,
    /// How often each download has been asked after. Each time moves it on by half.
    pub(super) downloads: Vec<(String, u64)>,
}

impl Default for Engine {
    fn default() -> Self {
        Self {
            loaded: Vec::new(),
            loads: 0,
            chats: Vec::new(),
            commands: Vec::new(),
            steps: VecDeque::new(),
            overflow: Overflow::TruncateMiddle,
            loads_wait_for: None,
            api_key: None,
            template: String::new(),
            bytes_per_token: 6,
            downloads: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loaded {
    pub key: String,
    pub id: String,
    pub context_length: usize,
}

/// The reported outcomes of a prompt that is too long for LM Studio.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    TruncateMiddle,
    HttpError,
    ErrorInside200,
    EmptyAnswer,
}

#[derive(Clone, Debug)]
pub enum Step {
    Say(String),
    /// The pieces of an answer, exactly as they are to be streamed.
    Stream(Vec<String>),
    Reason {
        reasoning: String,
        answer: String,
    },
    /// Says one word, and the rest once this is cancelled.
    Stall(CancellationToken),
    /// Says the first text, and the second once the token is cancelled.
    SayAround(String, CancellationToken, String),
    /// Sends the reasoning in its own field, and then these pieces as the answer.
    ReasonAndStream(String, Vec<String>),
    /// Says one word, and closes the connection.
    Cut,
    /// Says one word, then reports an error in the stream.
    Fail,
    ErrorInside200,
    /// Answers, and admits to having read only this many tokens.
    ReadOnly(usize),
}

pub(super) enum Piece {
    Reasoning(String),
    Answer(String),
    Wait(CancellationToken),
    Pause,
    Error,
    Cut,
}

pub(super) struct Generation {
    pub pieces: Vec<Piece>,
    pub prompt_tokens: usize,
    pub output_tokens: usize,
    pub cut: bool,
}

impl Engine {
    /// A repeated load makes a second copy, as in LM Studio.
    pub fn load(&mut self, key: &str, context_length: usize) -> Loaded {
        let copies = self.loaded.iter().filter(|loaded| loaded.key == key).count();
        let id = if copies == 0 { key.to_owned() } else { format!("{key}:{}", copies + 1) };
        self.loads += 1;
        self.loaded.push(Loaded { key: key.to_owned(), id, context_length });
        self.loaded[self.loaded.len() - 1].clone()
    }

    pub(super) fn tokens(&self, texts: &[&str]) -> usize {
        let words = texts.iter().flat_map(|text| text.split_ascii_whitespace());
        4 * texts.len() + words.map(|word| word.len().div_ceil(self.bytes_per_token)).sum::<usize>()
    }

    /// None stands for an error inside a 200.
    pub(super) fn generate(
        &mut self,
        texts: &[&str],
        context_length: usize,
        cap: Option<u64>,
    ) -> Option<Generation> {
        let words = |text: &str| text.split_inclusive(' ').map(str::to_owned).collect::<Vec<_>>().into_iter();
        let word = || Piece::Answer("Well ".into());
        let mut prompt_tokens = self.tokens(texts);
        let mut pieces: Vec<_> = match self.steps.pop_front() {
            _ if prompt_tokens >= context_length && self.overflow == Overflow::EmptyAnswer => Vec::new(),
            Some(Step::Say(text)) => words(&text).map(Piece::Answer).collect(),
            Some(Step::Stream(pieces)) => pieces.into_iter().map(Piece::Answer).collect(),
            Some(Step::Reason { reasoning, answer }) => {
                words(&reasoning).map(Piece::Reasoning).chain(words(&answer).map(Piece::Answer)).collect()
            }
            Some(Step::Stall(until)) => vec![word(), Piece::Wait(until), Piece::Answer("then.".into())],
            Some(Step::SayAround(first, until, second)) => {
                vec![Piece::Answer(first), Piece::Wait(until), Piece::Answer(second)]
            }
            Some(Step::ReasonAndStream(reasoning, pieces)) => {
                words(&reasoning).map(Piece::Reasoning).chain(pieces.into_iter().map(Piece::Answer)).collect()
            }
            Some(Step::Cut) => vec![word(), Piece::Pause, Piece::Cut],
            Some(Step::Fail) => vec![word(), Piece::Error],
            Some(Step::ErrorInside200) => return None,
            Some(Step::ReadOnly(tokens)) => {
                prompt_tokens = tokens;
                vec![word()]
            }
            None if texts.last().is_some_and(|text| text.contains("very long story")) => {
                (0..context_length).flat_map(|_| [word(), Piece::Pause]).collect()
            }
            None => words(&format!("Heard {} messages — ✓", texts.len())).map(Piece::Answer).collect(),
        };
        if prompt_tokens >= context_length {
            prompt_tokens = context_length * 3 / 4;
        }
        let is_token = |piece: &Piece| matches!(piece, Piece::Reasoning(_) | Piece::Answer(_));
        let room = cap.map_or(usize::MAX, |cap| cap as usize).min(context_length - prompt_tokens);
        let end = pieces.iter().enumerate().filter(|(_, piece)| is_token(piece)).nth(room).map(|(at, _)| at);
        pieces.truncate(end.unwrap_or(usize::MAX));
        let output_tokens = pieces.iter().filter(|piece| is_token(piece)).count();
        Some(Generation { pieces, prompt_tokens, output_tokens, cut: end.is_some() })
    }
}

/// Streams `pieces` between `first` and `last`, with every character of several bytes split across two chunks.
pub(super) fn respond(
    content_type: &'static str,
    first: String,
    pieces: Vec<Piece>,
    frame: fn(&Piece) -> String,
    last: String,
) -> Response {
    let middle = stream::iter(pieces).then(move |piece| async move {
        match &piece {
            Piece::Wait(until) => until.cancelled().await,
            Piece::Pause => tokio::time::sleep(Duration::from_millis(20)).await,
            Piece::Cut => return Err(io::Error::other("cut on purpose")),
            _ => return Ok(frame(&piece)),
        }
        Ok(String::new())
    });
    let frames = stream::iter([Ok(first)]).chain(middle).chain(stream::iter([Ok(last)]));
    let chunks = frames.flat_map(|frame: io::Result<String>| {
        stream::iter(match frame {
            Ok(text) => text
                .split(NOT_UNICODE)
                .map(str::as_bytes)
                .collect::<Vec<_>>()
                .join(&b"\xff\\ud800"[..])
                .split_inclusive(|&byte| byte >= 0xC0)
                .map(Bytes::copy_from_slice)
                .map(Ok)
                .collect(),
            Err(error) => vec![Err(error)],
        })
    });
    ([("content-type", content_type)], Body::from_stream(chunks)).into_response()
}

/// The text of each message of an OpenAI-style or Ollama request.
pub(super) fn texts(request: &Value) -> Vec<&str> {
    fn text(content: &Value) -> Option<&str> {
        content.as_str().or_else(|| content.as_array()?.iter().find_map(|part| part["text"].as_str()))
    }
    request["messages"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|message| text(&message["content"]))
        .collect()
}
