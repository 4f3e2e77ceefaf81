//! Scalar evolution against the interpreter, on every input of small loops: each exact count is checked as the loop
//! runs, and `-O2` may only refine what the loop returns.

use phinery_ir::{Module, Type};
use phinery_opt::{Level, Options, Pipeline};
use phinery_semantics::interpreter::{Ending, FaultKind, Interpreter, Scalar};

const PREDICATES: [&str; 10] = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];

/// A loop over `%x`, which starts at `%a`. It returns its number of iterations plus the last `%x`.
fn source(width: u32, next: &str, test: &str, attributes: &str) -> String {
    format!(
        "define i32 @f(iN %a, iN %b, iN %c) {attributes} {{
         entry:
           br label %loop
         loop:
           %n = phi i32 [ 0, %entry ], [ %n.next, %loop ]
           %x = phi iN [ %a, %entry ], [ %next, %loop ]
           %y = phi iN [ %b, %entry ], [ %y.next, %loop ]
           %n.next = add i32 %n, 256
           %y.next = add iN %y, -1
           {next}
           {test}
           br i1 %go, label %loop, label %exit
         exit:
           %last = zext iN %x to i32
           %result = add i32 %n.next, %last
           ret i32 %result
         }}"
    )
    .replace("iN", &format!("i{width}"))
}

/// The same loop, entered only if all these comparisons hold. In them `iN` is `i3`.
fn guarded(source: &str, comparisons: &[&str]) -> String {
    let guard = |(index, comparison): (usize, &&str)| {
        let comparison = comparison.replace("iN", "i3");
        format!("%ok{index} = icmp {comparison}\nbr i1 %ok{index}, label %on{index}, label %skip\non{index}:\n")
    };
    let guards: String = comparisons.iter().enumerate().map(guard).collect();
    let source = source.replace("%entry ]", &format!("%on{} ]", comparisons.len() - 1));
    source.replace("br label %loop", &format!("{guards}br label %loop\nskip:\nret i32 0"))
}

fn after(source: &str, pipeline: &Pipeline) -> Module {
    let mut module = phinery_text::parse(source.as_bytes()).unwrap();
    phinery_opt::run(&mut module, pipeline, Options { verify_each: true, ..Options::default() }).unwrap();
    module
}

fn outcome(module: &Module, args: &[Scalar]) -> Result<Option<String>, FaultKind> {
    match Interpreter::new(module).step_limit(3000).call(module.find("f").unwrap(), args).ending {
        Ok(Ending::Returned { value, poison: None }) => Ok(Some(value[0].to_string())),
        Ok(_) => Ok(None),
        Err(fault) => Err(fault.kind),
    }
}

/// Returns whether the loop has an exact count.
fn check(source: &str, width: u32, bounds: &[u32]) -> bool {
    let [plain, checked, replaced] = ["", "check-trip-counts", "version-loops,replace-loops"]
        .map(|passes| after(source, &Pipeline::parse(passes).unwrap()));
    let optimized = after(source, &Pipeline::for_level(Level::O2));
    let thirds = if source.matches("%c").count() > 1 { bounds } else { &[0] };
    for (a, &b, &c) in
        (0..1u32 << width).flat_map(|a| bounds.iter().flat_map(move |b| thirds.iter().map(move |c| (a, b, c))))
    {
        let args = [a, b, c].map(|number| Scalar::new(Type::int(width), number));
        match outcome(&plain, &args) {
            expected @ Ok(Some(_)) => {
                assert_eq!(outcome(&checked, &args), expected, "a wrong count on {a}, {b}, {c}:\n{source}");
                assert_eq!(outcome(&replaced, &args), expected, "a wrong closed form on {a}, {b}, {c}:\n{source}");
                assert_eq!(outcome(&optimized, &args), expected, "-O2 is wrong on {a}, {b}, {c}:\n{source}");
            }
            Err(FaultKind::LimitReached) if !source.contains("mustprogress") => {
                assert_eq!(
                    outcome(&optimized, &args),
                    Err(FaultKind::LimitReached),
                    "an endless loop ends on {a}, {b}, {c}:\n{source}"
                );
            }
            _ => {}
        }
    }
    String::from_utf8_lossy(&phinery_text::print(&checked)).contains("call void @phinery.check_trip_count")
}

