//! Tells from a sandboxed command's output where the sandbox was in its way, and names the mend.
//!
//! Nothing here looks whether a path or a port exists outside, since the answer would tell the caller.

use std::path::{Path, PathBuf};

use longarm_machine::{folder::with_home, git::top_of, protected, sandbox::Session};
use longarm_protocol::{Access, budget};

use super::CommandLine;

/// Causes stand near the end.
const KEPT_BYTES: usize = 16 * 1024;

/// What a process that the system killed exits with.
const KILLED: i32 = 137;

const REFUSED: &[&str] =
    &["connection refused", "econnrefused", "couldn't connect to server", "failed to connect to"];
const LOOPBACK: &[&str] = &["localhost", "127.0.0.1"];
const MISSING: &[&str] = &[
    "no such file",
    "not found",
    "enoent",
    "not exist",
    "doesn't exist",
    "cannot find",
    "can't open",
    "permission denied",
];

/// Signs in lower case, and the mend. They count only if the command failed.
const CAUSES: &[(&[&str], &str)] = &[
    (
        &[
            "could not resolve host",
            "name resolution",
            "eai_again",
            "enotfound",
            "unknownhostexception",
            "network is unreachable",
        ],
        "The sandbox reaches other computers only through the proxy in HTTPS_PROXY, so SSH and other direct connections \
         fail. Push with git_publish; for the rest pass unsandboxed: true.",
    ),
    (
        &[
            "e401",
            "eneedauth",
            "401 unauthorized",
            "401 client error",
            "could not read username",
            "authentication failed",
        ],
        "The user's logins are not in the sandbox. Push with git_publish; for the rest pass unsandboxed: true, or the \
         user can let a token in with `longarm device allow FOLDER --env NAME`.",
    ),
    (
        &["failed to sign the data", "couldn't load public key", "failed to write commit object"],
        "The user's git signs commits, and their keys are not in the sandbox. Commit with git_publish, which signs.",
    ),
    (
        // Node reports a folder that it may not make as missing.
        &["read-only file system", "erofs", "device or resource busy", "ebusy", "directory, mkdir '"],
        "The sandbox writes only the workspace, /tmp and its own caches, and cannot move or delete a repository of the \
         user's. If this is needed, pass unsandboxed: true.",
    ),
    (
        &[
            "docker daemon",
            "no new privileges",
            "unshare failed",
            "no usable sandbox",
            "create new namespace",
            "effective uid is not 0",
        ],
        "Containers, sudo and further sandboxes do not work in the sandbox. Pass unsandboxed: true.",
    ),
    (
        &["fork: retry", "cannot fork", "unable to create native thread"],
        "It reached the sandbox's limit on processes. Have it start fewer, or pass unsandboxed: true.",
    ),
];

#[derive(Default)]
pub struct Symptoms {
    tail: String,
}

fn has_any(text: &str, signs: &[&str]) -> bool {
    let text = text.to_ascii_lowercase();
    signs.iter().any(|sign| text.contains(sign))
}

impl Symptoms {
    pub fn hear(&mut self, text: &str) {
        self.tail += &text[text.ceil_char_boundary(text.len().saturating_sub(KEPT_BYTES))..];
        if self.tail.len() > 2 * KEPT_BYTES {
            self.tail.drain(..self.tail.ceil_char_boundary(self.tail.len() - KEPT_BYTES));
        }
    }

    /// Whole sentences. A script can go on after a refusal or a missing file, so those count whatever its end.
    pub fn explain(&self, command: &CommandLine, session: &Session, exit_code: Option<i32>) -> Vec<String> {
        let (has_failed, mut advice) = (exit_code != Some(0), Vec::new());
        // A silent client says nothing but its exit code.
        if has_any(&self.tail, REFUSED)
            || has_failed && self.tail.trim().is_empty() && has_any(command.line, LOOPBACK)
        {
            advice.push(
                "A connection may have failed because the sandbox has a localhost of its own. To reach a server of \
                 the user's, pass its port in local_ports; otherwise start the server as a task in this workspace."
                    .into(),
            );
        }
        advice.extend(self.hidden_path(session).map(|path| about_hidden(command, &path)));
        if !has_failed {
            return advice;
        }
        advice.extend(
            CAUSES.iter().filter(|(signs, _)| has_any(&self.tail, signs)).map(|(_, mend)| (*mend).into()),
        );
        if exit_code == Some(KILLED) {
            advice.push("When memory runs out, sandboxed work is the first to be killed.".into());
        }
        let (workspace, rules) = (command.workspace, command.job.device.policy.rules());
        if let Some(top) = top_of(&workspace.path).filter(|top| *top != workspace.path)
            && rules.top_above(workspace, Access::Read).is_none()
        {
            advice.push(format!(
                "The sandbox does not show the rest of this repository. If that is needed, the user can run \
                 `longarm device allow {}`.",
                top.display()
            ));
        }
        let unmirrored = session.unmirrored().into_iter().filter(|_| has_any(&self.tail, &["read-only"]));
        advice.extend(unmirrored.take(1).map(|(folder, cause)| {
            format!(
                "{} is read-only in the sandbox, since {cause}. Commit with git_publish.",
                folder.display()
            )
        }));
        advice
    }

    /// The last path that was missed, and that the sandbox does not show.
    fn hidden_path(&self, session: &Session) -> Option<PathBuf> {
        let lines = Vec::from_iter(self.tail.lines());
        // Some programs name the path first, and the cause a few lines on.
        let is_about_missing = |at: &usize| lines[*at..].iter().take(4).any(|line| has_any(line, MISSING));
        let words =
            (0..lines.len()).rev().filter(is_about_missing).take(60).map(|at| lines[at]).flat_map(|line| {
                line.split(|letter: char| letter.is_whitespace() || "'\"`‘’:,()[]".contains(letter))
            });
        let is_path = |word: &&str| {
            ["/", "~/", "../"].iter().any(|start| word.starts_with(start)) && !word.starts_with("//")
        };
        let in_full = |word: &str| {
            without_dots(&session.terms().workspace.join(with_home(word.trim_end_matches('.').as_ref())))
        };
        // The path of a web address names no folder of this computer.
        let is_local = |path: &PathBuf| {
            path.ancestors().filter(|it| it.parent().is_some()).last().is_some_and(Path::exists)
        };
        words
            .filter(is_path)
            .map(in_full)
            .filter(is_local)
            .find(|path| !session.shows(path) || is_socket(path))
    }
}

fn is_socket(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "sock") || has_any(&path.to_string_lossy(), &["/.s.pgsql."])
}

fn without_dots(path: &Path) -> PathBuf {
    path.iter().fold(PathBuf::new(), |mut plain, name| {
        if name == ".." {
            _ = plain.pop()
        } else {
            plain.push(name)
        }
        plain
    })
}

fn about_hidden(command: &CommandLine, path: &Path) -> String {
    let (shown, folder) =
        (budget::brief(&path.display().to_string(), 400), command.workspace.allowed.display());
    if protected::credential_stores().iter().any(|store| path.starts_with(store)) {
        format!("The sandbox hides {shown}, since it holds logins.")
    } else if is_socket(path) {
        format!(
            "The sandbox hides the user's sockets, such as {shown}. Use localhost, and pass the port in local_ports."
        )
    } else {
        format!(
            "The sandbox does not show {shown}. If the user has it and it is needed, they can run `longarm device allow \
             {folder} --readable PATH`; to write there, pass unsandboxed: true."
        )
    }
}
