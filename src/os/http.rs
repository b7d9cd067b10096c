//! The one way out to the network, taken only to an address that the user has given.

use std::time::Duration;

use ureq::Proxy;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// A client for `url`. It follows no redirect, and any status is an answer.
pub fn client(url: &str, timeout: Duration) -> ureq::Agent {
    let is_secure = url.get(..6).is_some_and(|scheme| scheme.eq_ignore_ascii_case("https:"));
    let mut config = ureq::Agent::config_builder()
        .timeout_global(Some(timeout))
        .max_redirects(0)
        .http_status_as_error(false)
        .proxy(proxy(if is_secure { "https_proxy" } else { "http_proxy" }))
        .user_agent(concat!("sb/", env!("CARGO_PKG_VERSION")));
    if is_secure {
        #[allow(
            deprecated,
            reason = "it lacks post-quantum key exchange, and the other provider takes a minute to build"
        )]
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
        config = config.tls_config(tls.root_certs(trusted()).build());
    }
    config.build().into()
}

fn variable(name: &str) -> Option<String> {
    [name.to_owned(), name.to_uppercase()]
        .into_iter()
        .flat_map(std::env::var)
        .find(|value| !value.is_empty())
}

fn proxy(of_scheme: &str) -> Option<Proxy> {
    let given = Proxy::new(&variable(of_scheme).or_else(|| variable("all_proxy"))?).ok()?;
    let mut proxy = Proxy::builder(given.protocol()).host(given.host()).port(given.port());
    if let Some(name) = given.username() {
        proxy = proxy.username(name).password(given.password().unwrap_or_default());
    }
    for host in variable("no_proxy")
        .unwrap_or_default()
        .split(',')
        .map(str::trim)
        .filter(|host| !host.is_empty())
    {
        let bare = host.trim_start_matches('.');
        proxy = proxy.no_proxy(bare).no_proxy(&format!(".{bare}"));
    }
    proxy.build().ok()
}

/// `SSL_CERT_FILE` and `SSL_CERT_DIR`, else the system's certificates, else Mozilla's.
fn trusted() -> RootCerts {
    let found = rustls_native_certs::load_native_certs().certs;
    let certificates: Vec<_> =
        found.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
    if certificates.is_empty() {
        RootCerts::WebPki
    } else {
        RootCerts::new_with_certs(&certificates)
    }
}
