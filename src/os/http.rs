//! The one way out to the network, taken only to an address that the user has configured.

use std::time::Duration;

/// It follows no redirect, and any status is an answer.
pub fn client(timeout: Duration) -> ureq::Agent {
    ureq::Agent::config_builder()
        .timeout_global(Some(timeout))
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent(concat!("sb/", env!("CARGO_PKG_VERSION")))
        .build()
        .into()
}
