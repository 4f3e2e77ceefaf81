//! Phinery reads what LLVM writes, LLVM reads what phinery writes, and damaged files are refused.

use std::io::Write;
use std::process::{Command, Stdio};

use phinery_bitcode::{encode, load};
use phinery_ir::{Field, Module};

const SAMPLES: [&str; 2] = [include_str!("../../text/tests/everything.ll"), include_str!("rare_fields.ll")];
const OLD_FORMS: &str = include_str!("old_forms.c");

/// What a program makes of its standard input. It must have nothing to complain of.
fn filter(command: &str, input: &[u8]) -> Vec<u8> {
    let mut words = command.split(' ');
    let mut child = Command::new(words.next().unwrap());
    child.args(words).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = child.spawn().unwrap_or_else(|error| panic!("cannot run `{command}`: {error}"));
    child.stdin.take().unwrap().write_all(input).unwrap();
    let done = child.wait_with_output().unwrap();
    assert!(done.status.success() && done.stderr.is_empty(), "`{command}`: {}", String::from_utf8_lossy(&done.stderr));
    done.stdout
}

/// The lines that LLVM prints for a module, without what depends on the order of use lists.
fn as_llvm_sees(module: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(&filter("opt-22 -S", module)).into_owned();
    text.lines().map(|line| line.split("; preds").next().unwrap().to_owned()).collect()
}

#[track_caller]
fn assert_same(ours: &[String], llvm: &[String]) {
    ours.iter().zip(llvm).for_each(|(ours, llvm)| assert_eq!(ours, llvm));
    assert_eq!(ours.len(), llvm.len());
}

fn read(bitcode: &[u8]) -> Module {
    let loaded = load(bitcode).unwrap();
    assert_eq!(loaded.warning, None);
    loaded.module
}

fn refusal(bitcode: &[u8]) -> String {
    load(bitcode).err().expect("the file is refused").to_string()
}

fn compiled_by(clang: &str, target: &str) -> Vec<u8> {
    let flags = "-O2 -g -Xclang -disable-llvm-passes -emit-llvm -c -x c - -o -";
    filter(&format!("{clang} --target={target} {flags}"), OLD_FORMS.as_bytes())
}

#[test]
fn every_construct_is_read_as_llvm_wrote_it() {
    for sample in SAMPLES {
        let bitcode = filter("llvm-as-22", sample.as_bytes());
        assert_same(&as_llvm_sees(&phinery_text::print(&read(&bitcode))), &as_llvm_sees(&bitcode));
    }
}

#[test]
fn every_construct_is_written_so_that_llvm_and_phinery_read_it() {
    for sample in SAMPLES {
        let bitcode = encode(&phinery_text::load(sample.as_bytes()).unwrap().module);
        assert_same(&as_llvm_sees(&bitcode), &as_llvm_sees(sample.as_bytes()));
        assert!(encode(&read(&bitcode)) == bitcode);
        assert!(bitcode.len() <= filter("llvm-as-22", sample.as_bytes()).len());
    }
}

#[test]
fn older_versions_are_upgraded_as_llvm_upgrades_them() {
    // LLVM computes a constant expression that it has lost just before each use, and under a name.
    let relevant = |lines: Vec<String>| -> Vec<String> {
        let from = lines.iter().position(|line| line.starts_with("define") && line.contains("@sum")).unwrap();
        lines[from..]
            .iter()
            .filter(|line| !line.contains("lifetime.start.i64") && !line.contains("lifetime.end.i64"))
            .filter(|line| !line.is_empty())
            .cloned()
            .collect()
    };
    for clang in ["clang-15", "clang-16", "clang-19", "clang-22"] {
        let bitcode = compiled_by(clang, "x86_64-linux-gnu");
        let [mut ours, mut llvm] = [encode(&read(&bitcode)), bitcode].map(|module| relevant(as_llvm_sees(&module)));
        // An upgraded intrinsic's declaration moves.
        [&mut ours, &mut llvm]
            .into_iter()
            .for_each(|lines| lines.sort_by_key(|line| line.starts_with("declare").then(|| line.clone())));
        assert_same(&ours, &llvm);
    }
}

#[test]
fn a_constant_expression_that_llvm_has_lost_becomes_an_instruction() {
    let text = String::from_utf8(phinery_text::print(&read(&compiled_by("clang-15", "x86_64-linux-gnu")))).unwrap();
    assert!(text.contains("%1 = icmp ne ptr @optional, null\n  %2 = zext i1 %1 to i32\n  ret i32 %2"), "{text}");
    assert!(text.contains("%1 = mul nsw i64 ptrtoint (ptr getelementptr inbounds"), "{text}");
}

#[test]
fn an_older_data_layout_is_upgraded_as_llvm_upgrades_it() {
    let layout = |text: &[u8]| {
        String::from_utf8_lossy(text).lines().find(|line| line.contains("datalayout")).unwrap().to_owned()
    };
    let targets = "x86_64-linux i686-linux i686-windows-msvc aarch64-linux arm64-apple-macos riscv64 powerpc64le-linux \
                   mips64-linux sparcv9 wasm32 armv7-linux-gnueabihf s390x-linux";
    for target in targets.split(' ') {
        let bitcode = filter(&format!("clang-15 --target={target} -emit-llvm -c -x c - -o -"), b"int x;");
        assert_eq!(layout(&phinery_text::print(&read(&bitcode))), layout(&filter("llvm-dis-22", &bitcode)));
    }
}

