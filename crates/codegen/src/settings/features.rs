//! The processor's features that a function may use.

use phinery_ir::Attrs;
use phinery_x86::Features;

use crate::Options;

/// What every processor here has. Code without it passes floats differently.
const BASIC_FEATURES: &[&str] = &["x87", "sse", "sse2"];

/// The starts of the names of features that only permit instructions, or tune their choice.
const PERMITTING_FEATURES: &[&str] = &[
    "64bit",
    "cmov",
    "cx8",
    "fxsr",
    "mmx",
    "3dnow",
    "nopl",
    "sahf",
    "xsave",
    "fsgsbase",
    "invpcid",
    "clflushopt",
    "clwb",
    "clzero",
    "cldemote",
    "mwaitx",
    "pku",
    "rdpid",
    "rdpru",
    "wbnoinvd",
    "sse4a",
    "fma4",
    "xop",
    "tbm",
    "lwp",
    "rtm",
    "hle",
    "sgx",
    "shstk",
    "gfni",
    "avx",
    "evex512",
    "amx-",
    "sha512",
    "sm3",
    "sm4",
    "movdir",
    "movrs",
    "ptwrite",
    "pconfig",
    "enqcmd",
    "serialize",
    "tsxldtrk",
    "uintr",
    "hreset",
    "kl",
    "widekl",
    "waitpkg",
    "cmpccxadd",
    "prefetch",
    "raoint",
    "usermsr",
    "egpr",
    "push2pop2",
    "ppx",
    "ndd",
    "ccmp",
    "nf",
    "cf",
    "zu",
    "ermsb",
    "fsrm",
    "fast-",
    "slow-",
    "prefer-",
    "macrofusion",
    "branchfusion",
    "vzeroupper",
    "idivq-to-divl",
    "idivl-to-divb",
    "sse-unaligned-mem",
    "false-deps-",
];

/// The function's own processor wins over the one in the options. Its features come before those of the options.
pub(super) fn features_of(attrs: &Attrs, options: &Options<'_>) -> Result<Features, String> {
    let own = |key: &[u8]| attrs.string(key).and_then(|text| std::str::from_utf8(text).ok());
    let mut features = match own(b"target-cpu").or(options.processor).unwrap_or("x86-64") {
        "native" => Features::of_host(),
        name => Features::of_processor(name).ok_or_else(|| format!("for the processor `{name}`"))?,
    };
    let lists = [own(b"target-features"), options.features].into_iter().flatten();
    for word in lists.flat_map(|list| list.split(',')).filter(|word| !word.is_empty()) {
        let name = word.trim_start_matches(['+', '-']);
        let is_off = word.starts_with('-');
        let is_known = || {
            Features::all().names().any(|known| known == name)
                || PERMITTING_FEATURES.iter().any(|known| name.starts_with(known))
        };
        let is_basic = BASIC_FEATURES.contains(&name);
        let is_refused = if is_off { is_basic } else { !is_basic && !is_known() };
        if is_refused {
            return Err(format!("the feature `{word}`"));
        }
        features = if is_off { features.disabling(name) } else { features.enabling(name) };
    }
    Ok(features)
}
