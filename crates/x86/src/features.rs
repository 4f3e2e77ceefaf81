//! The extensions of the instruction set that phinery can use, and the processors that have them.

bitflags::bitflags! {
    /// The empty set is x87 and SSE2, which every x86-64 processor has.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
    pub struct Features: u32 {
        const SSE3 = 1;
        const SSSE3 = 1 << 1;
        const SSE4_1 = 1 << 2;
        const SSE4_2 = 1 << 3;
        const AVX = 1 << 4;
        const AVX2 = 1 << 5;
        const FMA = 1 << 6;
        const F16C = 1 << 7;
        const BMI = 1 << 8;
        const BMI2 = 1 << 9;
        const LZCNT = 1 << 10;
        const POPCNT = 1 << 11;
        const MOVBE = 1 << 12;
        const CX16 = 1 << 13;
        const CRC32 = 1 << 14;
        const AES = 1 << 15;
        const VAES = 1 << 16;
        const PCLMUL = 1 << 17;
        const VPCLMULQDQ = 1 << 18;
        const SHA = 1 << 19;
        const ADX = 1 << 20;
        const RDRND = 1 << 21;
        const RDSEED = 1 << 22;
        const PRFCHW = 1 << 23;
        /// No instruction here needs it, but it changes how 512-bit vectors are passed.
        const AVX512F = 1 << 24;
    }
}

/// LLVM's name for each feature, and those that it directly implies.
const NAMED: &[(&str, Features, Features)] = &[
    ("sse3", Features::SSE3, Features::empty()),
    ("ssse3", Features::SSSE3, Features::SSE3),
    ("sse4.1", Features::SSE4_1, Features::SSSE3),
    ("sse4.2", Features::SSE4_2, Features::SSE4_1),
    ("avx", Features::AVX, Features::SSE4_2),
    ("avx2", Features::AVX2, Features::AVX),
    ("fma", Features::FMA, Features::AVX),
    ("f16c", Features::F16C, Features::AVX),
    ("bmi", Features::BMI, Features::empty()),
    ("bmi2", Features::BMI2, Features::empty()),
    ("lzcnt", Features::LZCNT, Features::empty()),
    ("popcnt", Features::POPCNT, Features::empty()),
    ("movbe", Features::MOVBE, Features::empty()),
    ("cx16", Features::CX16, Features::empty()),
    ("crc32", Features::CRC32, Features::empty()),
    ("aes", Features::AES, Features::empty()),
    ("vaes", Features::VAES, Features::AES.union(Features::AVX2)),
    ("pclmul", Features::PCLMUL, Features::empty()),
    ("vpclmulqdq", Features::VPCLMULQDQ, Features::PCLMUL.union(Features::AVX)),
    ("sha", Features::SHA, Features::empty()),
    ("adx", Features::ADX, Features::empty()),
    ("rdrnd", Features::RDRND, Features::empty()),
    ("rdseed", Features::RDSEED, Features::empty()),
    ("prfchw", Features::PRFCHW, Features::empty()),
    ("avx512f", Features::AVX512F, Features::AVX2.union(Features::FMA).union(Features::F16C)),
];

/// Each line is some processors, and then their features. `v2` and `v3` stand for the psABI's levels.
const PROCESSORS: &[(&str, &str)] = &[
    ("x86-64 generic k8 opteron athlon64 athlon-fx", ""),
    ("k8-sse3 opteron-sse3 athlon64-sse3 nocona", "sse3"),
    ("amdfam10 barcelona", "sse3 cx16 popcnt lzcnt prfchw"),
    ("core2", "ssse3 cx16"),
    ("atom bonnell", "ssse3 cx16 movbe"),
    ("btver1", "ssse3 cx16 popcnt lzcnt prfchw"),
    ("penryn", "sse4.1 cx16"),
    ("x86-64-v2 nehalem corei7", "v2"),
    ("westmere", "v2 pclmul"),
    ("silvermont slm", "v2 pclmul movbe rdrnd prfchw"),
    ("goldmont goldmont-plus tremont", "v2 pclmul movbe rdrnd prfchw aes sha rdseed"),
    ("sandybridge corei7-avx", "v2 pclmul avx"),
    ("ivybridge core-avx-i", "v2 pclmul avx f16c rdrnd"),
    ("bdver1", "v2 pclmul avx aes lzcnt prfchw"),
    ("btver2", "v2 pclmul avx aes lzcnt prfchw f16c bmi movbe"),
    ("bdver2 bdver3", "v2 pclmul avx aes lzcnt prfchw f16c bmi fma"),
    ("x86-64-v3", "v3"),
    ("haswell core-avx2", "v3 pclmul rdrnd"),
    ("bdver4", "v3 pclmul rdrnd aes prfchw"),
    ("broadwell", "v3 pclmul rdrnd adx rdseed prfchw"),
    ("skylake", "v3 pclmul rdrnd adx rdseed prfchw aes"),
    ("znver1 znver2", "v3 pclmul rdrnd adx rdseed prfchw aes sha"),
    (
        "znver3 alderlake raptorlake meteorlake gracemont arrowlake arrowlake-s lunarlake pantherlake sierraforest \
         grandridge clearwaterforest wildcatlake",
        "v3 rdrnd adx rdseed prfchw sha vaes vpclmulqdq",
    ),
    ("x86-64-v4", "v3 avx512f"),
    ("skylake-avx512 skx cascadelake cooperlake knl knm", "v3 pclmul rdrnd adx rdseed prfchw aes avx512f"),
    ("cannonlake", "v3 pclmul rdrnd adx rdseed prfchw aes sha avx512f"),
    (
        "znver4 znver5 icelake-client icelake-server rocketlake tigerlake sapphirerapids emeraldrapids graniterapids \
         graniterapids-d diamondrapids novalake",
        "v3 rdrnd adx rdseed prfchw sha vaes vpclmulqdq avx512f",
    ),
];

