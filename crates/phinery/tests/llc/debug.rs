//! Debug info, as gdb and LLVM's verifier read it.

use crate::shell::Project;

const SOURCE: &str = r#"
#include <stdio.h>
namespace shapes {
enum class Kind : signed char { Flat = -1, Round = 2 };
struct Base { virtual int sides() const { return 0; } int id = 7; };
struct Box : virtual Base { unsigned width : 5, height : 9; Kind kind; double corners[2]; static int count; };
int Box::count = 3;
}
thread_local long own = 11;
__attribute__((noinline)) void stop() { asm volatile(""); }
static inline long scaled(long by, int times) {
    long product = by * times;
    stop();
    return product + by + times;
}
template <class T> __attribute__((noinline)) T walk(shapes::Box &box, T start) {
    static int calls;
    T sum = start + calls++;
    for (int step = 1; step < box.width; step++) {
        struct { int low, high; } pair = {step, step * box.height};
        sum += scaled(sum, pair.high);
        sum += pair.low * pair.high;
    }
    return sum;
}
int main(int count, char **) {
    shapes::Box box;
    box.width = 3 + count, box.height = 300, box.kind = shapes::Kind::Flat, box.corners[1] = 2.5;
    printf("%ld %ld\n", walk<long>(box, count), own++);
}
"#;

fn project(flags: &str) -> Project {
    let project = Project::new();
    project.add("in.cpp", SOURCE).quietly(&format!(
        "clang-22 {flags} -Xclang -disable-llvm-passes -emit-llvm -c in.cpp && phinery opt -O2 in.bc -o fast.bc \
         && phinery llc -filetype=obj fast.bc && clang++-22 fast.o && llvm-dwarfdump-22 --verify --quiet fast.o a.out"
    ));
    project
}

/// What gdb prints for these commands at the second call of `stop`.
fn session(project: &Project, commands: &[&str]) -> String {
    let commands: String = commands.iter().map(|command| format!(" -ex '{command}'")).collect();
    project.shell(&format!("gdb -batch -nx -ex 'break stop' -ex run -ex continue{commands} ./a.out")).output
}

#[test]
fn gdb_shows_frames_types_and_values() {
    for flags in ["-O2 -gdwarf-5", "-O2 -gdwarf-4", "-O0 -g"] {
        let commands = [
            "backtrace",
            "up",
            "info args",
            "print product",
            "up",
            "info locals",
            "print box",
            "print box.id",
            "print own",
        ];
        let shown = session(&project(flags), &commands);
        let frames =
            ["scaled (by=902, times=600) at in.cpp:13", "walk<long> (box=..., start=", "at in.cpp:21", "at in.cpp:29"];
        let values = ["step = 2", "pair = {low = 2, high = 600}", "sum = 902", "calls = 1", "= 7\n", "= 11\n"];
        let members = ["width = 4, height = 300, kind = shapes::Kind::Flat", ", 2.5}", "static count = 3"];
        for expected in frames.into_iter().chain(values).chain(members) {
            assert!(shown.contains(expected), "{flags}: no `{expected}` in:\n{shown}");
        }
        assert!(shown.contains("$1 = 541200") || shown.contains("$1 = <optimized out>"), "{shown}");
    }
}

#[test]
fn an_overwritten_parameter_is_found_from_the_caller() {
    let source = "[[gnu::noinline]] void stop() { asm volatile(\"\"); }
        [[gnu::noinline]] int gone(int lost) { stop(); return 1; }
        int main(int count, char **) { return gone(count + 40) + gone(count + 50) + count; }";
    let project = Project::new();
    project.add("in.cpp", source).quietly("phinery c++ -O2 -g in.cpp && llvm-dwarfdump-22 --verify --quiet a.out");
    assert!(session(&project, &["up", "print lost"]).contains("$1 = 51"));
}

#[test]
fn line_tables_alone_give_inlined_frames() {
    let project = project("-O2 -gline-tables-only");
    assert!(session(&project, &["backtrace"]).contains("scaled () at in.cpp:13"));
    assert!(!project.quietly("llvm-dwarfdump-22 fast.o").contains("DW_TAG_variable"));
}

#[test]
fn it_changes_no_instruction() {
    let code = |object| format!("llvm-objcopy-22 -O binary -j .text {object}.o {object}.text");
    let bare = "phinery opt -strip-debug fast.bc | phinery llc -filetype=obj -o bare.o";
    project("-O2 -g").quietly(&format!(
        "{bare} && {} && {} && test -s bare.text && cmp bare.text fast.text",
        code("bare"),
        code("fast")
    ));
}

#[test]
fn rust_enums_are_shown_by_their_variants() {
    let source = "#[inline(never)] fn stop() { std::hint::black_box(()); }
        enum Shape { Dot, Line { length: u16 } }
        fn main() { for shape in [Shape::Dot, Shape::Line { length: 9 }] { let text = Some(\"hi\"); stop(); } }";
    let project = Project::new();
    project.add("in.rs", source).quietly(
        "rustc -g -Awarnings -Cprefer-dynamic --crate-name own --emit=llvm-bc in.rs && phinery llc -filetype=obj own.bc \
         && llvm-dwarfdump-22 --verify --quiet own.o && libraries=$(rustc --print target-libdir) \
         && cc own.o $libraries/libstd-*.so -Wl,-rpath,$libraries",
    );
    let shown = project
        .shell("gdb -batch -nx -ex 'break own::stop' -ex run -ex continue -ex up -ex 'info locals' ./a.out")
        .output;
    assert!(shown.contains("shape = own::Shape::Line{length: 9}") && shown.contains("Some(\"hi\")"), "{shown}");
}
