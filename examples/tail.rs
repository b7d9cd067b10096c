//! Prints every stored event and then each new one, with the flags of a session that ends a turn.
//!
//! `cargo run --example tail`

use std::time::Duration;

use sb_cockpit::{Cockpit, Error};

fn main() -> Result<(), Error> {
    let cockpit = Cockpit::open_default()?;
    let mut seq = 0;
    loop {
        let envelopes = cockpit.tail(seq, 500)?;
        if envelopes.is_empty() {
            std::thread::sleep(Duration::from_millis(100));
        }
        for envelope in envelopes {
            let event = &envelope.event;
            // `{:?}` keeps an agent's escape sequences away from the terminal.
            println!(
                "{} {:?} {:?} {:?}",
                envelope.seq,
                event.session_id(),
                event.type_name(),
                event.summary()
            );
            if event.type_name() == "turn_end" {
                for flag in cockpit.snapshot(event.session_id())?.risk_flags {
                    println!("  {} {}: {:?}", flag.severity, flag.code, flag.detail);
                }
            }
            seq = envelope.seq;
        }
    }
}