impl Features {
    /// The psABI's levels `x86-64-v2` and `x86-64-v3`.
    const V2: Self = Self::SSE3
        .union(Self::SSSE3)
        .union(Self::SSE4_1)
        .union(Self::SSE4_2)
        .union(Self::CX16)
        .union(Self::POPCNT)
        .union(Self::CRC32);
    const V3: Self = Self::V2
        .union(Self::AVX)
        .union(Self::AVX2)
        .union(Self::FMA)
        .union(Self::F16C)
        .union(Self::BMI)
        .union(Self::BMI2)
        .union(Self::LZCNT)
        .union(Self::MOVBE);

    /// The features of the processor that LLVM knows by this name.
    pub fn of_processor(name: &str) -> Option<Self> {
        let (_, features) = PROCESSORS.iter().find(|(names, _)| names.split_whitespace().any(|each| each == name))?;
        let add = |all: Self, word| match word {
            "v2" => all | Self::V2,
            "v3" => all | Self::V3,
            _ => all.enabling(word),
        };
        Some(features.split_whitespace().fold(Self::empty(), add))
    }

    /// The features of the processor that runs this program.
    pub fn of_host() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            macro_rules! detected {
                ($($name:tt $flag:ident)*) => {
                    Self::empty() $(| if std::is_x86_feature_detected!($name) { Self::$flag } else { Self::empty() })*
                };
            }
            detected! {
                "sse3" SSE3 "ssse3" SSSE3 "sse4.1" SSE4_1 "sse4.2" SSE4_2 "sse4.2" CRC32 "avx" AVX "avx2" AVX2 "fma" FMA
                "f16c" F16C "bmi1" BMI "bmi2" BMI2 "lzcnt" LZCNT "popcnt" POPCNT "movbe" MOVBE "cmpxchg16b" CX16 "aes" AES
                "vaes" VAES "pclmulqdq" PCLMUL "vpclmulqdq" VPCLMULQDQ "sha" SHA "adx" ADX "rdrand" RDRND "rdseed" RDSEED
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        Self::empty()
    }

    /// With the feature of this name and all that it implies. One that phinery has no use for adds only those.
    pub fn enabling(self, name: &str) -> Self {
        let known = match name {
            _ if name.starts_with("avx512") || name.starts_with("avx10") => "avx512f",
            "avxvnni" | "avxifma" | "avxneconvert" | "avxvnniint8" | "avxvnniint16" | "sha512" | "sm4" => "avx2",
            "fma4" | "xop" | "sm3" => "avx",
            "sse4a" => "sse3",
            _ => name,
        };
        Self::named(known).map_or(self, |feature| self | feature.with_implied())
    }

    /// Without the feature of this name, or any that implies it.
    pub fn disabling(self, name: &str) -> Self {
        let Some(gone) = Self::named(name) else { return self };
        self.iter().filter(|feature| !feature.with_implied().contains(gone)).collect()
    }

    fn named(name: &str) -> Option<Self> {
        NAMED.iter().find(|&&(known, ..)| known == name).map(|&(_, feature, _)| feature)
    }

    fn with_implied(self) -> Self {
        // A feature stands after those that it implies.
        NAMED
            .iter()
            .rev()
            .fold(self, |all, &(_, feature, implied)| if all.contains(feature) { all | implied } else { all })
    }

    /// LLVM's names for the features.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        NAMED.iter().filter(move |&&(_, feature, _)| self.contains(feature)).map(|&(name, ..)| name)
    }
}

#[test]
fn features_bring_and_take_their_kin() {
    let fma = Features::empty().enabling("fma");
    assert!(fma.contains(Features::AVX | Features::SSE3) && !fma.contains(Features::AVX2));
    assert_eq!(fma.disabling("sse4.1"), Features::SSE3 | Features::SSSE3);
    assert_eq!(Features::of_processor("x86-64-v3"), Some(Features::V3));
    assert!(Features::V3.contains(Features::MOVBE | Features::BMI2) && !Features::V3.contains(Features::AES));
}
