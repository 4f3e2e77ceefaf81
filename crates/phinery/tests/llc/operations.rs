//! Every operation on every kind of type, at edge values: the processor must compute what the interpreter does.
//!
//! A case is a few lines of IR that compute `%r` from `%a`, `%b` and `%c`, and that steer clear of poison. In them `T` is
//! the type, `B` that of its comparisons, and `(5)` a number in each lane.

use std::fmt::Write;

use crate::shell::Project;
use crate::{PROCESSORS, assert_same_lines};

/// How many edge values each type has.
const EDGES: usize = 12;
const MAX_LANES: usize = 32;

#[derive(Clone, Copy)]
struct Type {
    lane: &'static str,
    /// Zero for a scalar.
    lanes: usize,
}

impl Type {
    fn all(list: &'static str) -> impl Iterator<Item = Self> + Clone {
        list.split_whitespace().map(|word| match word.split_once('*') {
            Some((lanes, lane)) => Self { lane, lanes: lanes.parse().unwrap() },
            None => Self { lane: word, lanes: 0 },
        })
    }

    fn of(self, lane: &str) -> String {
        if self.lanes == 0 { lane.into() } else { format!("<{} x {lane}>", self.lanes) }
    }

    fn is_float(self) -> bool {
        !self.lane.starts_with('i')
    }

    /// The bits of the exponent and of the significand.
    fn fields(self) -> (u32, u32) {
        match self.lane {
            "half" => (5, 10),
            "bfloat" => (8, 7),
            "float" => (8, 23),
            "double" => (11, 52),
            "x86_fp80" => (15, 64),
            _ => (15, 112),
        }
    }

    fn bits(self) -> u32 {
        if self.is_float() { 1 + self.fields().0 + self.fields().1 } else { self.lane[1..].parse().unwrap() }
    }

    fn stored_bits(self) -> u32 {
        self.bits().next_power_of_two().max(8)
    }

    fn edges(self) -> [i128; EDGES] {
        const MIXED: i128 = 0x3c6e_f372_fe94_f82b_a54f_f53a_5f1d_36f1;
        if !self.is_float() {
            let max = i128::MAX >> (128 - self.bits().min(128));
            return [0, 1, -1, max, !max, 2, MIXED, 7, !max + 1, -MIXED >> 3, max / 2 + 1, -100];
        }
        let (exponent, significand) = self.fields();
        let (bias, top) = ((1 << (exponent - 1)) - 1, (1 << exponent) - 1);
        let fraction = significand - u32::from(self.lane == "x86_fp80");
        let float = |sign: i128, biased: i128, bits: i128| {
            let explicit_one = i128::from(fraction < significand && biased > 0) << fraction;
            (sign << exponent | biased) << significand | explicit_one | bits & ((1 << fraction) - 1)
        };
        let (half, large) = (1 << (fraction - 1), (bias + i128::from(fraction) + 9).min(top - 2));
        [
            (0, 0, 0),
            (1, 0, 0),
            (0, bias, 0),
            (1, bias + 1, half / 2),
            (0, top, 0),
            (0, top, half),
            (0, 0, 1),
            (0, top - 1, -1),
            (0, bias - 2, MIXED),
            (1, bias + 5, MIXED >> 7),
            (0, large, MIXED),
            (0, bias - 1, -1),
        ]
        .map(|(sign, biased, bits)| float(sign, biased, bits))
    }

    /// Replaces `T`, `B` and the numbers in parentheses.
    fn expand(self, text: &str) -> String {
        let word = |word: &str| {
            let bare = word.trim_end_matches([',', ')']);
            let end = &word[bare.len()..];
            match bare.strip_prefix('(').filter(|number| number.parse::<f64>().is_ok()) {
                Some(number) if self.lanes == 0 => format!("{number}{}", &end[1..]),
                Some(number) => format!("splat ({} {number}){}", self.lane, &end[1..]),
                None if bare.ends_with('T') => format!("{}{}{end}", &bare[..bare.len() - 1], self.of(self.lane)),
                None if bare == "B" => format!("{}{end}", self.of("i1")),
                None => word.into(),
            }
        };
        text.split(' ').map(word).collect::<Vec<_>>().join(" ")
    }
}

#[derive(Default)]
struct Program {
    tables: std::collections::BTreeMap<&'static str, String>,
    functions: String,
    main: String,
    count: usize,
}