#[test]
fn affine_counts_hold() {
    let (mut counted, every) = (0, [0, 1, 2, 3, 4, 5, 6, 7]);
    for step in ["1", "-1", "2", "-2", "3", "%c"] {
        for (flags, attributes) in [("", ""), ("", "mustprogress"), ("nuw", ""), ("nsw", "")] {
            for (predicate, operands) in PREDICATES
                .into_iter()
                .flat_map(|each| ["%x, %b", "%next, %b", "%x, %y"].map(|operands| (each, operands)))
            {
                let (next, test) =
                    (format!("%next = add {flags} iN %x, {step}"), format!("%go = icmp {predicate} iN {operands}"));
                counted += usize::from(check(&source(3, &next, &test, attributes), 3, &every));
            }
        }
    }
    assert!(counted >= 200, "only {counted} loops were counted");
}

#[test]
fn counts_of_two_tests_hold() {
    let joins = ["and i1 %p, %q", "or i1 %p, %q", "select i1 %p, i1 %q, i1 false", "select i1 %p, i1 true, i1 %q"];
    let mut counted = 0;
    for (join, next) in joins
        .into_iter()
        .flat_map(|join| ["add iN %x, 1", "add nuw iN %x, 2", "add nsw iN %x, 1"].map(|next| (join, next)))
    {
        for (first, second) in [("ne", "ult"), ("slt", "ne"), ("ule", "sle")] {
            let test = format!("%p = icmp {first} iN %x, %b\n%q = icmp {second} iN %next, %c\n%go = {join}");
            counted +=
                usize::from(check(&source(3, &format!("%next = {next}"), &test, ""), 3, &[0, 1, 2, 3, 4, 5, 6, 7]));
        }
    }
    assert!(counted >= 6, "only {counted} loops were counted");
}

#[test]
fn counts_of_shifts_and_bit_tricks_hold() {
    let changes = [
        "%next = lshr iN %x, 1",
        "%next = lshr iN %x, 3",
        "%next = udiv iN %x, 10",
        "%next = shl iN %x, 2",
        "%less = add iN %x, -1\n%next = and iN %x, %less",
        "%next = call iN @llvm.usub.sat.iN(iN %x, iN 7)",
    ];
    for next in changes {
        for tested in ["%x", "%next"] {
            let source = |test: &str| source(8, next, &format!("%go = icmp {}", test.replace("%x", tested)), "");
            assert!(check(&source("ne iN %x, 0"), 8, &[0]), "no count for {next}");
            for test in ["ugt iN %x, 9", "uge iN %x, 16", "sgt iN %x, 0", "ult iN %x, 100"] {
                check(&source(test), 8, &[0]);
            }
        }
    }
}

#[test]
fn counts_of_cursors_hold() {
    let every = [0, 1, 2, 3, 4, 5, 6, 7];
    let turns = [
        "%end = icmp eq iN %more, %c\n%next = select i1 %end, iN 0, iN %more",
        "%end = icmp eq iN %x, %c\n%next = select i1 %end, iN 1, iN %more",
        "%on = icmp ult iN %more, %c\n%next = select i1 %on, iN %more, iN 0",
        "%end = icmp uge iN %x, %c\n%next = select i1 %end, iN 0, iN %more",
        "%next = urem iN %more, %c",
        "%next = and iN %more, 3 ; %c",
    ];
    for (turn, tested) in turns.into_iter().flat_map(|turn| ["%x", "%next"].map(|tested| (turn, tested))) {
        let open = source(3, &format!("%more = add iN %x, 1\n{turn}"), &format!("%go = icmp ne iN {tested}, %b"), "");
        check(&open, 3, &every);
        let bounds = ["ult iN %a, %c", "ult iN %b, %c", "ule iN %c, 3", "ugt iN %a, 0", "ugt iN %b, 0"];
        assert!(check(&guarded(&open, &bounds), 3, &every), "no count for {turn}");
        check(&guarded(&open, &bounds[..2]), 3, &every);
    }
}

