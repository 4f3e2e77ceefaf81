//! Writes random modules whose results depend on no choice that LLVM leaves open.
//!
//! Variables live in stack slots, as a front end would have them, so any control flow is valid. Each
//! edge that goes backwards counts its own uses, so every program ends. Flags are put on blindly:
//! they make poison, and now and then a run that branches on it, which is then set aside.

mod counted;

use fastrand::Rng;

use super::annotations::{Content, LoopHints, TYPE_TAGS};

const TYPES: [&str; 5] = ["i32", "i32", "i8", "i64", "i16"];
/// Every pointer that is passed around has this many bytes after it, in objects twice as large.
const ROOM: u32 = 16;

const PRELUDE: &str = r#"target datalayout = "e-m:e-i64:64-i128:128-n8:16:32:64-S128"
@shared = global [32 x i8] zeroinitializer
@hidden = internal global [32 x i8] c"abcdefghijklmnopqrstuvwxyz012345"
@table = internal constant [8 x i32] [i32 3, i32 -1, i32 4, i32 0, i32 5, i32 9, i32 2, i32 65536]
@number = internal global i32 7
@format = private constant [4 x i8] c"%d \00"
declare i32 @printf(ptr, ...)
declare i32 @__gxx_personality_v0(...)
declare i32 @_Unwind_RaiseException(ptr)
"#;

pub fn program(seed: u64) -> String {
    let mut writer = Writer {
        rng: Rng::with_seed(seed),
        text: PRELUDE.into(),
        hints: LoopHints::default(),
        values: Vec::new(),
        names: 0,
        callable: 0,
    };
    for _ in 0..writer.rng.usize(..3) {
        writer.function();
    }
    writer.function();
    writer.entry_point();
    writer.text + TYPE_TAGS + &writer.hints.nodes
}

struct Writer {
    rng: Rng,
    text: String,
    hints: LoopHints,
    /// What the current block may use, with its types.
    values: Vec<(&'static str, String)>,
    names: usize,
    /// How many functions have been written.
    callable: usize,
}

impl Writer {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend(["  ", line.as_ref(), "\n"]);
    }

    fn label(&mut self, name: &str) {
        self.text.extend([name, ":\n"]);
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn define(&mut self, ty: &'static str, code: String) -> String {
        let name = self.fresh("%v");
        self.line(format!("{name} = {code}"));
        self.values.push((ty, name.clone()));
        name
    }

    /// One of the words. `_` is none, and `+` joins two.
    fn pick(&mut self, words: &str) -> String {
        self.rng.choice(words.split(' ').collect::<Vec<_>>()).unwrap_or_default().replace('_', "").replace('+', " ")
    }

    fn ty(&mut self) -> &'static str {
        TYPES[self.rng.usize(..TYPES.len())]
    }

    fn flags(&mut self, words: &str) -> String {
        if self.rng.u8(..7) == 0 { self.pick(words) } else { String::new() }
    }

    fn constant(&mut self) -> String {
        self.pick("0 0 1 1 2 3 4 7 8 15 16 -1 -1 -2 -8 31 64 100 127 -128")
    }

    fn known(&mut self, ty: &str) -> Option<String> {
        let recent: Vec<_> = self.values.iter().rev().filter(|value| value.0 == ty).take(4).collect();
        self.rng.choice(recent).map(|value| value.1.clone()).filter(|_| self.rng.u8(..3) > 0)
    }

    fn value(&mut self, ty: &'static str) -> String {
        self.known(ty).unwrap_or_else(|| {
            let slot = self.rng.u8(..2);
            self.define(ty, format!("load {ty}, ptr %{ty}.{slot}"))
        })
    }

    fn operand(&mut self, ty: &'static str) -> String {
        if self.rng.bool() { self.constant() } else { self.value(ty) }
    }

