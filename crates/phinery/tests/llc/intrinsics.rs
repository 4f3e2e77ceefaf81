//! The intrinsics that the interpreter does not know. For `llvm.x86.*`, the processor must compute what it does with `llc`'s code.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::assert_same_lines;
use crate::shell::Project;

const FEATURES: &str = "-mcpu=x86-64-v3 -mattr=+aes,+pclmul,+vaes,+vpclmulqdq,+sha";

const DRIVER: &str = r#"
#include <stdio.h>
#include <string.h>
void try(void (*run)(void *, void *), const char *name) {
    unsigned long state = 1, hash = 0, in[32], out[8];
    for (int round = 0; round < 200; round++) {
        for (int i = 0; i < 32; i++) {
            state = state * 6364136223846793005 + 1442695040888963407;
            /* Shifts need small counts, and floats need to be numbers. */
            in[i] = round % 4 == 0 ? state >> 59 : (state ^ state >> 31) & ~0x0080000000800000;
        }
        memset(out, 0, sizeof out);
        run(in, out);
        for (int i = 0; i < 8; i++) hash = (hash ^ out[i] ^ hash >> 29) * 7046029254386353131;
    }
    printf("%016lx: %s\n", hash, name);
}
"#;

/// The result and the parameters of each intrinsic, from LLVM's own table.
fn signatures(project: &Project, names: &BTreeSet<String>) -> Vec<(String, String, Vec<String>)> {
    let table = project.quietly("llvm-tblgen-22 -I /usr/include/llvm-22 /usr/include/llvm-22/llvm/IR/Intrinsics.td");
    let type_text = |word: &str| {
        let name = word.trim().trim_start_matches("llvm_").trim_end_matches("_ty");
        let lane = |lane: &str| lane.replace("f32", "float").replace("f64", "double");
        match name.strip_prefix('v').and_then(|rest| Some(rest.split_at(rest.find(['i', 'f'])?))) {
            Some((count, rest)) => format!("<{count} x {}>", lane(rest)),
            None => lane(name),
        }
    };
    let signature = |record: &str| {
        let name = record.strip_prefix("int_")?.split(' ').next()?.replace('_', ".");
        let list = |key: &str| {
            Some(record.split_once(key)?.1.split_once(']')?.0.split(',').map(type_text).collect::<Vec<_>>())
        };
        Some((name.clone(), list(" RetTypes = [")?.remove(0), list(" ParamTypes = [")?))
            .filter(|_| names.contains(&name))
    };
    table.split("\ndef ").filter_map(signature).collect()
}

#[test]
fn they_compute_what_llvm_makes_them() {
    let project = Project::new();
    let host = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    let needs = [("sha", "sha_ni"), ("aesni", "vaes"), ("pclmulqdq.", "vpclmulqdq")];
    let runs_here = |name: &str| {
        needs
            .iter()
            .all(|(part, flag)| !name.contains(part) || host.contains(flag) || !name.contains("256") && *part != "sha")
    };
    let is_wanted = |name: &&str| name.starts_with("x86.") && !name.ends_with(".512");
    let names: BTreeSet<String> = phinery_codegen::operation_names().filter(is_wanted).map(String::from).collect();
    let signatures = signatures(&project, &names);
    let known: BTreeSet<String> = signatures.iter().map(|(name, ..)| name.clone()).collect();
    assert_eq!(names.difference(&known).collect::<Vec<_>>(), [] as [&String; 0], "LLVM has no such intrinsics");

    let (mut text, mut main) = (String::from("declare void @try(ptr, ptr)\n"), String::new());
    for (name, result, params) in &signatures {
        writeln!(text, "@name.{name} = constant [{} x i8] c\"{name}\\00\"", name.len() + 1).unwrap();
        writeln!(text, "define void @run.{name}(ptr %in, ptr %out) {{").unwrap();
        let mut operands = Vec::new();
        for (index, param) in params.iter().enumerate() {
            writeln!(text, "%at{index} = getelementptr [64 x i8], ptr %in, i32 {index}\n%v{index} = load {param}, ptr %at{index}, align 1").unwrap();
            let is_immediate = index + 1 == params.len() && params[0].starts_with('<') && !param.starts_with('<');
            operands.push(if is_immediate { format!("{param} 3") } else { format!("{param} %v{index}") });
        }
        writeln!(
            text,
            "%r = call {result} @llvm.{name}({})\nstore {result} %r, ptr %out, align 1\nret void\n}}",
            operands.join(", ")
        )
        .unwrap();
        if runs_here(name) {
            writeln!(main, "call void @try(ptr @run.{name}, ptr @name.{name})").unwrap();
        }
    }
    project.add("cases.ll", &format!("{text}define i32 @main() {{\n{main}ret i32 0\n}}\n")).add("driver.c", DRIVER);
    let [ours, llvm] = ["phinery llc -verify-each", "llc-22 -relocation-model=pic"].map(|llc| {
        project.quietly(&format!("{llc} {FEATURES} -filetype=obj cases.ll && cc cases.o driver.c && ./a.out"))
    });
    assert!(ours.lines().count() > 150);
    assert_same_lines(&ours, &llvm, "intrinsics");
}

#[test]
fn patterns_lanes_and_the_environment() {
    let module = "
        define void @fill(ptr %p, i64 %n) { call void @llvm.experimental.memset.pattern(ptr %p, i16 258, i64 %n, i1 false) ret void }
        define <4 x i32> @pack(<4 x i32> %v, <4 x i32> %rest) {
          %on = icmp sgt <4 x i32> %v, zeroinitializer
          %r = call <4 x i32> @llvm.experimental.vector.compress(<4 x i32> %v, <4 x i1> %on, <4 x i32> %rest)
          ret <4 x i32> %r
        }
        define i32 @last(<4 x i32> %v) {
          %on = icmp sgt <4 x i32> %v, zeroinitializer
          %r = call i32 @llvm.experimental.vector.extract.last.active(<4 x i32> %v, <4 x i1> %on, i32 -9)
          ret i32 %r
        }
        define i32 @modes() strictfp {
          call void @llvm.set.rounding(i32 2) strictfp
          %up = call i256 @llvm.get.fpenv.i256() strictfp
          call void @llvm.reset.fpenv() strictfp
          %first = call i32 @llvm.get.rounding() strictfp
          call void @llvm.set.fpenv.i256(i256 %up) strictfp
          %second = call i32 @llvm.get.rounding() strictfp
          %tens = mul i32 %first, 10
          %r = add i32 %tens, %second
          ret i32 %r
        }";
    let driver = r#"
        int printf(const char *, ...);
        typedef int V __attribute__((vector_size(16)));
        void fill(short *, long); V pack(V, V); int last(V), modes(void);
        int main(void) {
            short words[4] = {0};
            fill(words + 3, 0); fill(words, 3);
            V packed = pack((V){-1, 5, 0, 6}, (V){1, 2, 3, 4});
            printf("%d %d %d%d%d%d ", words[2], words[3], packed[0], packed[1], packed[2], packed[3]);
            printf("%d %d %d", last((V){7, 8, 0, -1}), last((V){0}), modes());
        }"#;
    let project = Project::new();
    project.add("in.ll", module).add("main.c", driver);
    let line = "llvm-as-22 in.ll && phinery llc -verify-each -filetype=obj in.bc && cc main.c in.o -lm && ./a.out";
    assert_eq!(project.quietly(line), "258 0 5634 8 -9 12");
}
