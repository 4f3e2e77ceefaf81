//! Random strict floating-point programs: they change the rounding mode, read and clear the flags, and print a hash of
//! every bit that they compute. Expressions repeat, so that there is much to merge and to hoist.

use std::fmt::Write;

use phinery_ir::Rounding;
use phinery_semantics::Fenv;

/// The edges of `double`, numbers that round, and both kinds of NaN. The first few are the ones that rules look for.
const NUMBERS: [f64; 20] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    2.0,
    0.25,
    3.0,
    0.1,
    -7.5,
    1e-8,
    16777217.0,
    1e300,
    f64::MAX,
    f64::MIN_POSITIVE,
    5e-324,
    -1e-310,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::from_bits(0x7ff8_0000_0000_0000),
    f64::from_bits(0x7ff4_0000_0000_0000),
];
const VARIABLES: usize = 4;
const HELPERS: usize = 3;

/// Which NaN an operation gives is left open, so only whether it is quiet counts.
const PRELUDE: &str = r#"@hash = internal global i64 0
@format = private constant [5 x i8] c"%lx\0A\00"
declare i32 @printf(ptr, ...)
declare i32 @fesetround(i32)
declare i32 @feclearexcept(i32)
declare i32 @fetestexcept(i32)
declare double @sqrt(double)

define internal void @mix(i64 %number) {
  %old = load i64, ptr @hash
  %spread = mul i64 %old, 1099511628211
  %turned = call i64 @llvm.fshl.i64(i64 %spread, i64 %spread, i64 23)
  %new = xor i64 %turned, %number
  store i64 %new, ptr @hash
  ret void
}

define internal void @note(double %number) {
  %bits = bitcast double %number to i64
  %magnitude = and i64 %bits, u0x7fffffffffffffff
  %nan = icmp ugt i64 %magnitude, u0x7ff0000000000000
  %kind = and i64 %bits, u0x7ff8000000000000
  %settled = select i1 %nan, i64 %kind, i64 %bits
  call void @mix(i64 %settled)
  ret void
}
"#;

struct Generator {
    rng: fastrand::Rng,
    fenv: Fenv,
    /// The one mode of a program that never changes it.
    fixed_mode: Option<Rounding>,
    /// A program that does not read the flags may be lax about them.
    reads_flags: bool,
    /// The seeds of earlier expressions.
    expressions: Vec<u64>,
    callable: usize,
    code: String,
    names: usize,
}

pub fn program(seed: u64) -> String {
    let (mut rng, triple) = (fastrand::Rng::with_seed(seed), format!("{}-unknown-linux-gnu", std::env::consts::ARCH));
    let numbers: Vec<_> = NUMBERS.iter().map(|number| format!("double {}", literal(*number))).collect();
    let code =
        format!("target triple = \"{triple}\"\n@numbers = global [20 x double] [{}]\n{PRELUDE}", numbers.join(", "));
    let mut generator = Generator {
        fenv: Fenv::of_triple(triple.as_bytes()).unwrap_or(Fenv::X86),
        fixed_mode: (rng.u8(..4) == 0).then(|| Rounding::ALL[rng.usize(..4)]),
        reads_flags: rng.u8(..4) > 0,
        rng,
        expressions: Vec::new(),
        callable: 0,
        code,
        names: 0,
    };
    (0..HELPERS).for_each(|index| generator.helper(index));
    generator.main();
    generator.code
}

fn literal(number: f64) -> String {
    format!("0x{:016X}", number.to_bits())
}