    /// A constant or a variable from 0 to `mask`.
    fn small(&mut self, ty: &'static str, mask: u32) -> String {
        if self.rng.bool() {
            return self.rng.u32(..=mask).to_string();
        }
        let value = self.value(ty);
        self.define(ty, format!("and {ty} {value}, {mask}"))
    }

    fn condition(&mut self) -> String {
        self.known("i1").filter(|_| self.rng.bool()).unwrap_or_else(|| {
            let (ty, predicate) = (self.ty(), self.pick("eq ne ult ule ugt uge slt sle sgt sge"));
            let (a, b) = (self.value(ty), self.operand(ty));
            self.define("i1", format!("icmp {predicate} {ty} {a}, {b}"))
        })
    }

    fn pointer(&mut self) -> String {
        self.known("ptr").unwrap_or_else(|| match self.rng.u8(..6) {
            0 => self.define("ptr", "load ptr, ptr %cursor".into()),
            1 => {
                let (condition, a, b) =
                    (self.condition(), self.pick("%p %left @shared"), self.pick("%q %right @hidden"));
                self.define("ptr", format!("select i1 {condition}, ptr {a}, ptr {b}"))
            }
            2 => {
                let (base, offset) = (self.pick("%left %right @shared @hidden"), self.rng.u32(..=ROOM));
                self.define("ptr", format!("getelementptr inbounds i8, ptr {base}, i64 {offset}"))
            }
            _ => self.pick("%p %q %left %left %right %right @shared @hidden"),
        })
    }

    /// An address with 8 bytes after it.
    fn address(&mut self) -> String {
        let (base, flags) = (self.pointer(), self.pick("_ inbounds inbounds+nuw"));
        let index = match self.rng.u8(..5) {
            0 => {
                let number = self.value("i32");
                self.define("i32", format!("and i32 {number}, 7"))
            }
            _ => self.pick("0 0 0 4 4 8 1 2 6"),
        };
        self.define("address", format!("getelementptr {flags} i8, ptr {base}, i32 {index}"))
    }

    /// The words before and after the operands of an access. Any two may overlap here, so all have the same type.
    fn manner(&mut self) -> (&'static str, &'static str) {
        (if self.rng.u8(..16) == 0 { "volatile" } else { "" }, Content::IntOfPair.tag(&mut self.rng))
    }

    fn arithmetic(&mut self) -> (&'static str, String) {
        let ty = self.ty();
        let (a, b) = (self.value(ty), self.operand(ty));
        let code = match self.rng.u8(..16) {
            0..=3 => format!("{} {} {ty} {a}, {b}", self.pick("add add sub mul"), self.flags("nsw nuw nuw+nsw")),
            4 | 5 => format!("{} {ty} {a}, {b}", self.pick("and and or xor")),
            6 => format!(
                "{} {ty} {a}, {}",
                self.pick("shl lshr ashr shl lshr ashr shl+nuw lshr+exact"),
                self.rng.u8(..8)
            ),
            7 => {
                let divisor = self.define(ty, format!("and {ty} {b}, 14"));
                let divisor = self.define(ty, format!("add nuw nsw {ty} {divisor}, 2"));
                format!("{} {ty} {a}, {divisor}", self.pick("udiv sdiv urem srem"))
            }
            8 | 9 => format!("select i1 {}, {ty} {a}, {ty} {b}", self.condition()),
            10 => format!("call {ty} @llvm.{}({ty} {a}, {ty} {b})", self.pick("smin smax umin umax usub.sat sadd.sat")),
            11 => {
                let (from, widening) = (self.ty(), self.pick("zext sext"));
                let width = |ty: &str| ty[1..].parse::<u32>().unwrap_or(0);
                let op = if from == ty {
                    "bitcast"
                } else if width(from) < width(ty) {
                    &widening
                } else {
                    "trunc"
                };
                format!("{op} {from} {} to {ty}", self.value(from))
            }
            12 => {
                let (c, d) = (self.condition(), self.condition());
                let forms = [
                    format!("and i1 {c}, {d}"),
                    format!("select i1 {c}, i1 {d}, i1 false"),
                    format!("select i1 {c}, i1 true, i1 {d}"),
                ];
                let both = self.rng.choice(forms).unwrap_or_default();
                format!("{} i1 {} to {ty}", self.pick("zext sext"), self.define("i1", both))
            }
            13 => {
                let name = self.pick("sadd uadd usub umul smul");
                let pair =
                    self.define("pair", format!("call {{ {ty}, i1 }} @llvm.{name}.with.overflow({ty} {a}, {ty} {b})"));
                self.define("i1", format!("extractvalue {{ {ty}, i1 }} {pair}, 1"));
                format!("extractvalue {{ {ty}, i1 }} {pair}, 0")
            }
            // The frozen value and `undef` are used only where it cannot matter what they are.
            14 => {
                let frozen = self.define("frozen", format!("freeze {ty} {a}"));
                format!("and {ty} {frozen}, {a}")
            }
            _ => {
                let half = self.define("vector", format!("insertelement <2 x {ty}> undef, {ty} {a}, i32 0"));
                let both = self.define("vector", format!("insertelement <2 x {ty}> {half}, {ty} {b}, i32 1"));
                format!("extractelement <2 x {ty}> {both}, i32 {}", self.rng.u8(..2))
            }
        };
        (ty, self.define(ty, code))
    }

