//! Remotes.
fn main() {}