impl Program {
    fn add(&mut self, ty: Type, result: Type, case: &str) {
        let stored = format!("i{}", ty.stored_bits());
        self.tables.entry(ty.lane).or_insert_with(|| {
            let number = |edge: i128| {
                if ty.stored_bits() < 128 { edge << (128 - ty.stored_bits()) >> (128 - ty.stored_bits()) } else { edge }
            };
            let edges: Vec<String> = ty
                .edges()
                .iter()
                .cycle()
                .take(EDGES + MAX_LANES)
                .map(|&edge| format!("{stored} {}", number(edge)))
                .collect();
            format!("@{} = constant [{} x {stored}] [{}]\n", ty.lane, edges.len(), edges.join(", "))
        });
        let mut body = String::new();
        for name in ["a", "b", "c"] {
            writeln!(body, "%{name}.at = getelementptr {stored}, ptr @{}, i32 %{name}.index", ty.lane).unwrap();
            let exact = ty.of(&format!("i{}", ty.bits()));
            let read = if ty.bits() == ty.stored_bits() {
                format!("%{name} = load T, ptr %{name}.at, align 1\n")
            } else {
                let whole = ty.of(&stored);
                format!(
                    "%{name}.whole = load {whole}, ptr %{name}.at, align 1\n%{name}.bits = trunc {whole} %{name}.whole to {exact}\n%{name} = bitcast {exact} %{name}.bits to T \n"
                )
            };
            body += &ty.expand(&read);
        }
        body += &ty.expand(&case.replace("; ", " \n "));
        // The payload of a NaN is unspecified.
        let bits = result.of(&format!("i{}", result.bits()));
        body += &result.expand(&if result.is_float() {
            format!(" \n%nan = fcmp uno T %r, %r \n%raw = bitcast T %r to {bits} \n%bits = select B %nan, {bits} zeroinitializer, {bits} %raw\n")
        } else {
            " \n%bits = freeze T %r\n".into()
        });
        let whole = result.of(&format!("i{}", result.stored_bits()));
        let widen = if whole == bits { "bitcast" } else { "zext" };
        let words = (result.stored_bits() as usize * result.lanes.max(1)).div_ceil(64);
        let (number, name) = (self.count, format!("{}: {case}", ty.of(ty.lane)));
        writeln!(self.functions, "@name{number} = constant [{} x i8] c\"{name}\\00\"", name.len() + 1).unwrap();
        writeln!(
            self.functions,
            "define void @case{number}(i32 %a.index, i32 %b.index, i32 %c.index, ptr %out) {{\n{body}"
        )
        .unwrap();
        writeln!(
            self.functions,
            "%whole = {widen} {bits} %bits to {whole}\nstore {whole} %whole, ptr %out, align 1\nret void\n}}"
        )
        .unwrap();
        // A vector's lanes go through the values of `%a` by themselves.
        let step = ty.lanes.clamp(1, EDGES);
        writeln!(self.main, "call void @try(ptr @case{number}, ptr @name{number}, i32 {words}, i32 {step})").unwrap();
        self.count += 1;
    }

    fn check(self) {
        let tables: String = self.tables.into_values().collect();
        let text = format!(
            "{}\n{tables}{}\ndefine i32 @main() {{\n{}ret i32 0\n}}\n",
            include_str!("operations.ll"),
            self.functions,
            self.main
        );
        let project = Project::new();
        let expected = project.add("cases.ll", &text).quietly("phinery run cases.ll");
        assert_eq!(expected.lines().count(), self.count);
        for processor in PROCESSORS {
            let line = format!(
                "phinery llc -verify-each -mcpu={processor} -filetype=obj cases.ll && cc cases.o -lm && ./a.out"
            );
            assert_same_lines(&project.quietly(&line), &expected, processor);
        }
    }
}

const INTEGERS: &str = "i1 i8 i13 i16 i32 i40 i64 i96 i128 i192 i256";
const INTEGER_VECTORS: &str = "16*i8 8*i16 4*i32 2*i64 32*i8 16*i16 8*i32 4*i64 4*i8 3*i32 8*i1 2*i24";
const FLOATS: &str = "half float double x86_fp80 fp128";
const FLOAT_VECTORS: &str = "4*float 2*double 8*float 4*double 2*float 3*double 4*half";

fn intrinsic(name: &str, operands: &str) -> String {
    format!("%r = call T @llvm.{name}({operands})")
}

