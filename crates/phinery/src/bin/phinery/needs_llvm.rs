//! What a module may hold that only LLVM's pipeline turns into code.

use phinery_ir::Module;

/// Features, each with the starts of the words that show it.
pub type Features = [(&'static str, &'static [&'static str])];

const INTRINSICS: &Features = &[
    ("a matrix", &["llvm.matrix."]),
    ("profiling", &["llvm.instrprof."]),
    ("a type test", &["llvm.type.", "llvm.public.type.", "llvm.icall."]),
    ("an allocation token", &["llvm.alloc.token."]),
];

/// The attributes that end in `-inlined` are the code generator's.
const ATTRIBUTES: [&[u8]; 2] = [b"instrument-function-entry", b"instrument-function-exit"];

/// The first feature that one of `words` shows.
pub fn feature_in<'w>(features: &Features, words: impl Iterator<Item = &'w [u8]> + Clone) -> Option<&'static str> {
    let is_shown = |start: &&str| words.clone().any(|word| word.starts_with(start.as_bytes()));
    features.iter().find(|(_, starts)| starts.iter().any(is_shown)).map(|&(feature, _)| feature)
}

pub fn feature_of(module: &Module) -> Option<&'static str> {
    let mut functions = module.globals().iter().filter_map(|&id| module.global(id).as_function());
    let wants_hooks = functions.any(|function| {
        let attrs = module.cx.attributes.function(function.attrs);
        ATTRIBUTES.iter().any(|key| attrs.string(key).is_some())
    });
    let names = module.globals().iter().map(|&id| module.name(id));
    let intrinsics: Vec<&[u8]> = names.filter(|name| name.starts_with(b"llvm.")).collect();
    feature_in(INTRINSICS, intrinsics.into_iter()).or(wants_hooks.then_some("profiling"))
}
