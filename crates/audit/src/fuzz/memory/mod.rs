//! Writes small, structured programs about objects: their types, their lifetimes, and the ways in which control leaves them.
//!
//! The writer knows each object's type and whether it is alive, so the code that runs is defined. Code that never runs,
//! behind a test that no optimizer can decide, may do anything to any object. A pass that moves such code, or adds an
//! access on its account, is then stopped by the interpreter.

mod accesses;
mod control;
mod objects;
mod shapes;
mod taste;

use fastrand::Rng;

use self::taste::{Action, Taste};
use super::annotations::{Content, LoopHints, TYPE_TAGS};

/// Every object has this many cells of four bytes. So two objects are the same or apart, and may be copied.
const CELLS: u32 = 8;
const BYTES: u32 = 4 * CELLS;
/// How deep blocks and helper functions nest.
const MAX_DEPTH: u32 = 4;

/// The optimizer cannot see into a weak function, nor know what a global that others can name holds.
const PRELUDE: &str = r#"target datalayout = "e-m:e-i64:64-i128:128-n8:16:32:64-S128"
@first = global [8 x i32] zeroinitializer
@second = global [8 x i32] [i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8]
@own = internal global [8 x i32] [i32 9, i32 8, i32 7, i32 6, i32 5, i32 4, i32 3, i32 2]
@setting = internal global [8 x i32] [i32 3, i32 1, i32 4, i32 1, i32 5, i32 9, i32 2, i32 6]
@never = global i32 1000
@patience = global i32 0
@landing = global [64 x i64] zeroinitializer
@format = private constant [4 x i8] c"%d \00"
declare i32 @printf(ptr, ...)
declare ptr @calloc(i64, i64)
declare void @free(ptr)
declare ptr @signal(i32, ptr)
declare i32 @_setjmp(ptr) returns_twice
declare void @longjmp(ptr, i32)
declare void @_exit(i32)
declare i32 @__gxx_personality_v0(...)
declare i32 @_Unwind_RaiseException(ptr)
define weak void @release(ptr %object) {
  call void @free(ptr %object)
  ret void
}
define weak void @set_patience(i32 %steps) {
  store i32 %steps, ptr @patience
  ret void
}
define weak void @step(i1 %throws) {
entry:
  %old = load i32, ptr @patience
  %new = sub i32 %old, 1
  store i32 %new, ptr @patience
  %is_over = icmp eq i32 %new, 0
  br i1 %is_over, label %jump, label %stay
jump:
  call void @longjmp(ptr @landing, i32 1)
  unreachable
stay:
  br i1 %throws, label %throw, label %done
throw:
  call i32 @_Unwind_RaiseException(ptr @landing)
  unreachable
done:
  ret void
}
define weak void @show(ptr %object) {
entry:
  br label %cell
cell:
  %index = phi i32 [ 0, %entry ], [ %next, %cell ]
  %address = getelementptr i32, ptr %object, i32 %index
  %value = load i32, ptr %address
  call i32 (ptr, ...) @printf(ptr @format, i32 %value)
  %next = add i32 %index, 1
  %more = icmp ult i32 %next, 8
  br i1 %more, label %cell, label %done
done:
  ret void
}
define void @on_trap(i32 %signal) {
  call void @show(ptr @first)
  call void @show(ptr @second)
  call void @_exit(i32 0)
  unreachable
}
define i32 @test(i32 %a, i32 %b, i32 %c) personality ptr @__gxx_personality_v0 {
entry:
  call ptr @signal(i32 11, ptr @on_trap)
  call void @set_patience(i32 %c)
  %jumped = call i32 @_setjmp(ptr @landing)
  %is_first = icmp eq i32 %jumped, 0
  br i1 %is_first, label %start, label %done
start:
  %sum = invoke i32 @root(i32 %a, i32 %b) to label %done unwind label %caught
caught:
  landingpad { ptr, i32 } catch ptr null
  br label %done
done:
  %result = phi i32 [ -1, %entry ], [ %sum, %start ], [ -2, %caught ]
  call void @show(ptr @first)
  call void @show(ptr @second)
  ret i32 %result
}
"#;

