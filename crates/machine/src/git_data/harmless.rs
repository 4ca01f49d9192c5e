//! Which of git's settings can make it run nothing, and read or write nothing outside the repository.

use super::Setting;
use crate::environment::listed;

/// By section and last name, whatever lies between them.
const ANY_VALUE: &str = "
    user.name user.email author.* committer.* color.* advice.* i18n.* init.defaultbranch
    core.filemode core.autocrlf core.eol core.safecrlf core.abbrev core.quotepath core.whitespace core.logallrefupdates
    extensions.objectformat extensions.refstorage extensions.worktreeconfig
    branch.merge branch.rebase branch.description branch.autosetup* branch.vscode-merge-base
    remote.fetch remote.tagopt remote.partialclonefilter lfs.access pull.rebase pull.ff push.default
    merge.conflictstyle merge.ff diff.algorithm diff.renames status.showuntrackedfiles";

/// A truth value or a number is harmless, except where it would be taken for a file's name.
const NAMES_A_FILE: [&str; 5] = ["path", "dir", "file", "worktree", "template"];

/// What everyday commands set by themselves. Only these reach a repository that the owner already has.
const BOOKKEEPING: &str = "
    branch.remote branch.merge branch.rebase branch.description submodule.url submodule.active
    core.sparsecheckout core.sparsecheckoutcone index.sparse extensions.worktreeconfig lfs.repositoryformatversion
    lfs.access core.repositoryformatversion";

fn kind_of(setting: &Setting) -> String {
    let (section, _, name) = setting.parts();
    format!("{section}.{name}")
}

pub(crate) fn is_harmless(setting: &Setting) -> bool {
    let (kind, value) = (kind_of(setting), setting.text());
    let is_plain = listed("true false yes no on off", &value) || value.parse::<i64>().is_ok();
    match &*kind {
        "remote.url" | "remote.pushurl" | "submodule.url" => is_address(&value),
        // This could be an address too, to which the owner's next push would go.
        "branch.remote" => {
            value == "." || value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        }
        "submodule.active" => true,
        _ => listed(ANY_VALUE, &kind) || is_plain && !NAMES_A_FILE.iter().any(|word| kind.contains(word)),
    }
}

pub(crate) fn is_bookkeeping(setting: &Setting) -> bool {
    listed(BOOKKEEPING, &kind_of(setting)) && is_harmless(setting)
}

/// Not an option, and not for a helper program of its own choosing.
fn is_address(value: &str) -> bool {
    let scheme = value.split_once("://").map(|(scheme, _)| scheme);
    !value.starts_with('-')
        && !value.contains("::")
        && scheme.is_none_or(|it| listed("https http ssh git file", it))
}
