//! What `-O2` must keep true across calls of the kinds that the fuzzers do not make.

use phinery_ir::Module;
use phinery_opt::{Level, Options, Pipeline};
use phinery_semantics::interpreter::{Ending, Interpreter};

fn optimize(text: &str) -> Module {
    let mut module = phinery_text::parse(text.as_bytes()).unwrap();
    let options = Options { verify_each: true, ..Options::default() };
    phinery_opt::run(&mut module, &Pipeline::for_level(Level::O2), options).unwrap();
    module
}

/// The text of one function after `-O2`.
fn optimized(text: &str, name: &str) -> String {
    let output = String::from_utf8(phinery_text::print(&optimize(text))).unwrap();
    let start = format!("@{name}(");
    let lines = output.lines().skip_while(|line| !(line.starts_with("define") && line.contains(&start)));
    let function = lines.take_while(|&line| line != "}").collect::<Vec<_>>().join("\n");
    assert!(!function.is_empty(), "@{name} is gone");
    function
}

/// After `-O2`, `main` must return `expected`.
#[track_caller]
fn check_result(text: &str, expected: &str) {
    let module = optimize(text);
    let Ok(Ending::Returned { value, .. }) = Interpreter::new(&module).call(module.find("main").unwrap(), &[]).ending
    else {
        panic!("`main` does not return");
    };
    assert_eq!(value[0].to_string(), expected);
}

#[test]
fn a_thunk_may_write_through_the_arguments_that_it_hands_on() {
    let text = "declare void @write(i32, ...) memory(argmem: readwrite) nounwind willreturn
        define void @thunk(i32 %n, ...) {
          musttail call void (i32, ...) @write(i32 %n, ...)
          ret void }
        define i32 @caller() {
          %slot = alloca i32
          store i32 1, ptr %slot
          call void (i32, ...) @thunk(i32 0, ptr %slot)
          %written = load i32, ptr %slot
          ret i32 %written }";
    let caller = optimized(text, "caller");
    assert!(caller.contains("@thunk(") && caller.contains("ret i32 %written"), "{caller}");
}

#[test]
fn an_inlined_copy_has_the_padding_at_its_end() {
    let text = "@whole = global [4 x i32] [i32 1, i32 2, i32 3, i32 4], align 16
        define internal i32 @last(ptr byval(<3 x i32>) align 16 %copy) {
          %padding = getelementptr i8, ptr %copy, i64 12
          %last = load i32, ptr %padding
          ret i32 %last }
        define i32 @main() {
          %last = call i32 @last(ptr byval(<3 x i32>) align 16 @whole)
          ret i32 %last }";
    check_result(text, "4");
}

/// Two rows, and an index into a row that no pass knows.
const ROWS: &str = "@rows = global [2 x [64 x i8]] [[64 x i8] zeroinitializer, [64 x i8] ROW]
    @index = global i64 1
    @count = global i64 2
    @sink = global i8 0
    @kept = global ptr null
    !0 = !{}";

/// The second row is full of sevens.
fn with_rows(functions: &str) -> String {
    let sevens = format!("c\"{}\"", "\\07".repeat(64));
    format!("{}\n{functions}", ROWS.replace("ROW", &sevens))
}

const READ_ROW: &str = "%place = getelementptr i8, ptr %row, i64 %index
    %byte = load i8, ptr %place, !invariant.load !0";

/// It hands each row to `@pick`, and returns the last result.
const PICK_FROM_EACH: &str = "define i32 @main() {
      %index = load volatile i64, ptr @index
      %count = load volatile i64, ptr @count
      br label %loop
    loop:
      %i = phi i64 [ 0, %0 ], [ %next, %loop ]
      %row = getelementptr [64 x i8], ptr @rows, i64 %i
      %byte = call i8 @pick(ptr byval([64 x i8]) %row, i64 %index, ptr @read)
      store volatile i8 %byte, ptr @sink
      %next = add i64 %i, 1
      %done = icmp eq i64 %next, %count
      br i1 %done, label %end, label %loop
    end:
      %result = zext i8 %byte to i32
      ret i32 %result }";

#[test]
fn a_copy_is_invariant_only_for_one_inlined_call() {
    let through_memory = "store volatile ptr %row, ptr @kept
        %same = load volatile ptr, ptr @kept
        %byte = call i8 %read(ptr %same, i64 %index)";
    for reading in [READ_ROW, "%byte = call i8 %read(ptr %row, i64 %index)", through_memory] {
        let functions = format!(
            "define i8 @read(ptr %row, i64 %index) alwaysinline {{ {READ_ROW}
              ret i8 %byte }}
            define i8 @pick(ptr byval([64 x i8]) %row, i64 %index, ptr %read) {{ {reading}
              ret i8 %byte }}
            {PICK_FROM_EACH}"
        );
        let text = with_rows(&functions);
        check_result(&text, "7");
        let main = optimized(&text, "main");
        assert!(!main.contains("!invariant.load"), "{main}");
    }
}