fn check_integers(types: &'static str) {
    let mut program = Program::default();
    for ty in Type::all(types) {
        let width = ty.bits();
        let mut cases = Vec::new();
        for op in ["add", "sub", "mul", "and", "or", "xor"] {
            cases.push(format!("%r = {op} T %a, %b"));
        }
        for name in ["smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"] {
            cases.push(intrinsic(name, "T %a, T %b"));
        }
        cases.extend(["ctpop", "bitreverse"].map(|name| intrinsic(name, "T %a")));
        cases.extend(["ctlz", "cttz", "abs"].map(|name| intrinsic(name, "T %a, i1 false")));
        cases.extend(
            ["fshl", "fshr"]
                .into_iter()
                .flat_map(|name| ["T %a, T %b, T %c", "T %a, T %a, T %b"].map(|operands| intrinsic(name, operands))),
        );
        cases.extend((width % 16 == 0).then(|| intrinsic("bswap", "T %a")));
        for predicate in ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"] {
            cases.push(format!("%p = icmp {predicate} T %a, %b; %r = select B %p, T %c, T %a"));
            program.add(ty, Type { lane: "i1", ..ty }, &format!("%r = icmp {predicate} T %a, zeroinitializer"));
        }
        for name in ["sadd", "uadd", "ssub", "usub", "smul", "umul"] {
            let pair = format!("%p = call {{ T, B }} @llvm.{name}.with.overflow(T %a, T %b)");
            cases.push(format!("{pair}; %v = extractvalue {{ T, B }} %p, 0; %o = extractvalue {{ T, B }} %p, 1; %r = select B %o, T %c, T %v"));
        }
        if width > 1 {
            for op in ["shl", "lshr", "ashr"] {
                cases.push(format!("%n = urem T %b, ({width}); %r = {op} T %a, %n"));
                cases.extend([1, width / 2, width - 1].map(|count| format!("%r = {op} T %a, ({count})")));
            }
            for op in ["udiv", "urem", "sdiv", "srem"] {
                cases.push(format!(
                    "%m = add T %b, (1); %p = icmp ult T %m, (2); %d = select B %p, T (3), T %b; %r = {op} T %a, %d"
                ));
                cases.extend([7, 10, 16, -3, -128].map(|divisor| format!("%r = {op} T %a, ({divisor})")));
            }
            cases.extend([3, 9, 24, -2, 100].map(|factor| format!("%r = mul T %a, ({factor})")));
            cases.extend(
                ["fshl", "fshr"].into_iter().flat_map(|name| {
                    ["T %a, T %b, T (5)", "T %a, T %a, T (8)"].map(|operands| intrinsic(name, operands))
                }),
            );
            cases.extend(["scmp", "ucmp"].map(|name| intrinsic(name, "T %a, T %b")));
            cases.extend(
                ["sshl.sat", "ushl.sat"]
                    .map(|name| format!("%n = urem T %b, ({width}); {}", intrinsic(name, "T %a, T %n"))),
            );
        }
        cases.iter().for_each(|case| program.add(ty, ty, case));
    }
    program.check();
}

#[test]
fn integers() {
    check_integers(INTEGERS);
}

#[test]
fn integer_vectors() {
    check_integers(INTEGER_VECTORS);
}

#[test]
fn floats() {
    let mut program = Program::default();
    for ty in Type::all(FLOATS).chain(Type::all(FLOAT_VECTORS)) {
        let mut cases = vec!["%r = fneg T %a".into(), intrinsic("copysign", "T %a, T %b")];
        cases.extend(["fadd", "fsub", "fmul", "fdiv", "frem"].map(|op| format!("%r = {op} T %a, %b")));
        let unary = ["fabs", "sqrt", "floor", "ceil", "trunc", "rint", "nearbyint", "round", "roundeven"];
        cases.extend(unary.map(|name| intrinsic(name, "T %a")));
        cases.extend(["minimum", "maximum", "minimumnum", "maximumnum"].map(|name| intrinsic(name, "T %a, T %b")));
        // These may give either zero.
        let without_sign = |name| format!("%m = call T @llvm.{name}(T %a, T %b); %r = fadd T %m, zeroinitializer");
        cases.extend(["minnum", "maxnum"].map(without_sign));
        cases.push(intrinsic("fma", "T %a, T %b, T %c"));
        for predicate in
            ["oeq", "one", "olt", "ole", "ogt", "oge", "ord", "ueq", "une", "ult", "ule", "ugt", "uge", "uno"]
        {
            cases.push(format!("%p = fcmp {predicate} T %a, %b; %r = select B %p, T %a, T %b"));
            program.add(ty, Type { lane: "i1", ..ty }, &format!("%r = fcmp {predicate} T %a, %b"));
        }
        for mask in [3, 0x60, 0x90, 0x108, 0x204, 0x1f8, 0x2a] {
            program.add(ty, Type { lane: "i1", ..ty }, &format!("%r = call B @llvm.is.fpclass(T %a, i32 {mask})"));
        }
        cases.iter().for_each(|case| program.add(ty, ty, case));
    }
    program.check();
}