#[test]
fn counts_of_steps_that_depend_on_the_test_hold() {
    let steps = [
        "%step = zext i1 %on to iN\n%next = add nuw iN %x, %step",
        "%more = add iN %x, 1\n%next = select i1 %on, iN %more, iN %x",
    ];
    for (step, predicate) in steps.into_iter().flat_map(|step| ["ult", "slt", "ule"].map(|each| (step, each))) {
        for second in ["ule iN %next, %b", "sle iN %next, %b", "ne iN %next, %c"] {
            let test = format!("%also = icmp {second}\n%go = select i1 %on, i1 %also, i1 false");
            let is_counted = check(
                &source(3, &format!("%on = icmp {predicate} iN %x, %b\n{step}"), &test, ""),
                3,
                &[0, 1, 2, 3, 4, 5, 6, 7],
            );
            assert!(is_counted || predicate == "ule", "no count for {step}");
        }
    }
}

#[test]
fn counts_of_strides_that_divide_hold() {
    for tested in ["%x", "%next"] {
        let open = source(4, "%next = add iN %x, %c", &format!("%go = icmp ne iN {tested}, %b"), "");
        let open = open.replace(
            "entry:",
            "entry:\n%gap = sub i4 %b, %a\n%some = call i4 @llvm.umax.i4(i4 %c, i4 1)\n%rest = urem i4 %gap, %some",
        );
        let bounds = ["ne iN %c, 0", "eq iN %rest, 0", "ne iN %gap, 0"].map(|bound| bound.replace("iN", "i4"));
        let every: Vec<u32> = (0..16).collect();
        assert!(check(&guarded(&open, &bounds.each_ref().map(String::as_str)), 4, &every), "no count for {tested}");
    }
}

#[test]
fn counts_of_two_shrinking_values_hold() {
    let tests = [
        "%go = icmp ne iN %x, %y",
        "%go = icmp ne iN %next, %y.next",
        "%both = and iN %x, %y\n%go = icmp ne iN %both, 0",
        "%any = or iN %next, %y.next\n%go = icmp ne iN %any, 0",
        "%p = icmp ne iN %x, 0\n%q = icmp ne iN %y.next, 0\n%go = select i1 %p, i1 true, i1 %q",
        "%p = icmp ne iN %y, 0\n%q = icmp ult i32 %n, 700\n%go = or i1 %p, %q",
    ];
    let every: Vec<u32> = (0..16).collect();
    for test in tests {
        let source = source(4, "%next = lshr iN %x, 1", test, "").replace("add i4 %y, -1", "lshr i4 %y, 1");
        assert!(check(&source, 4, &every), "no count for {test}");
    }
}

/// One kind of progress: `step` defines `%next` from `%x`, and `test` defines `%go` from `TESTED`.
struct Progress {
    start: &'static str,
    step: &'static str,
    test: &'static str,
    /// The loop is entered only if this holds.
    guard: &'static str,
}

const fn progress(start: &'static str, step: &'static str, test: &'static str, guard: &'static str) -> Progress {
    Progress { start, step, test, guard }
}

const ALWAYS: &str = "eq iN 0, 0";