#[test]
fn a_copy_is_invariant_only_for_one_round_of_a_recursion() {
    let functions = format!(
        "define i8 @pick(ptr byval([64 x i8]) %row, ptr %other, i64 %index, i64 %left) noinline {{ {READ_ROW}
          %done = icmp eq i64 %left, 0
          br i1 %done, label %end, label %again
        again:
          store i8 %byte, ptr @sink
          %fewer = sub i64 %left, 1
          %later = call i8 @pick(ptr byval([64 x i8]) %other, ptr %other, i64 %index, i64 %fewer)
          ret i8 %later
        end:
          ret i8 %byte }}
        define i32 @main() {{
          %second = getelementptr [64 x i8], ptr @rows, i64 1
          %byte = call i8 @pick(ptr byval([64 x i8]) @rows, ptr %second, i64 1, i64 2)
          %result = zext i8 %byte to i32
          ret i32 %result }}"
    );
    check_result(&with_rows(&functions), "7");
}

const GUARD: &str = "declare void @llvm.experimental.guard(i1, ...)";
const CHECK: &str = "call void (i1, ...) @llvm.experimental.guard(i1 %holds) [ \"deopt\"() ]";

#[test]
fn a_guard_may_return_anything() {
    for attribute in ["noinline", "alwaysinline"] {
        let text = format!(
            "{GUARD}
            define internal i32 @guarded(i1 %holds) {attribute} {{ {CHECK}
              ret i32 1 }}
            define i32 @caller(i1 %holds) {{
              %result = call i32 @guarded(i1 %holds)
              ret i32 %result }}"
        );
        let caller = optimized(&text, "caller");
        assert!(caller.contains("@guarded(") && caller.contains("ret i32 %result"), "{caller}");
    }
}

#[test]
fn a_guard_is_a_way_to_return() {
    let text = format!(
        "{GUARD}
        declare void @stop() noreturn
        declare noalias ptr @allocate()
        define void @stopping(i1 %holds) {{ {CHECK}
          call void @stop()
          unreachable }}
        define void @caller(i1 %holds) {{
          call void @stopping(i1 %holds)
          ret void }}
        define ptr @allocating(i1 %holds) {{ {CHECK}
          %memory = call ptr @allocate()
          ret ptr %memory }}"
    );
    assert!(optimized(&text, "caller").contains("ret void"));
    assert!(!optimized(&text, "allocating").contains("noalias"));
}

#[test]
fn what_deoptimization_returns_passes_no_accumulator() {
    let deoptimize = "%last = call i32 (...) @llvm.experimental.deoptimize.i32() [ \"deopt\"() ] ret i32 %last";
    for end in [deoptimize.to_owned(), format!("{CHECK} ret i32 1")] {
        let text = format!(
            "{GUARD}
            declare i32 @llvm.experimental.deoptimize.i32(...)
            define i32 @product(i32 %n, i1 %holds) {{
              %done = icmp eq i32 %n, 0
              br i1 %done, label %end, label %again
            again:
              %fewer = sub i32 %n, 1
              %rest = call i32 @product(i32 %fewer, i1 %holds)
              %all = mul i32 %rest, %n
              ret i32 %all
            end: {end} }}"
        );
        assert!(optimized(&text, "product").contains("call i32 @product("));
    }
}

#[test]
fn inlining_leaves_convergence_tokens_in_their_function() {
    let controlled = "%token = call token @llvm.experimental.convergence.entry()
        call void @barrier() [ \"convergencectrl\"(token %token) ]";
    let uncontrolled = "call void @barrier()";
    let cases = [
        (controlled, "convergent", uncontrolled, false),
        (uncontrolled, "", controlled, false),
        (uncontrolled, "convergent", uncontrolled, true),
    ];
    for (inner, attribute, outer, is_inlined) in cases {
        let text = format!(
            "declare void @barrier() convergent
            declare token @llvm.experimental.convergence.entry() convergent
            define void @callee() alwaysinline {attribute} {{ {inner}
              ret void }}
            define void @caller() convergent {{ {outer}
              call void @callee()
              ret void }}"
        );
        let caller = optimized(&text, "caller");
        assert_eq!(!caller.contains("@callee("), is_inlined, "{caller}");
    }
}

#[test]
fn a_callback_is_described_only_while_the_parameters_keep_their_places() {
    for (first_use, is_described) in [("", false), ("store volatile i32 %first, ptr %data", true)] {
        let text = format!(
            "define internal void @broker(i32 %first, ptr %callee, ptr %data) noinline !callback !0 {{ {first_use}
              call void %callee(ptr %data)
              ret void }}
            define void @caller(i32 %first, ptr %callee, ptr %data) {{
              call void @broker(i32 %first, ptr %callee, ptr %data)
              ret void }}
            !0 = !{{!1}}
            !1 = !{{i64 1, i64 2, i1 false}}"
        );
        let broker = optimized(&text, "broker");
        assert_eq!(broker.contains("%first"), is_described, "{broker}");
        assert_eq!(broker.contains("!callback"), is_described, "{broker}");
    }
}

#[test]
fn a_root_of_the_collector_stays_in_its_entry_block() {
    let text = r#"declare void @use(ptr)
        declare void @llvm.gcroot(ptr, ptr)
        define internal void @rooted() alwaysinline gc "shadow-stack" {
          %root = alloca ptr
          call void @llvm.gcroot(ptr %root, ptr null)
          call void @use(ptr %root)
          ret void }
        define void @caller(i1 %is_wanted) gc "shadow-stack" {
          br i1 %is_wanted, label %wanted, label %end
        wanted:
          call void @rooted()
          br label %end
        end:
          ret void }"#;
    let caller = optimized(text, "caller");
    assert!(caller.contains("@rooted(") && !caller.contains("@llvm.gcroot"), "{caller}");
}
