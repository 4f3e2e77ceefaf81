//! The Target owner: what the machine can do, from a module's triple and its functions' feature strings.
//!
//! Both are parsed once, when the `Target` is made. Sizes and alignments come from the data layout instead.

mod features;
#[cfg(test)]
mod tests;
mod vectors;

use phinery_ir::{Attr, AttrList, AttrPlace, Context, FloatFormat, Module};
use rustc_hash::FxHashSet;

pub use self::features::Features;
pub use self::vectors::{LaneOp, LaneWork, VectorUnit};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Architecture {
    X86_32,
    X86_64,
    /// 32-bit Arm, in either instruction set.
    Arm,
    AArch64,
    /// A GPU, or BPF in a kernel: its code is not linked with a C library.
    Device,
    /// Any other, or none. It is taken to behave as the language reference says.
    Other,
}

impl Architecture {
    fn of_triple(triple: &[u8]) -> Self {
        use target_lexicon::Architecture as Known;
        let triple = String::from_utf8_lossy(triple);
        let name = triple.split('-').next().unwrap_or_default();
        match name.parse() {
            Ok(Known::X86_32(_)) => Self::X86_32,
            Ok(Known::X86_64 | Known::X86_64h) => Self::X86_64,
            Ok(Known::Arm(_)) => Self::Arm,
            Ok(Known::Aarch64(_)) => Self::AArch64,
            Ok(Known::AmdGcn | Known::Nvptx64 | Known::Bpfeb | Known::Bpfel) => Self::Device,
            Ok(_) => Self::Other,
            // LLVM has more spellings than `target-lexicon` knows.
            Err(()) => match name {
                "amd64" => Self::X86_64,
                "i486" => Self::X86_32,
                "bpf" | "nvptx" | "r600" => Self::Device,
                _ if name.starts_with("spir") => Self::Device,
                _ if name.starts_with("arm64") || name.starts_with("aarch64") => Self::AArch64,
                _ if name.starts_with("arm") || name.starts_with("thumb") => Self::Arm,
                _ => Self::Other,
            },
        }
    }
}

#[derive(Debug)]
pub struct Target {
    pub architecture: Architecture,
    is_position_independent: bool,
    /// Each pair of a processor and a feature string in the module. The first is that of a function which names none.
    features: Vec<Features>,
}

impl Target {
    pub fn of(module: &Module) -> Self {
        let cx = &module.cx;
        let architecture = Architecture::of_triple(&module.triple);
        let mut features = vec![Features::parse(architecture, b"", b"")];
        let mut seen = FxHashSet::default();
        for function in module.globals().iter().filter_map(|&id| module.global(id).as_function()) {
            if seen.insert(cx.attributes.set_at(function.attrs, AttrPlace::Function)) {
                let (processor, list) = feature_strings(cx, function.attrs);
                if !features.iter().any(|known| known.is_spelled(processor, list)) {
                    features.push(Features::parse(architecture, processor, list));
                }
            }
        }
        Self { architecture, is_position_independent: module.flag(b"PIC Level").is_some(), features }
    }

    /// The features of a function of the module that has these attributes.
    pub fn features(&self, cx: &Context, attrs: AttrList) -> &Features {
        let (processor, list) = feature_strings(cx, attrs);
        self.features.iter().find(|known| known.is_spelled(processor, list)).unwrap_or(&self.features[0])
    }

    /// The vector registers that new code may use in a function with these attributes.
    pub fn vector_unit(&self, cx: &Context, attrs: AttrList) -> Option<VectorUnit> {
        let own = cx.attributes.function(attrs);
        let is_forbidden = own.has(Attr::NoImplicitFloat) || own.string(b"use-soft-float") == Some(b"true");
        // The costs are for lanes in little-endian order, and for pointers of 64 bits.
        if is_forbidden || cx.layout.is_big_endian() || cx.layout.pointer_width(0) != 64 {
            return None;
        }
        let unit = self.features(cx, attrs).vector_unit?;
        let prefers_narrow = own.string(b"prefer-vector-width") == Some(b"128");
        Some(if prefers_narrow { VectorUnit { bits: 128, ..unit } } else { unit })
    }

    /// Is the square root of a `float` or a `double` one instruction, which rounds once?
    pub fn has_square_root(&self) -> bool {
        matches!(self.architecture, Architecture::X86_64 | Architecture::AArch64)
    }

    /// May new calls of `memcpy` and `memset` appear?
    pub fn has_c_library(&self) -> bool {
        self.architecture != Architecture::Device
    }

    /// Do the registers for this format keep any bits that are put in them?
    pub fn keeps_bits_of(&self, format: FloatFormat) -> bool {
        match format {
            // The x87 widens what it loads, which quiets a signalling NaN.
            FloatFormat::Single | FloatFormat::Double => self.architecture != Architecture::X86_32,
            FloatFormat::Quad => true,
            // The short ones are widened likewise, and the long ones have encodings that stand for no number.
            _ => false,
        }
    }

    /// May a new table in read-only data hold addresses?
    ///
    /// Under Arm's `-fropi` and `-frwpi` nothing relocates such data when the image is loaded. A module does not say
    /// whether it is built so, but it does say if it is built with `-fpic`, which excludes both.
    pub fn relocates_read_only_data(&self) -> bool {
        match self.architecture {
            Architecture::Arm => self.is_position_independent,
            Architecture::Device => false,
            _ => true,
        }
    }
}

fn feature_strings(cx: &Context, attrs: AttrList) -> (&[u8], &[u8]) {
    let attrs = cx.attributes.function(attrs);
    (attrs.string(b"target-cpu").unwrap_or_default(), attrs.string(b"target-features").unwrap_or_default())
}
