; The driver of `operations.rs`.

@line = constant [12 x i8] c"%016lx: %s\0A\00"
declare i32 @printf(ptr, ...)

; Runs a case on each pair of the 12 edge values, and prints a hash of the results.
define void @try(ptr %case, ptr %name, i32 %words, i32 %step) {
entry:
  %out = alloca [64 x i64]
  call void @llvm.memset(ptr %out, i8 0, i64 512, i1 false)
  br label %pair
pair:
  %number = phi i32 [ 0, %entry ], [ %next, %hashed ]
  %before = phi i64 [ 0, %entry ], [ %after, %hashed ]
  %a = urem i32 %number, 12
  %row = udiv i32 %number, 12
  %sum = add i32 %a, %row
  %b = urem i32 %sum, 12
  %mixed = add i32 %sum, %b
  %shifted = add i32 %mixed, 5
  %c = urem i32 %shifted, 11
  call void %case(i32 %a, i32 %b, i32 %c, ptr %out)
  br label %word
word:
  %index = phi i32 [ 0, %pair ], [ %following, %word ]
  %hash = phi i64 [ %before, %pair ], [ %after, %word ]
  %at = getelementptr i64, ptr %out, i32 %index
  %bits = load i64, ptr %at
  %joined = xor i64 %hash, %bits
  %spread = mul i64 %joined, 7046029254386353131
  %high = lshr i64 %spread, 29
  %after = xor i64 %spread, %high
  %following = add i32 %index, 1
  %has.word = icmp ult i32 %following, %words
  br i1 %has.word, label %word, label %hashed
hashed:
  %next = add i32 %number, %step
  %has.pair = icmp ult i32 %next, 144
  br i1 %has.pair, label %pair, label %done
done:
  call i32 (ptr, ...) @printf(ptr @line, i64 %after, ptr %name)
  ret void
}