    fn statement(&mut self) {
        match self.rng.u8(..27) {
            0..=4 => drop(self.arithmetic()),
            5..=10 => {
                let ((ty, value), slot) = (self.arithmetic(), self.rng.u8(..2));
                self.line(format!("store {ty} {value}, ptr %{ty}.{slot}"));
            }
            11..=13 => {
                let (ty, address, slot) = (self.ty(), self.address(), self.rng.u8(..2));
                let (manner, tag) = self.manner();
                let value = self.define(ty, format!("load {manner} {ty}, ptr {address}, align 1{tag}"));
                self.line(format!("store {ty} {value}, ptr %{ty}.{slot}"));
            }
            14..=16 => {
                let ty = self.ty();
                let (value, address) = (self.operand(ty), self.address());
                let (manner, tag) = self.manner();
                self.line(format!("store {manner} {ty} {value}, ptr {address}, align 1{tag}"));
            }
            17 => {
                let (to, from, byte, size) =
                    (self.pointer(), self.pointer(), self.operand("i8"), self.pick("1 4 8 12 16"));
                let (near, far) = (self.pick("%left %right"), self.pick("@shared @hidden @table"));
                let calls = [
                    format!("memmove.p0.p0.i64(ptr {to}, ptr {from}"),
                    format!("memset.p0.i64(ptr {to}, i8 {byte}"),
                    format!("memcpy.p0.p0.i64(ptr {near}, ptr {far}"),
                    "memcpy.p0.p0.i64(ptr %left, ptr %right".into(),
                    format!("memcpy.p0.p0.i64(ptr @shared, ptr {near}"),
                ];
                let call = self.rng.choice(calls).unwrap_or_default();
                let is_volatile = self.rng.u8(..12) == 0;
                self.line(format!("call void @llvm.{call}, i64 {size}, i1 {is_volatile})"));
            }
            18 => {
                let pointer = self.pointer();
                self.line(format!("store ptr {pointer}, ptr %cursor"));
            }
            19 => {
                let index = self.value("i32");
                let index = self.define("i32", format!("urem i32 {index}, 8"));
                let entry =
                    self.define("address", format!("getelementptr inbounds [8 x i32], ptr @table, i32 0, i32 {index}"));
                let (from, to) =
                    (if self.rng.bool() { entry } else { "@number".into() }, self.pick("@number %i32.0 %i32.1"));
                let value = self.define("i32", format!("load i32, ptr {from}"));
                self.line(format!("store i32 {value}, ptr {to}"));
            }
            20 => {
                let value = self.value("i32");
                self.line(format!("call i32 (ptr, ...) @printf(ptr @format, i32 {value})"));
            }
            21 | 22 => self.counted_loop(),
            23 => self.read_a_copied_table(),
            _ if self.callable > 0 => self.call(),
            _ => drop(self.condition()),
        }
    }

