//! Reads the English sentences in which format 1 stored permissions. The words here are that format, so they stay
//! as they are however a [`Permission`] is shown.

use longarm_protocol::Permission;

/// Each permission that format 1 stored as `sentence`. It allowed them all, since it compared only the words.
pub fn readings(sentence: &str) -> Vec<Permission> {
    let mut readings = Vec::new();
    if let Some(line) = between(sentence, "the command `", "`, without a sandbox") {
        readings.push(Permission::Command { line: line.into(), options: None });
    }
    for (line, options) in pairs(sentence, ["the command `", "`, without a sandbox, with ", ""]) {
        readings.push(Permission::Command { line: line.into(), options: Some(options.into()) });
    }
    if let Some(host) = sentence.strip_prefix("the host ") {
        readings.push(Permission::Host { host: host.into() });
    }
    for (text, line) in pairs(sentence, ["typing ", " into the command `", "`"]) {
        readings.extend(unquote(text).map(|text| Permission::Typing { text, line: line.into() }));
    }
    for (branch, address) in pairs(sentence, ["pushing the branch ", " to ", ""]) {
        readings.push(Permission::Push { branch: branch.into(), address: address.into() });
    }
    for (tool, server) in pairs(sentence, ["the tool ", " of the MCP server ", ", with any arguments"]) {
        readings.extend(
            unquote(tool).zip(unquote(server)).map(|(tool, server)| Permission::McpTool { server, tool }),
        );
    }
    readings
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    text.strip_prefix(start)?.strip_suffix(end)
}

/// Each way to read `text` as `start`, one part, `middle`, another part and `end`.
fn pairs<'a>(text: &'a str, [start, middle, end]: [&'a str; 3]) -> impl Iterator<Item = (&'a str, &'a str)> {
    let inner = between(text, start, end).unwrap_or_default();
    // Occurrences of `middle` may overlap, so each place is tried.
    inner.char_indices().filter_map(move |(at, _)| Some((&inner[..at], inner[at..].strip_prefix(middle)?)))
}

/// The text that `{:?}` writes as `quoted`.
fn unquote(quoted: &str) -> Option<String> {
    let (mut letters, mut text) = (between(quoted, "\"", "\"")?.chars(), String::new());
    while let Some(letter) = letters.next() {
        text.push(match letter {
            '\\' => match letters.next()? {
                '0' => '\0',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'u' => {
                    let digits: String = letters.by_ref().skip(1).take_while(|&digit| digit != '}').collect();
                    char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?
                }
                itself => itself,
            },
            plain => plain,
        });
    }
    (format!("{text:?}") == quoted).then_some(text)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::select, test_runner::RngSeed};

    use super::*;

    /// As version 0.1 wrote it.
    fn released_wording(permission: &Permission) -> String {
        match permission {
            Permission::Command { line, options: None } => format!("the command `{line}`, without a sandbox"),
            Permission::Command { line, options: Some(options) } => {
                format!("the command `{line}`, without a sandbox, with {options}")
            }
            Permission::Host { host } => format!("the host {host}"),
            Permission::Typing { text, line } => format!("typing {text:?} into the command `{line}`"),
            Permission::Push { branch, address } => format!("pushing the branch {branch} to {address}"),
            Permission::McpTool { server, tool } => {
                format!("the tool {tool:?} of the MCP server {server:?}, with any arguments")
            }
            Permission::Registry { .. }
            | Permission::LocalPort { .. }
            | Permission::PushLoops { .. }
            | Permission::Fetch { .. } => {
                unreachable!("it had no such permission")
            }
        }
    }

    /// Rich in what the sentences are made of.
    fn text() -> impl Strategy<Value = String> {
        let pieces = select(vec![
            "`",
            "\"",
            "'",
            "\\",
            "\n",
            "\0",
            "\u{301}",
            "\\u{41}",
            " to",
            " ",
            "`, without a sandbox",
            ", with ",
            "\" into the command `",
            "\" of the MCP server \"",
            ", with any arguments",
        ]);
        let piece =
            prop_oneof![4 => pieces.prop_map(String::from), 1 => any::<char>().prop_map(String::from)];
        prop::collection::vec(piece, 0..8).prop_map(|pieces| pieces.concat())
    }

    fn permission() -> impl Strategy<Value = Permission> {
        (0..6, text(), text()).prop_map(|(kind, one, other)| match kind {
            0 => Permission::Command { line: one, options: None },
            1 => Permission::Command { line: one, options: Some(other) },
            2 => Permission::Host { host: one },
            3 => Permission::Typing { text: one, line: other },
            4 => Permission::Push { branch: one, address: other },
            _ => Permission::McpTool { server: one, tool: other },
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4096, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_sentence_is_read_as_exactly_the_permissions_that_it_stood_for(permission in permission()) {
            let sentence = released_wording(&permission);
            let readings = readings(&sentence);
            prop_assert!(readings.contains(&permission));
            prop_assert!(readings.iter().all(|reading| released_wording(reading) == sentence));
        }
    }

    #[test]
    fn quoting_that_was_never_written_allows_nothing() {
        assert_eq!(readings(r#"typing "\u{41}" into the command `sh`"#), []);
    }
}