impl Generator {
    fn line(&mut self, text: &str) {
        _ = writeln!(self.code, "{}{text}", if text.ends_with([':', '{', '}']) { "" } else { "  " });
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn value(&mut self, text: &str) -> String {
        let name = self.name("%t");
        self.line(&format!("{name} = {text}"));
        name
    }

    fn helper(&mut self, index: usize) {
        let inlining = if self.rng.bool() { "noinline" } else { "" };
        self.line(&format!("\ndefine internal double @helper{index}(double %a, double %b) strictfp {inlining} {{"));
        self.declare_variables(&["%a", "%b"]);
        self.statements(3, 1);
        let result = self.expression();
        self.line(&format!("ret double {result}"));
        self.line("}");
        self.callable += 1;
    }

    fn main(&mut self) {
        self.line("\ndefine i32 @main() strictfp {");
        self.declare_variables(&[]);
        self.fixed_mode.into_iter().for_each(|mode| self.set_mode(mode));
        for _ in 0..6 {
            self.statements(6, 2);
            self.read_flags();
            let hash = self.value("load i64, ptr @hash");
            self.value(&format!("call i32 (ptr, ...) @printf(ptr @format, i64 {hash}) strictfp"));
        }
        self.line("ret i32 0");
        self.line("}");
    }

    fn declare_variables(&mut self, arguments: &[&str]) {
        (0..VARIABLES).for_each(|index| self.line(&format!("%v{index} = alloca double")));
        for index in 0..VARIABLES {
            let start = arguments.get(index).map_or_else(|| self.hidden_number(), |argument| argument.to_string());
            self.line(&format!("store double {start}, ptr %v{index}"));
        }
    }

    /// A number that the optimizer cannot see.
    fn hidden_number(&mut self) -> String {
        let index = self.rng.usize(..NUMBERS.len());
        self.value(&format!("load volatile double, ptr getelementptr (double, ptr @numbers, i64 {index})"))
    }

    fn statements(&mut self, most: usize, depth: u32) {
        (0..self.rng.usize(1..=most)).for_each(|_| self.statement(depth));
    }

    fn statement(&mut self, depth: u32) {
        let variable = self.rng.usize(..VARIABLES);
        match self.rng.u8(..16) {
            0 | 1 if self.fixed_mode.is_none() => {
                let mode = Rounding::ALL[self.rng.usize(..4)];
                self.set_mode(mode);
            }
            2 => self.read_flags(),
            3 | 4 => {
                let all = self.fenv.exceptions_number(!0);
                self.read_flags();
                self.value(&format!("call i32 @feclearexcept(i32 {all}) strictfp"));
            }
            5 | 6 if depth > 0 => self.branch(depth - 1),
            7 | 8 if depth > 0 => self.repeat(depth - 1),
            9 => drop(self.expression()),
            10 => {
                let number = self.hidden_number();
                self.line(&format!("store double {number}, ptr %v{variable}"));
            }
            11 if self.callable > 0 => {
                let (helper, a, b) = (self.rng.usize(..self.callable), self.expression(), self.expression());
                let result = self.value(&format!("call double @helper{helper}(double {a}, double {b}) strictfp"));
                self.line(&format!("call void @note(double {result}) strictfp"));
            }
            kind => {
                let result = self.expression();
                self.line(&format!("call void @note(double {result}) strictfp"));
                if kind == 12 {
                    self.line(&format!("store double {result}, ptr %v{variable}"));
                }
            }
        }
    }

    fn set_mode(&mut self, mode: Rounding) {
        let mut number = self.fenv.mode_number(mode).unwrap_or(0).to_string();
        match self.rng.u8(..4) {
            0 => return self.line(&format!("call void @llvm.set.rounding(i32 {}) strictfp", mode as u8)),
            1 => {
                let zero = self.value("load volatile i32, ptr @numbers");
                number = self.value(&format!("or i32 {zero}, {number}"));
            }
            _ => {}
        }
        self.value(&format!("call i32 @fesetround(i32 {number}) strictfp"));
    }

    fn read_flags(&mut self) {
        if self.reads_flags {
            let flags =
                self.value(&format!("call i32 @fetestexcept(i32 {}) strictfp", self.fenv.exceptions_number(!0)));
            let wide = self.value(&format!("zext i32 {flags} to i64"));
            self.line(&format!("call void @mix(i64 {wide}) strictfp"));
        }
    }

    fn branch(&mut self, depth: u32) {
        let mut rng = self.rng.fork();
        let (condition, [yes, no, join]) = (self.test(&mut rng, 0), ["yes", "no", "join"].map(|name| self.name(name)));
        self.line(&format!("br i1 {condition}, label %{yes}, label %{no}"));
        for arm in [yes, no] {
            self.line(&format!("{arm}:"));
            self.statements(2, depth);
            self.line(&format!("br label %{join}"));
        }
        self.line(&format!("{join}:"));
    }

    /// A loop of up to two rounds, whose count the optimizer cannot see.
    fn repeat(&mut self, depth: u32) {
        let [before, head, body, latch, exit] = ["before", "head", "body", "latch", "exit"].map(|name| self.name(name));
        let (zero, rounds, next) =
            (self.value("load volatile i32, ptr @numbers"), self.rng.u8(..3), self.name("%next"));
        self.line(&format!("br label %{before}\n{before}:"));
        self.line(&format!("br label %{head}\n{head}:"));
        let counter = self.value(&format!("phi i32 [ {zero}, %{before} ], [ {next}, %{latch} ]"));
        let goes_on = self.value(&format!("icmp slt i32 {counter}, {rounds}"));
        self.line(&format!("br i1 {goes_on}, label %{body}, label %{exit}\n{body}:"));
        self.statements(3, depth);
        self.line(&format!("br label %{latch}\n{latch}:"));
        self.line(&format!("{next} = add i32 {counter}, 1"));
        self.line(&format!("br label %{head}\n{exit}:"));
    }

    fn expression(&mut self) -> String {
        if self.expressions.is_empty() || self.rng.u8(..5) < 2 {
            self.expressions.push(self.rng.u64(..));
        }
        let back = self.rng.usize(..self.expressions.len().min(3));
        self.term(&mut fastrand::Rng::with_seed(self.expressions[self.expressions.len() - 1 - back]), 2)
    }

    fn constrained(&mut self, ty: &str, name: &str, arguments: &str, names_mode: bool) -> String {
        let mode = self.fixed_mode.map_or("dynamic", Rounding::name);
        let mode = if names_mode { format!(", metadata !\"round.{mode}\"") } else { String::new() };
        let exceptions = ["strict", "maytrap", "ignore"][if self.reads_flags { 0 } else { self.rng.usize(..3) }];
        self.value(&format!(
            "call {ty} @llvm.experimental.constrained.{name}({arguments}{mode}, metadata !\"fpexcept.{exceptions}\") strictfp"
        ))
    }

    fn test(&mut self, rng: &mut fastrand::Rng, depth: u32) -> String {
        let (a, b) = (self.term(rng, depth), self.term(rng, 0));
        if rng.u8(..4) == 0 {
            return self.value(&format!("call i1 @llvm.is.fpclass.f64(double {a}, i32 {}) strictfp", rng.u32(1..1023)));
        }
        let predicate = phinery_ir::FloatPredicate::ALL[rng.usize(1..15)].name();
        let name = if rng.bool() { "fcmp.f64" } else { "fcmps.f64" };
        self.constrained("i1", name, &format!("double {a}, double {b}, metadata !\"{predicate}\""), false)
    }

    fn term(&mut self, rng: &mut fastrand::Rng, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1).filter(|_| rng.u8(..6) > 0) else {
            return match rng.u8(..5) {
                0 => literal(NUMBERS[rng.usize(..NUMBERS.len())]),
                1 => literal(NUMBERS[rng.usize(..6)]),
                _ => self.value(&format!("load double, ptr %v{}", rng.usize(..VARIABLES))),
            };
        };
        let a = self.term(rng, depth);
        let one = format!("double {a}");
        match rng.u8(..18) {
            0 => self.value(&format!("fneg {one}")),
            1 => self.value(&format!("call double @llvm.fabs.f64({one}) strictfp")),
            2 => self.value(&format!("call double @sqrt({one}) strictfp")),
            3 => self.constrained("double", if rng.bool() { "sqrt.f64" } else { "rint.f64" }, &one, true),
            4 => {
                let narrow = self.constrained("float", "fptrunc.f32.f64", &one, true);
                self.constrained("double", "fpext.f64.f32", &format!("float {narrow}"), false)
            }
            5 => {
                let bits = self.value(&format!("bitcast {one} to i64"));
                let exponent = self.value(&format!("and i64 {bits}, u0x7ff0000000000000"));
                let shifted = self.value(&format!("lshr i64 {exponent}, {}", rng.u8(..60)));
                let number = self.value(&format!("sub i64 {shifted}, {}", rng.u8(..3)));
                self.constrained("double", "sitofp.f64.i64", &format!("i64 {number}"), true)
            }
            6 => {
                let (condition, b) = (self.test(rng, depth), self.term(rng, 0));
                self.value(&format!("select i1 {condition}, {one}, double {b}"))
            }
            7 => {
                let (b, c) = (self.term(rng, 0), self.term(rng, 0));
                self.constrained("double", "fma.f64", &format!("{one}, double {b}, double {c}"), true)
            }
            kind => {
                let b = if kind == 8 { a } else { self.term(rng, depth) };
                let name = ["fadd.f64", "fsub.f64", "fmul.f64", "fdiv.f64"][rng.usize(..4)];
                self.constrained("double", name, &format!("{one}, double {b}"), true)
            }
        }
    }
}
