//! Brings an older data layout up to date, as LLVM 22 does when it reads bitcode, though not text.
//!
//! The code generator will lay types out by the new layout, so the optimizer must too. What matters most is `i128`, whose
//! alignment has grown on several targets.

const ALIGNED_I128: &str = "i128:128";
/// The address spaces of `__ptr32` and `__ptr64`.
const MIXED_POINTERS: &str = "p270:32:32-p271:32:32-p272:64:64";

/// A layout's specifications.
struct Layout<'a>(Vec<&'a str>);

impl<'a> Layout<'a> {
    fn position(&self, start: &str) -> Option<usize> {
        self.0.iter().position(|part| part.starts_with(start))
    }

    fn has(&self, start: &str) -> bool {
        self.position(start).is_some()
    }

    fn replace(&mut self, old: &str, new: &'a str) {
        self.0.iter_mut().filter(|part| **part == old).for_each(|part| *part = new);
    }

    fn add_mixed_pointers(&mut self) {
        if self.position("m:") == Some(1) && !self.has("p270:") {
            self.0.insert(if self.position("p:32:32") == Some(2) { 3 } else { 2 }, MIXED_POINTERS);
        }
    }

    fn align_i128(&mut self, after: Option<usize>) {
        if let Some(position) = after.filter(|_| !self.0.contains(&ALIGNED_I128)) {
            self.0.insert(position + 1, ALIGNED_I128);
        }
    }
}

pub(super) fn upgraded(triple: &str, text: &str) -> String {
    let mut layout = Layout(text.split('-').collect());
    match triple.split('-').next().unwrap_or_default() {
        _ if text.is_empty() => {}
        "x86_64" | "x86_64h" | "amd64" | "i386" | "i486" | "i586" | "i686" => {
            layout.add_mixed_pointers();
            // It goes after the mangling, the pointers and the integers, if those all come first.
            let is_early = |part: &&str| part.starts_with(['m', 'p', 'i']);
            let last_early = layout.0[1..].iter().copied().take_while(is_early).count();
            let is_usual = layout.0[0] == "e" && !layout.0[last_early + 1..].iter().any(is_early);
            layout.align_i128((is_usual && !triple.contains("iamcu")).then_some(last_early));
            if triple.starts_with('i') && triple.contains("msvc") {
                layout.replace("f80:32", "f80:128");
            }
        }
        "aarch64" | "aarch64_be" | "aarch64_32" | "arm64" | "arm64e" | "arm64ec" | "arm64_32" => {
            if !layout.has("Fn32") {
                layout.0.push("Fn32");
            }
            layout.add_mixed_pointers();
        }
        "riscv64" | "loongarch64" => layout.replace("n64", "n32:64"),
        "mips64" | "mips64el" if layout.has("m:m") => {}
        "mips64" | "mips64el" | "powerpc64" | "powerpc64le" | "sparc" | "sparcv9" | "sparc64" | "wasm32" | "wasm64" => {
            layout.align_i128(layout.position("i64:64"));
        }
        _ => {}
    }
    layout.0.join("-")
}
