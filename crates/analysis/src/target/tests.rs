use super::{Architecture, Features};

#[test]
fn llvm_spellings_name_their_architectures() {
    for (triple, expected) in [
        ("x86_64-pc-windows-msvc19.33.0", Architecture::X86_64),
        ("amd64-unknown-freebsd", Architecture::X86_64),
        ("i386-pc-linux-gnu", Architecture::X86_32),
        ("thumbv7m-unknown-none-eabi", Architecture::Arm),
        ("thumbv8.1m.main-unknown-none-eabi", Architecture::Arm),
        ("arm64-apple-macosx14.0.0", Architecture::AArch64),
        ("arm64ec-pc-windows-msvc", Architecture::AArch64),
        ("bpf", Architecture::Device),
        ("riscv64-unknown-linux-gnu", Architecture::Other),
        ("", Architecture::Other),
    ] {
        assert_eq!(Architecture::of_triple(triple.as_bytes()), expected, "{triple}");
    }
}

fn x86(list: &str) -> Features {
    Features::parse(Architecture::X86_64, b"x86-64", list.as_bytes())
}

#[test]
fn a_later_entry_wins_and_takes_its_dependants_along() {
    assert!(x86("+avx2").has("sse4.1"));
    assert_eq!(x86("+avx2").vector_width(), Some(256));
    assert_eq!(x86("+avx2,-sse4.2").vector_width(), Some(128));
    assert_eq!(x86("-sse").vector_width(), None);
}

#[test]
fn features_include_fewer_and_the_basic_ones() {
    assert!(x86("+avx2").include(&x86("+avx")));
    assert!(x86("").include(&x86("+sse2")));
    assert!(!x86("+avx").include(&x86("+avx2")));
    assert!(!x86("-bmi").include(&x86("")));
}