    /// As a front end reads a constant array: from a copy on the stack, which the program may go on to change.
    fn read_a_copied_table(&mut self) {
        self.line("call void @llvm.lifetime.start.p0(ptr %copy)");
        self.line("call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr @table, i64 32, i1 false)");
        let [first, second] = [(); 2].map(|()| {
            let index = self.small("i32", 7);
            self.define("address", format!("getelementptr inbounds i32, ptr %copy, i32 {index}"))
        });
        if self.rng.u8(..3) == 0 {
            self.line(format!("store i32 77, ptr {first}"));
        }
        let entry = self.define("i32", format!("load i32, ptr {second}"));
        self.line(format!("store i32 {entry}, ptr %i32.0\n  call void @llvm.lifetime.end.p0(ptr %copy)"));
    }

    fn call(&mut self) {
        let (callee, a, b, p, q) =
            (self.rng.usize(..self.callable), self.operand("i32"), self.operand("i32"), self.pointer(), self.pointer());
        let (call, slot) = (format!("i32 @f{callee}(i32 {a}, i32 {b}, ptr {p}, ptr {q})"), self.rng.u8(..2));
        let result = if self.rng.bool() {
            self.define("i32", format!("call {call}"))
        } else {
            let (next, pad) = (self.fresh("next"), self.pick("catch cleanup idle"));
            let result = self.define("i32", format!("invoke {call} to label %{next} unwind label %{pad}"));
            self.label(&next);
            result
        };
        self.line(format!("store i32 {result}, ptr %i32.{slot}"));
    }

    fn terminator(&mut self, block: usize, count: usize) {
        let mut later = || format!("%b{}", if self.rng.bool() { block + 1 } else { self.rng.usize(block + 1..=count) });
        let (first, second, third) = (later(), later(), later());
        let code = match self.rng.u8(..16) {
            0 | 1 => format!("br label {first}"),
            2..=6 => {
                let (target, round) = (
                    self.rng.usize(block.saturating_sub(3)..=block),
                    self.define("i32", format!("load i32, ptr %round{block}")),
                );
                let (flags, limit, test) =
                    (self.pick("_ nsw nuw"), self.pick("2 3 5 %limit %limit"), self.pick("slt ult"));
                let next = self.define("i32", format!("add {flags} i32 {round}, 1"));
                self.line(format!("store i32 {next}, ptr %round{block}"));
                format!(
                    "br i1 {}, label %b{target}, label {first}",
                    self.define("i1", format!("icmp {test} i32 {next}, {limit}"))
                )
            }
            7 | 8 => {
                let (value, mask) = (self.value("i32"), self.pick("3 3 7 -1"));
                let value = self.define("i32", format!("and i32 {value}, {mask}"));
                format!(
                    "switch i32 {value}, label {first} [ i32 0, label {second} i32 1, label {third} i32 2, label {second} i32 3, label %b{count} ]"
                )
            }
            9 => format!("br i1 {}, label %throw, label {first}", self.condition()),
            _ => format!("br i1 {}, label {first}, label {second}", self.condition()),
        };
        self.line(code);
    }

