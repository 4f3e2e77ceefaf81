//! The rest of the program: it calls each function a few times, and prints a line for each call.
//!
//! The arguments are volatile loads from tables, so no pass knows them. Each call starts with fresh memory, so a line that
//! differs names the function that is wrong.

use fastrand::Rng;

use super::builder::{Builder, Value, list};
use super::constants::{self, bit_position, boundary_integer};
use super::memory::{ALIGNMENT, SCRATCH_BYTES};
use super::types::Type;
use super::{Function, Parameter, pick};

/// How often each function is called.
const ROUNDS: u32 = 12;
const WORD: Type = Type::int(64);

/// `@report` prints a hash of the first words of `@memory`.
const PRELUDE: &str = r#"target datalayout = "e-m:e-i64:64-i128:128-f80:128-n8:16:32:64-S128"
@format = private constant [15 x i8] c"f%d, %ld: %lx\0A\00"
declare i32 @printf(ptr, ...)
define weak void @opaque() {
  ret void
}
define void @report(i32 %function, i64 %round, i64 %words) noinline {
entry:
  br label %word
word:
  %index = phi i64 [ 0, %entry ], [ %next, %word ]
  %old = phi i64 [ 0, %entry ], [ %hash, %word ]
  %address = getelementptr i64, ptr @memory, i64 %index
  %bits = load i64, ptr %address
  %joined = xor i64 %old, %bits
  %spread = mul i64 %joined, 7046029254386353131
  %hash = call i64 @llvm.fshl(i64 %spread, i64 %spread, i64 29)
  %next = add i64 %index, 1
  %more = icmp ult i64 %next, %words
  br i1 %more, label %word, label %done
done:
  call i32 (ptr, ...) @printf(ptr @format, i32 %function, i64 %round, i64 %hash)
  ret void
}
"#;

pub fn module(rng: &mut Rng, functions: &[Function]) -> String {
    let words = functions.iter().map(words_of).max().unwrap_or(0);
    let mut module = format!("{PRELUDE}@memory = global [{words} x i64] zeroinitializer, align {ALIGNMENT}\n");
    module += &scratch_pattern(rng);
    let mut main = Builder::new();
    for (index, function) in functions.iter().enumerate() {
        module += &function.definition;
        let mut caller = Caller { rng, tables: &mut module, code: Builder::new() };
        caller.rounds(index, function);
        let name = format!("{}.rounds", function.name);
        let definition = caller.code.finish(&format!("void {name}() noinline"));
        module += &definition;
        main.line(format!("call void {name}()"));
    }
    main.line("ret i32 0");
    module + &main.finish("i32 @main()")
}

/// How much of `@memory` is printed. The result is stored after all else.
fn words_of(function: &Function) -> u32 {
    (function.extent + function.result.bytes()).div_ceil(WORD.bytes())
}

/// Boundary values of several widths. Each round copies its scratch bytes from one word further on.
fn scratch_pattern(rng: &mut Rng) -> String {
    let count = SCRATCH_BYTES / WORD.bytes() + ROUNDS;
    let any_word = |_| {
        let width = pick(rng, &[8, 16, 32, 32, 64, 64]);
        constants::boundary(rng, Type::int(width).with_length(WORD.bits() / width))
    };
    let words: Vec<Value> = (0..count).map(any_word).collect();
    format!("@pattern = global {{ {} }} {{ {} }}\n", list(words.iter().map(|word| word.ty)), list(&words))
}

/// Writes the loop that calls one function.
struct Caller<'a> {
    rng: &'a mut Rng,
    tables: &'a mut String,
    code: Builder,
}

impl Caller<'_> {
    fn rounds(&mut self, index: usize, function: &Function) {
        let entry = self.code.jump("round");
        self.code.start_block("round");
        let phi = self.code.open_phi(WORD);
        let round = &phi.value;
        let words = words_of(function);
        let pattern = self.code.assign(format!("getelementptr i64, ptr @pattern, {round}"));
        self.code.line(format!("call void @llvm.memset(ptr @memory, i8 0, i64 {}, i1 false)", words * WORD.bytes()));
        self.code.line(format!("call void @llvm.memcpy(ptr @memory, ptr {pattern}, i64 {SCRATCH_BYTES}, i1 false)"));

        let Function { name, result, .. } = function;
        let arguments = list((0..).zip(&function.parameters).map(|(position, &parameter): (u32, _)| {
            self.argument(parameter, &format!("{name}.argument{position}"), round)
        }));
        let returned = self.code.define(*result, format!("call {result} {name}({arguments})"));
        let pointer = self.code.offset("@memory", function.extent);
        self.code.store(&returned, &pointer, 1);
        self.code.line(format!("call void @report(i32 {index}, {round}, i64 {words})"));

        let next = self.code.with_number("add", round, 1);
        let goes_on = self.code.compare("ult", &next, &constants::integer(WORD, ROUNDS));
        let latch = self.code.branch(&goes_on, "round", "done");
        self.code.close_phi(phi, &[(constants::zero(WORD), entry), (next, latch)]);
        self.code.start_block("done");
        self.code.line("ret void");
    }

    fn argument(&mut self, parameter: Parameter, table: &str, round: &Value) -> String {
        match parameter {
            Parameter::Memory => "ptr @memory".into(),
            Parameter::Number(ty, _) if ty.lane.is_float() => {
                self.look_up(table, round, ty, |rng| constants::boundary(rng, ty)).to_string()
            }
            Parameter::Number(ty, attribute) => {
                let value = self.look_up_integer(table, round, ty, |rng| boundary_integer(rng, ty.width()));
                format!("{ty} {attribute} {}", value.name)
            }
            Parameter::Position(ty) => {
                self.look_up_integer(table, round, ty, |rng| bit_position(rng, ty.width()).into()).to_string()
            }
        }
    }

    /// Defines a table with an entry for each round, and loads this round's.
    fn look_up(&mut self, table: &str, round: &Value, ty: Type, entry: impl Fn(&mut Rng) -> Value) -> Value {
        let entries = list((0..ROUNDS).map(|_| entry(self.rng)));
        *self.tables += &format!("{table} = global [{ROUNDS} x {ty}] [{entries}]\n");
        let pointer = self.code.assign(format!("getelementptr {ty}, ptr {table}, {round}"));
        self.code.define(ty, format!("load volatile {ty}, ptr {pointer}"))
    }

    /// A narrow scalar is cut from a word, so its register has random bits above it that the callee must ignore.
    fn look_up_integer(&mut self, table: &str, round: &Value, ty: Type, number: impl Fn(&mut Rng) -> i128) -> Value {
        if ty.is_vector() || ty.width() >= WORD.width() {
            return self.look_up(table, round, ty, |rng| constants::by_lane(rng, ty, |rng| number(rng).to_string()));
        }
        let entry = |rng: &mut Rng| constants::integer(WORD, number(rng) ^ rng.i128(..) << ty.width());
        let word = self.look_up(table, round, WORD, entry);
        self.code.cast("trunc", &word, ty)
    }
}
