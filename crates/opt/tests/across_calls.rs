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
