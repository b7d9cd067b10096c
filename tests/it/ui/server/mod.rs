//! `sb serve`: its routes, streams, OTLP receiver and guards.

mod clients;
mod contract;
mod otlp;
mod routes;
mod safety;
mod streams;

use serde_json::{Value, json};

fn event(session: &str, kind: &str, payload: Value) -> Value {
    json!({"session_id": session, "type": kind, "payload": payload})
}

fn usage(session: &str, tokens: u64) -> Value {
    event(session, "usage", json!({"model": "m", "input_tokens": tokens, "output_tokens": 0}))
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut packer, bytes.as_ref()).unwrap();
    packer.finish().unwrap()
}
