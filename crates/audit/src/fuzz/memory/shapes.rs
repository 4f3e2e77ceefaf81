//! The shapes from which the optimizer learns something of memory or of a call, and their near misses, in which it must not.

use super::{BYTES, CELLS, Object, Writer};

/// `@fields` is only ever loaded from and stored to. What `@stash` points to is changed by every `@poke`.
///
/// Nothing runs the constructors before `@test`, so the program calls this one itself, and it does its work only once.
pub const DECLARATIONS: &str = r#"@fields = internal global [4 x i32] [i32 1, i32 1, i32 0, i32 2]
@is_constructed = internal global i1 false
@stash = global ptr null
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @construct, ptr null }]
declare ptr @_Znwm(i64) nobuiltin
declare void @_ZdlPv(ptr) nobuiltin nounwind
define internal void @construct() {
entry:
  %is_done = load i1, ptr @is_constructed
  br i1 %is_done, label %done, label %work
work:
  %old = load i32, ptr @fields
  %new = add i32 %old, 1
  store i32 %new, ptr getelementptr (i32, ptr @fields, i64 2)
  store i1 true, ptr @is_constructed
  br label %done
done:
  ret void
}
define weak void @poke() {
entry:
  %object = load ptr, ptr @stash
  %is_null = icmp eq ptr %object, null
  br i1 %is_null, label %done, label %write
write:
  %old = load i32, ptr %object
  %new = add i32 %old, 1
  store i32 %new, ptr %object
  br label %done
done:
  ret void
}
"#;

impl Writer {
    fn ordinary_object(&mut self) -> Option<Object> {
        self.choose(|object| object.is_alive && object.is_writable && object.ty == "ptr")
    }

    fn element(&mut self, ty: &str, pointer: &str, index: &str) -> String {
        self.define(format!("getelementptr inbounds {ty}, ptr {pointer}, i64 {index}"))
    }

    fn small_number(&mut self) -> String {
        match self.rng.u8(..4) {
            0 => self.define("and i32 %a, 3".into()),
            1 => self.pick(&["%a", "%b"]).into(),
            _ => self.rng.u8(..3).to_string(),
        }
    }

    /// Adds to the sum whether a number is below a small bound, which its range may decide.
    fn test_range(&mut self, number: &str) {
        let bound = self.rng.u8(1..8);
        let is_below = self.define(format!("icmp ult i32 {number}, {bound}"));
        let digit = self.define(format!("zext i1 {is_below} to i32"));
        self.add_to_sum(&digit);
    }

    /// A loop over pairs of cells, up or down, that fills or copies one of each pair or both, and may do more.
    pub(super) fn sweep(&mut self) {
        let Some(to) = self.ordinary_object() else { return };
        let from = self.choose(|object| object.is_alive && object.ty == "ptr").filter(|_| self.rng.bool());
        let [before, body, after] = ["before", "sweep", "after"].map(|name| self.fresh(name));
        let [index, next] = ["%index", "%next"].map(|name| self.fresh(name));
        let last_pair = CELLS / 2 - 1;
        let (first, last, step) = self.pick(&[(0, last_pair, 1), (last_pair, 0, -1), (last_pair, 1, -1)]);
        self.line(format!("br label %{before}"));
        self.label(&before);
        self.line(format!("br label %{body}"));
        self.label(&body);
        self.line(format!("{index} = phi i64 [ {first}, %{before} ], [ {next}, %{body} ]"));
        let halves = self.pick(&[&["0", "1"][..], &["1", "0"], &["0", "1"], &["1"]]);
        for half in halves {
            let cell = |writer: &mut Self, object: &Object, half: &str| {
                let pair = writer.element("i64", &object.pointer, &index);
                writer.element("i32", &pair, half)
            };
            let value = match &from {
                Some(from) => {
                    let half = if self.one_in(8) { "0" } else { half };
                    let source = cell(self, from, half);
                    self.define(format!("load i32, ptr {source}"))
                }
                None => self.pick(&["0", "0", "0", "0", "-1"]).into(),
            };
            let dest = cell(self, &to, half);
            self.line(format!("store i32 {value}, ptr {dest}"));
            if self.one_in(4) {
                self.proper_access();
            }
        }
        self.line(format!("{next} = add nsw i64 {index}, {step}"));
        let is_over = self.define(format!("icmp eq i64 {index}, {last}"));
        self.line(format!("br i1 {is_over}, label %{after}, label %{body}"));
        self.label(&after);
        self.read(&to);
    }

    /// A copy or a fill, of which later stores overwrite some pieces or all.
    pub(super) fn overwrite_in_pieces(&mut self) {
        let Some(object) = self.ordinary_object() else { return };
        let len = self.pick(&[16, BYTES]);
        self.overwrite(&object, len);
        for _ in 0..self.rng.u8(1..=5) {
            let index = self.rng.u32(..len / 8).to_string();
            let piece = self.element("i64", &object.pointer, &index);
            self.line(format!("store i64 {index}, ptr {piece}, align 4"));
            if self.one_in(6) {
                self.proper_access();
            }
        }
    }

