#![no_main]

use phinery_codegen::{Options, compile};
use phinery_fuzz::use_one_thread;

const TARGET: &str = r#"target triple = "x86_64-unknown-linux-gnu""#;

/// As module-level assembly and as the template of a statement, any text is refused or gives an object.
fn check(assembly: &[u8]) {
    let text: String = assembly.iter().map(|byte| format!("\\{byte:02X}")).collect();
    let statement = |dialect: &str| {
        format!(
            r#"define i64 @f(i32 %n, ptr %p, <4 x float> %v) {{
                 %r = call i64 asm {dialect} "{text}", "=r,r,*m,i,x"(i32 %n, ptr elementtype(i8) %p, i32 7, <4 x float> %v)
                 ret i64 %r
               }}"#
        )
    };
    for source in [format!(r#"module asm "{text}""#), statement(""), statement("inteldialect")] {
        let Ok(loaded) = phinery_text::load(format!("{TARGET}\n{source}").as_bytes()) else { continue };
        if let Ok(output) = compile(&loaded.module, &Options { verifies: true, ..Options::default() }) {
            output.object.to_bytes();
        }
    }
}

libfuzzer_sys::fuzz_target!(init: use_one_thread(), |bytes: &[u8]| check(bytes));
