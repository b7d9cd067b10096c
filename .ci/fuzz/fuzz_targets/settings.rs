#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| sb_cockpit::bench::fuzz::settings(input));
