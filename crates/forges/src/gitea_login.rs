//! Where a Gitea or Forgejo is, and the owner's login for it.

use std::{env, path::PathBuf, sync::Arc};

use futures_util::future::BoxFuture;
use longarm_machine::environment::in_home;
use url::Url;

use crate::{
    address::{Address, site_of},
    transport::Login,
};

/// Gives the user and the password that `git credential fill` has for a URL.
pub type Logins = Arc<dyn Fn(Url) -> BoxFuture<'static, Option<(String, String)>> + Send + Sync>;

/// A site that the owner set up, in the environment or with `tea`.
pub struct Saved {
    pub site: Url,
    ssh_host: Option<Url>,
    token: Option<String>,
}

impl Saved {
    pub async fn all() -> Vec<Self> {
        let mut all = Vec::from_iter(["GITEA", "FORGEJO"].into_iter().filter_map(Self::in_environment));
        for file in tea_settings() {
            all.extend(tea_logins(&tokio::fs::read_to_string(file).await.unwrap_or_default()));
        }
        all
    }

    fn in_environment(product: &str) -> Option<Self> {
        let site = site_of(&env::var(format!("{product}_HOST")).ok()?)?;
        let token = env::var(format!("{product}_TOKEN")).ok().filter(|token| !token.is_empty());
        Some(Self { site, ssh_host: None, token })
    }

    pub fn serves(&self, address: &Address) -> bool {
        if address.site_is_guessed {
            return self.ssh_host.iter().chain([&self.site]).any(|site| address.is_on(site));
        }
        self.site.origin() == address.site.origin()
    }
}

/// The login that git would use, else a saved token. Git has none of its own over SSH, so there the token comes first.
pub async fn login(address: &Address, site: &Url, logins: &Logins) -> Option<Login> {
    if let (Some(user), Some(password)) = (address.user.clone(), address.password.clone()) {
        return Some(Login::Password { user, password });
    }
    // The scheme counts too, so that a token for HTTPS never travels unencrypted.
    let mut saved = Saved::all().await.into_iter().filter(|saved| saved.site.origin() == site.origin());
    let token = saved.find_map(|saved| saved.token).map(Login::Token);
    if address.site_is_guessed && token.is_some() {
        return token;
    }
    let mut url = site.clone();
    url.set_path(&address.git_path);
    url.set_username(address.user.as_deref().unwrap_or_default()).ok()?;
    let gits = logins(url).await.map(|(user, password)| Login::Password { user, password });
    // Gitea also takes a token in the place of the user.
    gits.or(token).or_else(|| address.user.clone().map(Login::Token))
}

fn tea_settings() -> impl Iterator<Item = PathBuf> {
    let places = [
        ".config/tea/config.yml",
        "Library/Application Support/tea/config.yml",
        "AppData/Local/tea/config.yml",
        ".tea/tea.yml",
    ];
    places.into_iter().filter_map(in_home)
}

/// Reads YAML as `tea` writes it: a list of logins, with one field on each line.
fn tea_logins(settings: &str) -> Vec<Saved> {
    let login = |entry: &str| {
        let field = |name: &str| {
            let value = entry.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix(':'))?;
            Some(value.trim().trim_matches(['"', '\'']).to_owned()).filter(|value| !value.is_empty())
        };
        let ssh_host = field("ssh_host").and_then(|host| site_of(&host));
        Some(Saved { site: site_of(&field("url")?)?, ssh_host, token: field("token") })
    };
    let unindented = settings.lines().map(str::trim_start).collect::<Vec<_>>().join("\n");
    unindented.split("\n- ").skip(1).filter_map(login).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_of_tea_serves_only_its_own_site() {
        let saved = tea_logins(
            "logins:\n    - name: one\n      url: https://one.test\n      token: first\n      ssh_host: ssh.one.test:22\n    \
             - url: \"http://two.test:3000/git\"\n      token: second\n      ssh_host: \"\"\npreferences:\n    editor: false\n",
        );
        let token_for = |address| {
            let address = Address::parse(address).unwrap();
            saved.iter().find(|saved| saved.serves(&address)).and_then(|saved| saved.token.as_deref())
        };
        assert_eq!(token_for("git@ssh.one.test:a/b"), Some("first"));
        assert_eq!(token_for("https://one.test/a/b"), Some("first"));
        assert_eq!(token_for("git@two.test:a/b"), Some("second"));
        assert_eq!(token_for("http://one.test/a/b"), None);
        assert_eq!(token_for("git@three.test:a/b"), None);
    }
}
