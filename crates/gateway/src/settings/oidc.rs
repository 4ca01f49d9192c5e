//! What an operator can set about signing in through a provider.

use url::Url;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Sign-in through an OpenID Connect provider")]
#[group(id = "oidc")]
pub struct Oidc {
    /// The provider's issuer
    #[arg(long, env = "LONGARM_OIDC_ISSUER", value_name = "URL", requires = "oidc_client_id")]
    pub oidc_issuer: Option<Url>,
    /// Our client id there; register PUBLIC_URL/sign-in/oidc/callback as its redirect URI
    #[arg(long, env = "LONGARM_OIDC_CLIENT_ID", value_name = "ID", requires = "oidc_issuer")]
    pub oidc_client_id: Option<String>,
    /// Our client secret there, if it gave one
    #[arg(long, env = "LONGARM_OIDC_CLIENT_SECRET", value_name = "SECRET", hide_env_values = true)]
    pub oidc_client_secret: Option<String>,
}

impl Oidc {
    /// What people know the provider as, if there is one.
    pub fn host(&self) -> Option<&str> {
        self.oidc_issuer.as_ref()?.host_str()
    }
}
