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
    let pipelines =
        [Pipeline::parse("").unwrap(), Pipeline::parse("check-trip-counts").unwrap(), Pipeline::for_level(Level::O2)];
    let [plain, checked, optimized] = pipelines.map(|pipeline| after(source, &pipeline));
    let thirds = if source.matches("%c").count() > 1 { bounds } else { &[0] };
    for (a, &b, &c) in
        (0..1u32 << width).flat_map(|a| bounds.iter().flat_map(move |b| thirds.iter().map(move |c| (a, b, c))))
    {
        let args = [a, b, c].map(|number| Scalar::new(Type::int(width), number));
        match outcome(&plain, &args) {
            expected @ Ok(Some(_)) => {
                assert_eq!(outcome(&checked, &args), expected, "a wrong count on {a}, {b}, {c}:\n{source}");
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
