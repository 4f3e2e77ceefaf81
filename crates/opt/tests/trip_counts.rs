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