#[test]
fn conversions() {
    let mut program = Program::default();
    for lanes in [0, 2, 4, 16] {
        let list = if lanes == 0 {
            "i1 i8 i16 i32 i40 i64 i128 half float double x86_fp80 fp128"
        } else {
            "i1 i8 i16 i32 i64 half float double"
        };
        let types = Type::all(list).map(|ty| Type { lanes, ..ty });
        for (from, to) in types.clone().flat_map(|from| types.clone().map(move |to| (from, to))) {
            let result = to.of(to.lane);
            let ops: &[&str] = match (from.is_float(), to.is_float(), from.bits().cmp(&to.bits())) {
                (false, true, _) => &["sitofp", "uitofp"],
                (true, false, _) => &["fptosi", "fptoui"],
                (_, _, std::cmp::Ordering::Equal) => &[],
                (false, _, std::cmp::Ordering::Less) => &["zext", "sext"],
                (false, _, _) => &["trunc"],
                (true, _, std::cmp::Ordering::Less) => &["fpext"],
                (true, _, _) => &["fptrunc"],
            };
            for op in ops {
                let saturating = format!("call {result} @llvm.{op}.sat(T %a)");
                if !op.starts_with("fpto") {
                    program.add(from, to, &format!("%r = {op} T %a to {result}"));
                    continue;
                }
                program.add(from, to, &format!("%r = {saturating}"));
                // What comes back unchanged from the saturating conversion is in range.
                let back = if *op == "fptosi" { "sitofp" } else { "uitofp" };
                let half = format!("%s = {saturating}; %h = and {result} %s, zeroinitializer");
                let in_range =
                    format!("%f = {back} {result} %s to T; %t = call T @llvm.trunc(T %a); %p = fcmp oeq T %f, %t");
                let is_finite = "%q = call B @llvm.is.fpclass(T %a, i32 504); %k = and B %p, %q";
                program.add(from, to, &format!("{half}; {in_range}; {is_finite}; %v = {op} T %a to {result}; %r = select B %k, {result} %v, {result} %h"));
            }
        }
    }
    program.check();
}

#[test]
fn lanes() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut program = Program::default();
    for ty in Type::all(INTEGER_VECTORS).chain(Type::all(FLOAT_VECTORS)) {
        let (count, lane) = (ty.lanes, ty.lane);
        for round in 0..40 {
            let length = [count, count, count, count.div_ceil(2), 2 * count][round % 5];
            let (start, stride, group) = (rng.usize(..2 * count), rng.usize(..4), 1 << rng.u32(..3));
            let sources = count << rng.u32(..2);
            let groups: Vec<usize> = (0..length).map(|_| rng.usize(..sources)).collect();
            let pick = |index: usize| match round / 5 {
                0 => start + stride * index,
                1 => start / group * group + index / 2 + index % 2 * count,
                2 => index + groups[index / group] % 2 * count,
                3 => index ^ (start % count),
                4 | 5 => groups[index / group] / group * group + index % group,
                _ => groups[index],
            };
            let mask: Vec<String> = (0..length).map(|index| format!("i32 {}", pick(index) % (2 * count))).collect();
            let second = if round % 3 == 0 { "zeroinitializer" } else { "%b" };
            program.add(
                ty,
                Type { lanes: length, ..ty },
                &format!("%r = shufflevector T %a, T {second}, <{length} x i32> <{}>", mask.join(", ")),
            );
        }
        let scalar = Type { lanes: 0, ..ty };
        for index in ["0", "1", &(count - 1).to_string(), "%i"] {
            let chosen = format!("%i = urem i32 %c.index, {count}; %e = extractelement T %b, i32 {index}");
            program.add(ty, scalar, &format!("{chosen}; %r = freeze {lane} %e"));
            program.add(ty, ty, &format!("{chosen}; %r = insertelement T %a, {lane} %e, i32 {index}"));
        }
        let reductions: &[&str] =
            if ty.is_float() { &[] } else { &["add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"] };
        for name in reductions {
            program.add(ty, scalar, &format!("%r = call {lane} @llvm.vector.reduce.{name}(T %b)"));
        }
        let compare = if ty.is_float() { "fcmp olt" } else { "icmp slt" };
        let as_number = format!("%p = {compare} T %a, %b; %m = bitcast B %p to i{count}; %r = zext i{count} %m to i64");
        program.add(ty, Type { lane: "i64", lanes: 0 }, &as_number);
    }
    program.check();
}
