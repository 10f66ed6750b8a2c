#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| isacov_fuzz::words(input));
