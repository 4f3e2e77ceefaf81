//! The data layout that is in force: the one that a module states, or else its target's.

use phinery_ir::{DataLayout, Module};

/// Gives a module that has its triple the data layout `text`.
pub fn set_data_layout(module: &mut Module, text: &[u8]) -> Result<(), String> {
    module.data_layout = String::from_utf8_lossy(text).into_owned();
    let in_force = if text.is_empty() { implied_data_layout(&module.triple) } else { &module.data_layout };
    module.cx.layout = DataLayout::parse(in_force).map_err(|error| error.to_string())?;
    Ok(())
}

/// The layout that LLVM's tools assume for a module that has a target and no data layout.
fn implied_data_layout(triple: &[u8]) -> &'static str {
    let mut parts = triple.split(|&byte| byte == b'-');
    match parts.next().unwrap_or_default() {
        b"x86_64" | b"amd64" if triple.ends_with(b"x32") => {
            "e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
        }
        b"x86_64" | b"amd64" => "e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128",
        [b'i', b'3'..=b'6', b'8', b'6'] => {
            match parts.find(|part| part.starts_with(b"win") || part.starts_with(b"darwin")) {
                Some([b'w', ..]) => "e-p:32:32-i64:64-i128:128-f80:128-n8:16:32-a:0:32-S32",
                Some(_) => "e-p:32:32-i128:128-f64:32:64-f80:128-n8:16:32-S128",
                None => "e-p:32:32-i128:128-f64:32:64-f80:32-n8:16:32-S128",
            }
        }
        b"aarch64" | b"arm64" | b"riscv64" | b"loongarch64" | b"powerpc64le" | b"wasm64" => "e-i64:64-i128:128-n32:64",
        b"powerpc64" | b"aarch64_be" => "E-i64:64-i128:128-n32:64",
        b"s390x" => "E-i1:8:16-i8:8:16-i64:64-f128:64-v128:64-a:8:16-n32:64",
        b"wasm32" => "e-p:32:32-i64:64-i128:128-n32:64-S128",
        b"riscv32" => "e-p:32:32-i64:64-n32-S128",
        name if name.starts_with(b"armv") || name.starts_with(b"thumbv") => {
            "e-p:32:32-i64:64-v128:64:128-a:0:32-n32-S64"
        }
        _ => "",
    }
}