const PROGRESSES: [Progress; 21] = [
    progress("%a", "%next = add iN %x, 1", "%go = icmp slt iN TESTED, %b", ALWAYS),
    progress("%a", "%next = add iN %x, -3", "%go = icmp uge iN TESTED, %b", "ugt iN %b, 2"),
    progress("%a", "%next = add iN %x, 3", "%go = icmp ne iN TESTED, %b", ALWAYS),
    progress("%a", "%next = add iN %x, 1", "%go = icmp ugt iN TESTED, %b", ALWAYS),
    progress("%a", "%next = add iN %x, %b", "%sum = add iN TESTED, %b\n%go = icmp uge iN %sum, TESTED", "ne iN %b, 0"),
    progress("%a", "%next = call iN @llvm.usub.sat.iN(iN %x, iN %b)", "%go = icmp ne iN TESTED, 0", "ne iN %b, 0"),
    progress("%a", "%next = call iN @llvm.uadd.sat.iN(iN %x, iN 3)", "%go = icmp ult iN TESTED, %b", ALWAYS),
    progress("%a", "%next = lshr iN %x, 2", "%go = icmp ugt iN TESTED, %b", ALWAYS),
    progress("%a", "%next = udiv iN %x, 3", "%go = icmp uge iN TESTED, %b", "ne iN %b, 0"),
    progress("%a", "%next = sdiv iN %x, 3", "%go = icmp ne iN TESTED, 0", ALWAYS),
    progress("%a", "%half = lshr iN %x, 1\n%next = sub iN %x, %half", "%go = icmp ugt iN TESTED, %b", "ne iN %b, 0"),
    progress("%a", "%up = add iN %x, 1\n%next = lshr iN %up, 1", "%go = icmp ugt iN TESTED, 1", "ult iN %a, 15"),
    progress("1", "%next = shl iN %x, 1", "%go = icmp ult iN TESTED, %b", "ule iN %b, 8"),
    progress("1", "%next = mul iN %x, 3", "%go = icmp ule iN TESTED, %b", "ule iN %b, 5"),
    progress("%a", "%next = shl iN %x, 1", "%go = icmp ne iN TESTED, 0", ALWAYS),
    progress("%a", "%less = add iN %x, -1\n%next = and iN %x, %less", "%go = icmp ne iN TESTED, 0", ALWAYS),
    progress("%a", "%more = add iN %x, 1\n%next = or iN %x, %more", "%go = icmp ne iN TESTED, -1", ALWAYS),
    progress("%a", "%next = lshr iN %x, 1", "%go = trunc iN TESTED to i1", ALWAYS),
    progress("%a", "%next = shl iN %x, 1", "%go = icmp slt iN TESTED, 0", ALWAYS),
    progress("1", "%next = shl iN %x, 1", "%bit = and iN TESTED, %a\n%go = icmp ne iN %bit, 0", ALWAYS),
    progress("0", "%more = add iN %x, 1\n%next = urem iN %more, 5", "%go = icmp ne iN TESTED, %b", "ult iN %b, 5"),
];

/// What each way of writing a loop tests, and the lines that end an iteration.
const SPELLINGS: [(&str, &str); 6] = [
    ("%x", "br i1 %go, label %latch, label %exit"),
    ("%next", "br i1 %go, label %latch, label %exit"),
    ("%old", "br i1 %go, label %latch, label %exit"),
    ("%x", "br i1 %went, label %latch, label %exit"),
    ("%x", "%both = select i1 %within, i1 %go, i1 false\nbr i1 %both, label %latch, label %exit"),
    ("%x", "br i1 %go, label %on, label %exit\non:\nbr i1 %within, label %latch, label %capped"),
];

fn spelled(progress: &Progress, tested: &str, ending: &str, result: &str) -> String {
    let Progress { start, step, test, guard } = progress;
    let test = test.replace("TESTED", tested);
    format!(
        "define i32 @f(iN %a, iN %b, iN %c) {{
         entry:
           %ok = icmp {guard}
           br i1 %ok, label %loop, label %skip
         loop:
           %n = phi i32 [ 0, %entry ], [ %n.next, %latch ]
           %x = phi iN [ {start}, %entry ], [ %next, %latch ]
           %old = phi iN [ {start}, %entry ], [ %x, %latch ]
           %went = phi i1 [ true, %entry ], [ %go, %latch ]
           %n.next = add i32 %n, 1
           %within = icmp ult i32 %n, 3
           {step}
           {test}
           {ending}
         latch:
           br label %loop
         exit:
           %last = zext iN %x to i32
           ret i32 {result}
         capped:
           ret i32 -1
         skip:
           ret i32 0
         }}"
    )
    .replace("iN", "i4")
}

#[test]
fn each_progress_is_counted_in_every_spelling() {
    let every: Vec<u32> = (0..16).collect();
    let mut uncounted = Vec::new();
    for progress in &PROGRESSES {
        for (tested, ending) in SPELLINGS {
            check(&spelled(progress, tested, ending, "%last"), 4, &every);
            if !check(&spelled(progress, tested, ending, "%n"), 4, &every) {
                uncounted.push((progress.step, tested, ending));
            }
        }
    }
    assert_eq!(uncounted, []);
}

