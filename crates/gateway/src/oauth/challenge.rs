//! The Bearer challenges that send a host to sign in.

use axum::http::{HeaderMap, Uri};
use longarm_protocol::Scopes;

use super::{discovery::RESOURCE_PATH, resource};
use crate::{http::bearer, state::Gateway};

/// For a request to `/mcp` that has no good token.
pub fn unauthorized(gateway: &Gateway, uri: &Uri, headers: &HeaderMap) -> String {
    let origin = resource::origin_for(gateway, headers);
    let error = bearer(headers).map_or(
        "",
        |_| r#", error="invalid_token", error_description="The token is wrong, expired or revoked""#,
    );
    format!(r#"Bearer resource_metadata="{origin}{RESOURCE_PATH}{}"{error}"#, uri.path())
}

/// For a call that lacked scopes. It asks for the held ones too, so that none is lost.
pub fn insufficient_scope(gateway: &Gateway, held: Scopes, missing: Scopes) -> String {
    format!(
        r#"Bearer resource_metadata="{}{RESOURCE_PATH}/mcp", error="insufficient_scope", error_description="Connect again and grant: {missing}", scope="{}""#,
        gateway.public_url,
        held.iter().chain(missing.iter()).collect::<Scopes>()
    )
}
