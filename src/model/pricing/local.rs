//! Tells a model on the user's own machine, for which nobody sends a bill.

/// Programs that serve models locally, by the letters of their names.
const SERVERS: &[&str] = &["ollama", "ollamachat", "lmstudio", "llamacpp", "llamafile"];

fn is_server(name: &str) -> bool {
    let letters =
        || name.bytes().filter(u8::is_ascii_alphanumeric).map(|it| it.to_ascii_lowercase());
    SERVERS.iter().any(|server| letters().eq(server.bytes()))
}

/// By its provider, or by a gateway's prefix as in `ollama/llama3`.
pub fn is_local(provider: Option<&str>, model: &str) -> bool {
    let prefix = model.split_once('/').map(|(prefix, _)| prefix);
    // Ollama passes a model with such a tag on to its own cloud.
    let is_relayed =
        || model.rsplit([':', '-']).next().is_some_and(|tag| tag.eq_ignore_ascii_case("cloud"));
    provider.into_iter().chain(prefix).any(is_server) && !is_relayed()
}