/// Writes loops of random steps, tests, flags and branches over two numbers.
struct Writer {
    random: fastrand::Rng,
    lines: String,
    names: usize,
}

impl Writer {
    fn pick(&mut self, choices: &[&str]) -> String {
        choices[self.random.usize(..choices.len())].into()
    }

    fn define(&mut self, instruction: String) -> String {
        self.names += 1;
        self.lines += &format!("%v{} = {instruction}\n", self.names);
        format!("%v{}", self.names)
    }

    fn invariant(&mut self) -> String {
        self.pick(&["%a", "%b", "%b", "%c", "%c", "0", "1", "2", "3", "-1", "-2", "-4"])
    }

    fn step(&mut self, value: &str, depth: u32) -> String {
        let amount = self.invariant();
        let flags = self.pick(&["", "", "", "nuw", "nsw"]);
        let instruction = match self.random.u32(..if depth == 0 { 11 } else { 17 }) {
            0..=2 => format!("add {flags} iN {value}, {}", self.pick(&["1", "1", "-1", "2", "3"])),
            3..=4 => format!("{} {flags} iN {value}, {amount}", self.pick(&["add", "sub"])),
            5 => format!("{} iN {value}, {}", self.pick(&["lshr", "ashr", "shl", "shl nsw"]), self.pick(&["1", "2"])),
            6 => format!("{} iN {value}, {}", self.pick(&["udiv", "sdiv", "mul", "urem"]), self.pick(&["2", "3"])),
            7 => format!("call iN @llvm.{}.iN(iN {value}, iN {amount})", self.pick(&["usub.sat", "uadd.sat", "smin"])),
            8 => format!("{} iN {value}, {amount}", self.pick(&["and", "or", "xor"])),
            9 => return amount,
            10 => return self.pick(&["%x", "%y"]),
            11 => {
                let test = self.test(0);
                let bit = self.define(format!("zext i1 {test} to iN"));
                format!("{} iN {value}, {bit}", self.pick(&["add", "sub"]))
            }
            12 => format!("select i1 {}, iN {}, iN {value}", self.test(0), self.step(value, 0)),
            13 => format!("select i1 {}, iN {}, iN {}", self.test(0), self.step(value, 0), self.step(value, 0)),
            14 => format!("{} iN {value}, {}", self.pick(&["and", "or", "sub", "add"]), self.step(value, 0)),
            _ => {
                let first = self.step(value, 0);
                return self.step(&first, 0);
            }
        };
        self.define(instruction)
    }

    fn test(&mut self, depth: u32) -> String {
        let value = self.pick(&["%x", "%x", "%x", "%y"]);
        let predicate = self.pick(&PREDICATES);
        let instruction = match self.random.u32(..if depth == 0 { 7 } else { 13 }) {
            0..=4 => format!("icmp {predicate} iN {value}, {}", self.invariant()),
            5 => format!("icmp {predicate} iN %x, %y"),
            6 => return "%flag".into(),
            7..=8 => format!("icmp {predicate} iN {}, {}", self.step(&value, 0), self.invariant()),
            9 => format!("icmp {predicate} iN {}, {value}", self.step(&value, 0)),
            10 => {
                let kind = self.pick(&["uadd", "usub", "sadd", "ssub"]);
                let amount = self.invariant();
                let pair =
                    self.define(format!("call {{ iN, i1 }} @llvm.{kind}.with.overflow.iN(iN {value}, iN {amount})"));
                format!("extractvalue {{ iN, i1 }} {pair}, 1")
            }
            11 => format!("select i1 {}, i1 {}, i1 false", self.test(0), self.test(0)),
            _ => format!("{} i1 {}, {}", self.pick(&["and", "or"]), self.test(0), self.test(0)),
        };
        self.define(instruction)
    }