#[test]
fn an_alignment_among_a_variables_attributes_is_dropped() {
    let module = phinery_text::load(b"@g = global i32 0 align 4").unwrap().module;
    assert_eq!(phinery_text::print(&read(&encode(&module))), phinery_text::print(&module));
}

#[test]
fn a_language_that_goes_by_its_number_has_no_version() {
    let text = r#"!llvm.dbg.cu = !{!0}
        !llvm.module.flags = !{!1}
        !0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !DIFile(filename: "a.c", directory: ""))
        !1 = !{i32 2, !"Debug Info Version", i32 3}"#;
    let mut module = phinery_text::load(text.as_bytes()).unwrap().module;
    let expected = phinery_text::print(&module);
    let store = &module.cx.metadata;
    let units = &mut module.named_metadata[0].operands;
    let mut unit = store.as_node(units[0]).unwrap().clone();
    unit.set(Field::SourceLanguageVersion, Some(store.int(201_112)));
    units[0] = store.add(unit);
    assert_eq!(phinery_text::print(&read(&encode(&module))), expected);
}

#[test]
fn a_nul_does_not_make_one_attribute_of_another() {
    let module = phinery_text::load(br#"declare void @f() "frame-pointer\00x""#).unwrap().module;
    let text = String::from_utf8(phinery_text::print(&read(&encode(&module)))).unwrap();
    assert!(text.contains(r#""frame-pointer\\00x""#), "{text}");
}

#[test]
fn a_wrapper_is_taken_off() {
    let wrapped = compiled_by("clang-22", "arm64-apple-macos13");
    assert!(wrapped.starts_with(b"\xde\xc0\x17\x0b"));
    assert_same(&as_llvm_sees(&encode(&read(&wrapped))), &as_llvm_sees(&wrapped));
}

#[test]
fn what_phinery_cannot_read_is_named() {
    let typed = filter("clang-15 -Xclang -no-opaque-pointers -emit-llvm -c -x c - -o -", b"int *p;");
    assert!(refusal(&typed).contains("typed pointers are from LLVM 14"));

    // The identification block of `LLVM23.1`, with plain records.
    let mut newer = b"BC\xc0\xde\x35\x08\x00\x00\x04\x00\x00\x00".to_vec();
    let fields = [1, 8].into_iter().chain(b"LLVM23.1".iter().flat_map(|&byte| [byte & 31 | 32, byte >> 5]));
    let record = fields.zip((2..).step_by(6)).fold(3_u128, |bits, (field, shift)| bits | u128::from(field) << shift);
    newer.extend(record.to_le_bytes());
    assert_eq!(refusal(&newer), "this bitcode is from LLVM23.1, and phinery reads that of LLVM 15 to 22");
}

#[test]
fn a_file_that_is_cut_anywhere_is_refused() {
    let bitcode = filter("llvm-as-22", SAMPLES[0].as_bytes());
    (0..bitcode.len()).for_each(|length| _ = refusal(&bitcode[..length]));
    assert!(refusal(&bitcode[..bitcode.len() / 2]).ends_with("the file is cut short"));
}

#[test]
fn a_damaged_file_is_refused_or_is_a_module_that_can_be_written() {
    let rounds = std::env::var("DAMAGE_ROUNDS").map_or(4000, |rounds| rounds.parse().unwrap());
    let theirs = SAMPLES.map(|sample| filter("llvm-as-22", sample.as_bytes()));
    let ours = theirs.each_ref().map(|bitcode| encode(&read(bitcode)));
    let originals = [&theirs[..], &ours, &[compiled_by("clang-15", "x86_64-linux-gnu")]].concat();
    let survivors = (0..rounds).filter(|&seed| {
        let mut dice = fastrand::Rng::with_seed(seed);
        let mut bytes = originals[dice.usize(..originals.len())].clone();
        for _ in 0..dice.usize(1..4) {
            let at = dice.usize(4..bytes.len());
            bytes[at] ^= 1 << dice.u8(..8);
        }
        let Ok(loaded) = load(&bytes) else { return false };
        load(&encode(&loaded.module)).unwrap_or_else(|error| panic!("seed {seed}, as bitcode: {error}"));
        phinery_text::load(&phinery_text::print(&loaded.module))
            .unwrap_or_else(|error| panic!("seed {seed}, as text: {error}"));
        true
    });
    assert!((1..rounds as usize).contains(&survivors.count()));
}

#[test]
fn output_is_the_same_at_any_number_of_threads() {
    let function = |n| {
        let (kind, width) = (n % 7, n % 50 + 1);
        format!(
            "define void @f{n}(ptr %p) {{ %v = load i{width}, ptr %p, !k{kind} !{{i32 {n}}}, !k9 !{{}}
               call void @f0(ptr dereferenceable({width}) getelementptr (i8, ptr @f1, i64 {n})) ret void }}\n"
        )
    };
    let bitcode = filter("llvm-as-22", (0..2000).map(function).collect::<String>().as_bytes());
    let pool = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    assert!(pool(1).install(|| encode(&read(&bitcode))) == pool(4).install(|| encode(&read(&bitcode))));
}
