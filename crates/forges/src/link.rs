//! The page on which a person creates a pull request.

use crate::{
    address::{Address, escaped, joined},
    service::{Kind, Service},
};

/// Without `base`, the service offers its default branch. It asks nobody, so it knows a self-hosted service only by
/// its host's name, or if [`Forge::find`](crate::Forge::find) has recognised it.
pub fn creation_link(address: &str, branch: &str, base: Option<&str>) -> Option<String> {
    let address = Address::parse(address)?;
    let service = Service::guess(&address)?;
    let parameter = |name: &str| base.map(|base| format!("&{name}={}", escaped(base))).unwrap_or_default();
    let range = base.into_iter().chain([branch]).map(|name| joined(name.split('/'))).collect::<Vec<_>>();
    let page = match service.kind {
        Kind::GitHub => format!("compare/{}?expand=1", range.join("...")),
        Kind::Gitea => format!("compare/{}", range.join("...")),
        Kind::GitLab => format!(
            "-/merge_requests/new?merge_request%5Bsource_branch%5D={}{}",
            escaped(branch),
            parameter("merge_request%5Btarget_branch%5D")
        ),
        Kind::Bitbucket => format!("pull-requests/new?source={}{}", escaped(branch), parameter("dest")),
    };
    let site = service.site.as_str().trim_end_matches('/');
    Some(format!("{site}/{}/{page}", joined(service.path_of(&address))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_keep_branch_names_as_text_and_hold_no_login() {
        for (address, base, link) in [
            (
                "https://me:secret@github.com/a/b.git",
                Some("main"),
                "https://github.com/a/b/compare/main...fix/%231?expand=1",
            ),
            (
                "git@gitlab.com:a/sub/b.git",
                None,
                "https://gitlab.com/a/sub/b/-/merge_requests/new?merge_request%5Bsource_branch%5D=fix%2F%231",
            ),
            (
                "git@bitbucket.org:a/b.git",
                Some("main"),
                "https://bitbucket.org/a/b/pull-requests/new?source=fix%2F%231&dest=main",
            ),
            ("http://gitea.test:3000/git/a/b", None, "http://gitea.test:3000/git/a/b/compare/fix/%231"),
        ] {
            assert_eq!(creation_link(address, "fix/#1", base).as_deref(), Some(link));
        }
        assert_eq!(creation_link("git@unknown.test:a/b", "fix", None), None);
    }
}