    /// A branch that goes `on`, and may instead leave. The other exit is cold, which makes the branch a check.
    fn branch(&mut self, test: &str, on: &str) {
        let exit = self.pick(&["%exit", "%exit", "%other"]);
        let [if_true, if_false] = if self.random.bool() { [on, &exit] } else { [&exit, on] };
        self.lines += &format!("br i1 {test}, label {if_true}, label {if_false}\n");
    }

    fn function(mut self) -> String {
        let guard = format!("{} iN {}, {}", self.pick(&PREDICATES), self.pick(&["%a", "%b", "%c"]), self.invariant());
        let starts = [self.pick(&["%a", "%a", "0", "1"]), self.invariant(), self.pick(&["true", "false"])];
        let first_test = self.test(1);
        self.branch(&first_test, "%fork");

        self.lines += "fork:\n";
        let turn = if self.random.u32(..3) == 0 { self.test(0) } else { "true".into() };
        let usual = self.step("%x", 1);
        self.lines += &format!("br i1 {turn}, label %latch, label %side\nside:\n");
        let unusual = self.step("%x", 0);
        let side_test = self.test(0);
        self.branch(&side_test, "%latch");

        self.lines += &format!("latch:\n%next = phi iN [ {usual}, %fork ], [ {unusual}, %side ]\n");
        let second = self.step("%y", 0);
        let flag = if self.random.bool() { self.test(1) } else { self.pick(&["true", "false"]) };
        if self.random.u32(..3) == 0 {
            let comparison = format!("icmp {} iN %next, {}", self.pick(&PREDICATES), self.invariant());
            let last_test = self.define(comparison);
            self.branch(&last_test, "%loop");
        } else {
            self.lines += "br label %loop\n";
        }
        let result = self.pick(&["0", "0", "%x", "%y"]);
        let attributes = self.pick(&["", "", "mustprogress"]);
        let [x, y, first_flag] = starts;
        format!(
            "define i32 @f(iN %a, iN %b, iN %c) {attributes} {{
             entry:
               %ok = icmp {guard}
               br i1 %ok, label %loop, label %skip
             loop:
               %n = phi i32 [ 0, %entry ], [ %n.next, %latch ]
               %x = phi iN [ {x}, %entry ], [ %next, %latch ]
               %y = phi iN [ {y}, %entry ], [ {second}, %latch ]
               %flag = phi i1 [ {first_flag}, %entry ], [ {flag}, %latch ]
               %n.next = add i32 %n, 256
               {}
             exit:
               %last = zext iN {result} to i32
               %sum = add i32 %n, %last
               ret i32 %sum
             other:
               call void @rare()
               %negated = xor i32 %n, -1
               ret i32 %negated
             skip:
               ret i32 1
             }}
             define void @rare() cold noinline {{
               ret void
             }}",
            self.lines
        )
    }
}

/// `LOOP_SEEDS=1000..9000` tries others.
#[test]
fn counts_of_random_loops_hold() {
    let seeds = std::env::var("LOOP_SEEDS").unwrap_or("0..200".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let seeds = first.parse().unwrap()..end.parse::<u64>().unwrap();
    let mut counted = 0;
    for seed in seeds.clone() {
        let writer = Writer { random: fastrand::Rng::with_seed(seed), lines: String::new(), names: 0 };
        let source = writer.function();
        counted += usize::from(match seed % 4 {
            0 => check(&source.replace("iN", "i5"), 5, &[0, 2, 15, 31]),
            _ => check(&source.replace("iN", "i3"), 3, &[0, 1, 2, 3, 4, 5, 6, 7]),
        });
    }
    assert!(counted >= seeds.count() / 10, "only {counted} loops were counted");
}

#[test]
fn a_wrong_count_aborts() {
    let module = after("", &Pipeline::parse("check-trip-counts").unwrap());
    let check = |counted: u32| {
        let args = [Scalar::new(Type::I64, 5), Scalar::new(Type::I64, counted)];
        Interpreter::new(&module)
            .call(module.find("phinery.check_trip_count").unwrap(), &args)
            .ending
            .err()
            .map(|fault| fault.kind)
    };
    assert_eq!([check(5), check(6)], [None, Some(FaultKind::Aborted)]);
}
