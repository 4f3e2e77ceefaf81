//! What `-O2` must keep true across calls of the kinds that the fuzzers do not make.

use phinery_ir::Module;
use phinery_opt::{Level, Options, Pipeline};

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
