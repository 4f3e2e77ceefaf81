//! The instruction-set extensions that one function may use.

use std::collections::BTreeSet;

use super::Architecture;
use super::vectors::{Level, VectorUnit};

/// Each of these x86 extensions needs all that come before it.
const X86_VECTOR_LEVELS: [&str; 9] = ["sse", "sse2", "sse3", "ssse3", "sse4.1", "sse4.2", "avx", "avx2", "avx512f"];

/// The levels that the costs tell apart, from the highest down, each with its extension.
const X86_GENERATIONS: [(Level, &str); 6] = [
    (Level::Avx2, "avx2"),
    (Level::Avx, "avx"),
    (Level::Sse42, "sse4.2"),
    (Level::Sse41, "sse4.1"),
    (Level::Ssse3, "ssse3"),
    (Level::Sse2, "sse2"),
];

#[derive(Debug)]
pub struct Features {
    architecture: Architecture,
    processor: Box<[u8]>,
    list: Box<[u8]>,
    enabled: BTreeSet<String>,
    disabled: BTreeSet<String>,
    pub(super) vector_unit: Option<VectorUnit>,
}

impl Features {
    /// Reads `"target-features"`, in which a later entry overrules an earlier one.
    pub(super) fn parse(architecture: Architecture, processor: &[u8], list: &[u8]) -> Self {
        let mut features = Self {
            architecture,
            processor: processor.into(),
            list: list.into(),
            enabled: BTreeSet::new(),
            disabled: BTreeSet::new(),
            vector_unit: None,
        };
        // The code generator assumes these whatever the processor, so a function need not list them.
        let basic: &[&str] = match architecture {
            Architecture::X86_64 => &["sse2"],
            Architecture::AArch64 => &["fp-armv8", "neon"],
            _ => &[],
        };
        basic.iter().for_each(|name| features.enable(name));
        for entry in String::from_utf8_lossy(list).split(',') {
            match entry.split_at_checked(1) {
                Some(("+", name)) => features.enable(name),
                Some(("-", name)) => features.disable(name),
                _ => {}
            }
        }
        features.vector_unit = features.find_vector_unit();
        features
    }

    /// Only costs follow from this, so it may go by what the processor's name implies.
    fn find_vector_unit(&self) -> Option<VectorUnit> {
        match self.architecture {
            _ if self.has("soft-float") => None,
            Architecture::AArch64 => {
                let has_neon = self.has("neon") && self.has("fp-armv8");
                has_neon.then_some(VectorUnit { bits: 128, has_fma: true, level: Level::Neon })
            }
            Architecture::X86_64 => {
                // Rust names only the processor.
                let processor = str::from_utf8(&self.processor).ok().and_then(phinery_x86::Features::of_processor);
                let is_implied = |extension| processor.unwrap_or_default().names().any(|name| name == extension);
                let is_there = |&(_, extension): &(Level, &'static str)| {
                    self.has(extension) || is_implied(extension) && !self.disabled.contains(extension)
                };
                let (level, _) = X86_GENERATIONS.into_iter().find(is_there)?;
                let has_fma = self.has("fma") || level == Level::Avx2 && !self.disabled.contains("fma");
                // AVX alone has no wide integers.
                Some(VectorUnit { bits: if level == Level::Avx2 { 256 } else { 128 }, has_fma, level })
            }
            _ => None,
        }
    }

    fn enable(&mut self, name: &str) {
        let level = X86_VECTOR_LEVELS.iter().position(|&level| level == name);
        for &name in X86_VECTOR_LEVELS[..level.unwrap_or(0)].iter().chain([&name]) {
            self.disabled.remove(name);
            self.enabled.insert(name.to_owned());
        }
    }

    fn disable(&mut self, name: &str) {
        let dependants = X86_VECTOR_LEVELS.iter().skip_while(|&&level| level != name);
        for &name in dependants.chain([&name]) {
            self.enabled.remove(name);
            self.disabled.insert(name.to_owned());
        }
    }

    pub(super) fn is_spelled(&self, processor: &[u8], list: &[u8]) -> bool {
        *self.processor == *processor && *self.list == *list
    }

    /// Is the extension, named as in `"avx2"`, sure to be there? What only the processor's name implies is not.
    pub fn has(&self, name: &str) -> bool {
        self.enabled.contains(name)
    }

    /// Can code that was written for `other` run wherever code with these features can?
    pub fn include(&self, other: &Self) -> bool {
        // The processor's own extensions are not listed, so one that is off here must be off there too.
        self.processor == other.processor
            && self.enabled.is_superset(&other.enabled)
            && self.disabled.is_subset(&other.disabled)
    }

    /// Is every extension on that `other` lists, whatever the processors?
    pub fn enable_all_of(&self, other: &Self) -> bool {
        self.enabled.is_superset(&other.enabled)
    }

    /// The bits in the widest vector register that is sure to be there.
    pub fn vector_width(&self) -> Option<u32> {
        let widths: &[(&str, u32)] = match self.architecture {
            Architecture::X86_32 | Architecture::X86_64 => &[("avx512f", 512), ("avx", 256), ("sse", 128)],
            Architecture::Arm | Architecture::AArch64 => &[("neon", 128)],
            Architecture::Device | Architecture::Other => &[],
        };
        widths.iter().find(|(name, _)| self.has(name)).map(|&(_, width)| width)
    }
}

#[test]
fn a_processors_name_alone_gives_its_vectors() {
    let level =
        |name: &str| Features::parse(Architecture::X86_64, name.as_bytes(), b"").vector_unit.map(|unit| unit.level);
    let levels = ["novalake", "bdver4", "btver2", "slm", "atom", "unheard-of"].map(level);
    assert_eq!(levels, [Level::Avx2, Level::Avx2, Level::Avx, Level::Sse42, Level::Ssse3, Level::Sse2].map(Some));
}