    fn function(&mut self) {
        let (count, linkage, inlining) =
            (self.rng.usize(1..9), self.pick("_ internal internal"), self.pick("_ _ noinline alwaysinline"));
        let signature = format!("i32 @f{}(i32 %a, i32 %b, ptr %p, ptr %q)", self.callable);
        self.text +=
            &format!("define {linkage} {signature} {inlining} personality ptr @__gxx_personality_v0 {{\nentry:\n");
        let mut variables = vec![("cursor".to_owned(), "ptr", "%p".to_owned())];
        variables.extend([("i32.0".into(), "i32", "%a".into()), ("i32.1".into(), "i32", "%b".into())]);
        for (ty, slot) in TYPES[2..].iter().flat_map(|&ty| [(ty, 0), (ty, 1)]) {
            variables.push((format!("{ty}.{slot}"), ty, self.constant()));
        }
        variables.extend((0..count).map(|block| (format!("round{block}"), "i32", "0".into())));
        variables
            .extend(["left", "right"].map(|name| (name.into(), "[4 x i64]", "[i64 1, i64 -2, i64 3, i64 4]".into())));
        self.line("%copy = alloca [8 x i32]");
        variables.iter().for_each(|(name, ty, _)| self.line(format!("%{name} = alloca {ty}")));
        variables.iter().for_each(|(name, ty, value)| self.line(format!("store {ty} {value}, ptr %{name}")));
        self.line("%limit = and i32 %b, 7\n  br label %b0");
        for block in 0..=count {
            self.values.clear();
            self.label(&format!("b{block}"));
            (0..self.rng.usize(..6)).for_each(|_| self.statement());
            if block < count {
                self.terminator(block, count);
            }
        }
        let (wide, narrow, result) = (self.value("i64"), self.value("i8"), self.value("i32"));
        self.line(format!("store i64 {wide}, ptr %q, align 1\n  store i8 {narrow}, ptr %p\n  ret i32 {result}"));
        self.label("throw");
        self.line("call i32 @_Unwind_RaiseException(ptr @shared)\n  unreachable");
        self.label("catch");
        self.line("landingpad { ptr, i32 } catch ptr null\n  %caught = load i32, ptr %i32.0\n  ret i32 %caught");
        self.label("idle");
        self.line("%passing = landingpad { ptr, i32 } cleanup\n  call void @llvm.lifetime.end.p0(ptr %copy)");
        self.line("resume { ptr, i32 } %passing");
        self.label("cleanup");
        self.line("%exception = landingpad { ptr, i32 } cleanup\n  %left.over = load i32, ptr %left\n  store i32 %left.over, ptr @number");
        self.line("resume { ptr, i32 } %exception");
        self.text += "}\n";
        self.callable += 1;
    }

    /// Calls the last function, and returns its result with all that it may have written.
    fn entry_point(&mut self) {
        let (callee, other) = (self.callable - 1, self.pick("%buffer @shared @hidden"));
        self.text += &format!(
            "%all = type {{ i32, i32, [32 x i8], [32 x i8], [32 x i8] }}
define %all @test(i32 %a, i32 %b, i32 %c) personality ptr @__gxx_personality_v0 {{
entry:
  %buffer = alloca [32 x i8]
  call void @llvm.memset.p0.i64(ptr %buffer, i8 5, i64 32, i1 false)
  store i32 %c, ptr %buffer, align 1
  %returned = invoke i32 @f{callee}(i32 %a, i32 %b, ptr %buffer, ptr {other}) to label %done unwind label %caught
caught:
  landingpad {{ ptr, i32 }} catch ptr null
  br label %done
done:
  %result = phi i32 [ %returned, %entry ], [ -7, %caught ]
  %all0 = insertvalue %all poison, i32 %result, 0\n"
        );
        let parts = [("i32", "@number"), ("[32 x i8]", "%buffer"), ("[32 x i8]", "@shared"), ("[32 x i8]", "@hidden")];
        for (index, (ty, object)) in (1..).zip(parts) {
            self.line(format!("%part{index} = load {ty}, ptr {object}\n  %all{index} = insertvalue %all %all{}, {ty} %part{index}, {index}", index - 1));
        }
        self.text += "  ret %all %all4\n}\n";
    }
}