    /// A slot or a new object whose address is given away only after it has been used, or in an earlier round of a loop.
    pub(super) fn late_escape(&mut self) {
        let is_new = self.rng.bool();
        let pointer = self.fresh("%late");
        match is_new {
            true => self.line(format!("{pointer} = call noalias ptr @_Znwm(i64 4) builtin")),
            false => {
                self.function.slots += &format!(
                    "  {pointer} = alloca i32
"
                )
            }
        }
        let round = |writer: &mut Self| {
            writer.line(format!("store i32 %a, ptr {pointer}"));
            for _ in 0..writer.rng.u8(2..=5) {
                match writer.rng.u8(..5) {
                    0 => writer.line(format!("store ptr {pointer}, ptr @stash")),
                    1 | 2 => writer.line("call void @poke()"),
                    _ => {
                        let value = writer.define(format!("load i32, ptr {pointer}"));
                        writer.add_to_sum(&value);
                    }
                }
            }
        };
        if self.rng.bool() {
            self.counted_loop(round)
        } else {
            round(self)
        }
        self.line("store ptr null, ptr @stash");
        if is_new {
            self.line(format!("call void @_ZdlPv(ptr {pointer}) builtin"));
        }
    }

    /// An access to one field of a static, to a part of one, or to any.
    pub(super) fn static_field(&mut self) {
        let index = match self.one_in(8) {
            true => {
                let wide = self.define("zext i32 %b to i64".into());
                self.define(format!("and i64 {wide}, 3"))
            }
            false => self.rng.u8(..4).to_string(),
        };
        let field = self.element("i32", "@fields", &index);
        match self.rng.u8(..8) {
            0 => self.line(format!("store i8 7, ptr {field}")),
            1..=3 => {
                let value = self.small_number();
                self.line(format!("store i32 {value}, ptr {field}"));
            }
            _ => {
                let value = self.define(format!("load i32, ptr {field}"));
                self.test_range(&value);
            }
        }
    }

    /// Functions that call each other in a ring, and hand on two objects and a number. Any of them may write.
    pub(super) fn ring_of_calls(&mut self) {
        let Some((first, second)) = self.ordinary_object().zip(self.ordinary_object()) else { return };
        let names: Vec<String> = (0..self.rng.u8(1..=3)).map(|_| self.fresh("@ring")).collect();
        for (name, next) in names.iter().zip(names.iter().cycle().skip(1)) {
            let signature = format!("internal i32 {name}(i32 %a, i32 %b, ptr %p, ptr %q) noinline");
            self.function(&signature, Default::default(), |writer| {
                let value = writer.define("load i32, ptr %p".into());
                writer.add_to_sum(&value);
                writer.test_range("%b");
                if writer.one_in(3) {
                    writer.line("store i32 %b, ptr %p");
                }
                let goes_on = writer.define("icmp ne i32 %a, 0".into());
                writer.only_if(&goes_on, |writer| {
                    let left = writer.define("sub i32 %a, 1".into());
                    let operation = writer.pick(&["or i32 %b, 0", "add i32 %b, 1", "and i32 %b, 1", "shl i32 %b, 1"]);
                    let number = writer.define(operation.into());
                    let objects = writer.pick(&["ptr %p, ptr %q", "ptr %q, ptr %p"]);
                    let result = writer.define(format!("call i32 {next}(i32 {left}, i32 {number}, {objects})"));
                    writer.add_to_sum(&result);
                });
            });
        }
        self.read(&second);
        let depth = self.define("and i32 %b, 3".into());
        let number = self.small_number();
        let objects = format!("ptr {}, ptr {}", first.pointer, second.pointer);
        let result = self.define(format!("call i32 {}(i32 {depth}, i32 {number}, {objects})", names[0]));
        self.add_to_sum(&result);
        self.read(&second);
    }

    /// A switch whose cases are evenly spaced, or a chain of tests of ranges and of single numbers.
    pub(super) fn choose_by_number(&mut self) {
        let source = self.function.counters.last().cloned().unwrap_or("%a".into());
        let number = self.define(format!("and i32 {source}, 31"));
        let [start, join] = ["start", "join"].map(|name| self.fresh(name));
        let cases: Vec<String> = (0..self.rng.u8(3..=5)).map(|_| self.fresh("case")).collect();
        self.line(format!("br label %{start}"));
        self.label(&start);
        let mut inputs = Vec::new();
        if self.rng.bool() {
            let first = self.rng.i32(-6..4);
            let stride = self.pick(&[2, 3, 4, 6]);
            let edges: String = (0..)
                .zip(&cases)
                .map(|(index, case)| format!(" i32 {}, label %{case}", first + index * stride))
                .collect();
            self.line(format!("switch i32 {number}, label %{join} [{edges} ]"));
            inputs.push(format!("[ 9, %{start} ]"));
            for case in &cases {
                self.label(case);
                self.line(format!("br label %{join}"));
                inputs.push(format!("[ {}, %{case} ]", self.rng.u8(..9)));
            }
        } else {
            for (here, next) in [&start].into_iter().chain(&cases).zip(&cases) {
                let low = self.rng.u8(..12);
                let test = if self.rng.bool() {
                    self.define(format!("icmp eq i32 {number}, {low}"))
                } else {
                    let distance = self.define(format!("add i32 {number}, -{low}"));
                    self.define(format!("icmp ult i32 {distance}, 3"))
                };
                self.line(format!("br i1 {test}, label %{join}, label %{next}"));
                inputs.push(format!("[ 1, %{here} ]"));
                self.label(next);
            }
            self.line("call void @poke()");
            self.line(format!("br label %{join}"));
            inputs.extend(cases.last().map(|last| format!("[ 0, %{last} ]")));
        }
        self.label(&join);
        let chosen = self.define(format!("phi i32 {}", inputs.join(", ")));
        self.add_to_sum(&chosen);
    }
}
