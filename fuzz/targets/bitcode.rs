#![no_main]

use phinery_fuzz::{check, use_one_thread};

libfuzzer_sys::fuzz_target!(init: use_one_thread(), |bytes: &[u8]| check(phinery_bitcode::load(bytes)));
