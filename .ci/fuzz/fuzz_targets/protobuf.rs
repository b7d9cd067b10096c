#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| sb_cockpit::bench::fuzz::protobuf(input));