pub fn program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let mut writer = Writer {
        taste: Taste::any(&mut rng),
        rng,
        module: [PRELUDE, shapes::DECLARATIONS].concat(),
        hints: LoopHints::default(),
        names: 0,
        depth: 0,
        function: Function::default(),
    };
    let mut globals = Vec::new();
    for name in ["@first", "@second", "@own", "@setting"] {
        if name == "@first" || writer.rng.bool() {
            globals.push(Object { is_writable: name != "@setting", ..writer.object(name.into()) });
        }
    }
    let root = Function { objects: globals, is_root: true, ..Function::default() };
    writer.function("i32 @root(i32 %a, i32 %b) noinline", root, |writer| {
        writer.line("call void @construct()");
        writer.function.objects.clone().iter().for_each(|global| writer.perhaps_give_type(global));
        writer.actions(6);
    });
    writer.module + TYPE_TAGS + &writer.hints.nodes
}

/// A way to reach an object.
#[derive(Clone)]
struct Object {
    pointer: String,
    /// The pointer's type.
    ty: &'static str,
    /// The same for all ways to one object.
    identity: usize,
    content: Content,
    is_alive: bool,
    is_writable: bool,
}

/// The function that is being written. It has the parameters `%a` and `%b`, and returns what it has added up in `%sum`.
#[derive(Default)]
struct Function {
    slots: String,
    code: String,
    /// Those that the code at this point can name.
    objects: Vec<Object>,
    /// Those of the loops around this point. Each stays below `CELLS`.
    counters: Vec<String>,
    /// No `noalias` parameter is in force here, so a handler may look at the globals.
    is_root: bool,
}

struct Writer {
    rng: Rng,
    taste: Taste,
    module: String,
    hints: LoopHints,
    names: usize,
    depth: u32,
    function: Function,
}

impl Writer {
    fn line(&mut self, line: impl AsRef<str>) {
        self.function.code.extend(["  ", line.as_ref(), "\n"]);
    }

    fn label(&mut self, name: &str) {
        self.function.code.extend([name, ":\n"]);
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn define(&mut self, code: String) -> String {
        let name = self.fresh("%v");
        self.line(format!("{name} = {code}"));
        name
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }

    /// A new object, which is alive and may be written.
    fn object(&mut self, pointer: String) -> Object {
        self.names += 1;
        let content = Content::any(&mut self.rng);
        Object { pointer, ty: "ptr", identity: self.names, content, is_alive: true, is_writable: true }
    }

    /// One of the objects that will do, and more often a recent one.
    fn choose(&mut self, will_do: impl Fn(&Object) -> bool) -> Option<Object> {
        let fitting: Vec<_> = self.function.objects.iter().filter(|object| will_do(object)).collect();
        let [first, second] = [(); 2].map(|()| self.rng.usize(..fitting.len().max(1)));
        fitting.get(first.max(second)).map(|&object| object.clone())
    }

    /// Writes a whole function, and then goes on with the one that it was in.
    fn function(&mut self, signature: &str, function: Function, write_body: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.function, function);
        self.line("store i32 0, ptr %sum");
        self.line("%never = load i32, ptr @never");
        write_body(self);
        self.line("%result = load i32, ptr %sum");
        self.line("ret i32 %result");
        let Function { slots, code, .. } = std::mem::replace(&mut self.function, outer);
        let head = format!("define {signature} personality ptr @__gxx_personality_v0");
        self.module += &format!("{head} {{\nentry:\n  %sum = alloca i32\n{slots}{code}}}\n");
    }

    /// At least one, and at most `most`.
    fn actions(&mut self, most: u32) {
        self.depth += 1;
        for _ in 0..self.rng.u32(1..=most) {
            self.action();
        }
        self.depth -= 1;
    }

    fn action(&mut self) {
        match self.taste.action(&mut self.rng, self.depth < MAX_DEPTH) {
            Action::ProperAccess => self.proper_access(),
            Action::UnrunAccess => self.unrun_access(),
            Action::BorrowAsAnotherType => self.borrow_as_another_type(),
            Action::Copy => self.copy(),
            Action::Atomic => self.atomic(),
            Action::Trap if self.function.is_root => self.trap(),
            Action::Trap | Action::OpaqueCall => self.opaque_call(),
            Action::FillLoop => self.fill_loop(),
            Action::AskForTooMuch => self.ask_for_too_much(),
            Action::Alias => self.alias(),
            Action::Sweep => self.sweep(),
            Action::OverwriteInPieces => self.overwrite_in_pieces(),
            Action::LateEscape => self.late_escape(),
            Action::StaticField => self.static_field(),
            Action::RingOfCalls => self.ring_of_calls(),
            Action::ChooseByNumber => self.choose_by_number(),
            Action::Loop => self.counted_loop(|writer| writer.actions(3)),
            Action::Branch => self.branch(),
            Action::Slot => self.slot(),
            Action::Allocation => self.allocation(),
            Action::CallHelper => self.call_helper(None),
        }
    }
}
