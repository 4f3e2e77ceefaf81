//! A loop that is versioned for its loads does what it did, wherever its stores fall on them.

use phinery_ir::{Module, Type};
use phinery_opt::{Options, Pipeline};
use phinery_semantics::interpreter::{Ending, Interpreter, Scalar};

/// Stores walk from `%start` while a counter stays below a byte at `%limit`. The result is a hash of all the memory.
const SOURCE: &str = "
define i128 @f(i64 %start, i64 %limit, i8 %first) {
entry:
  %memory = alloca [64 x i8]
  call void @llvm.memset.p0.i64(ptr %memory, i8 0, i64 64, i1 false)
  %middle = getelementptr i8, ptr %memory, i64 24
  %out = getelementptr i8, ptr %middle, i64 %start
  %count = getelementptr i8, ptr %middle, i64 %limit
  store i8 %first, ptr %count
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %offset = mul i64 %i, STEP
  %at = getelementptr i8, ptr %out, i64 %offset
  store i16 1282, ptr %at, align 1
  %next = add i64 %i, 1
  %narrow = load i8, ptr %count
  %n = zext i8 %narrow to i64
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  %bytes = load i120, ptr %middle, align 1
  %wide = zext i120 %bytes to i128
  %trips = zext i64 %next to i128
  %high = shl i128 %trips, 120
  %result = or i128 %wide, %high
  ret i128 %result
}";

fn result(module: &Module, args: &[Scalar]) -> String {
    match Interpreter::new(module).call(module.find("f").unwrap(), args).ending {
        Ok(Ending::Returned { value, poison: None }) => value[0].to_string(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn every_overlap_takes_the_slow_copy() {
    for step in ["2", "3", "-2"] {
        let source = SOURCE.replace("STEP", step);
        let [plain, mut versioned] = [(); 2].map(|()| phinery_text::parse(source.as_bytes()).unwrap());
        let options = Options { verify_each: true, ..Options::default() };
        phinery_opt::run(&mut versioned, &Pipeline::parse("version-loops").unwrap(), options).unwrap();
        assert_eq!(String::from_utf8_lossy(&phinery_text::print(&versioned)).matches("store i16").count(), 2);
        for (start, limit) in (0..14).flat_map(|start| (0..14).map(move |limit| (start, limit))) {
            for first in 0..6 {
                let args = [Scalar::new(Type::I64, start), Scalar::new(Type::I64, limit), Scalar::new(Type::I8, first)];
                assert_eq!(result(&versioned, &args), result(&plain, &args), "step {step}: {start}, {limit}, {first}");
            }
        }
    }
}
