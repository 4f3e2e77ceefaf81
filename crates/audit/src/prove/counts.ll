; Loops whose trip counts `cargo xtask prove` proves. `iN` stands for each width.

; Adding, against an order.
define void @up_to_bound(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %next = add iN %x, 1
  %go = icmp ult iN %x, %b
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; It rests on the flag.
define void @down_through_bound(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %next = add nsw iN %x, -2
  %go = icmp sge iN %next, %b
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; It has a predicate.
define void @symbolic_stride(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %next = add iN %x, %c
  %go = icmp ult iN %x, %b
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; It moves away from its bound.
define void @until_wrap(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %next = add iN %x, 1
  %go = icmp sgt iN %x, %b
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; An overflow is a comparison.
define void @until_overflow(iN %a, iN %b, iN %c) {
entry:
  %ok = icmp sgt iN %b, 0
  br i1 %ok, label %loop, label %exit
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %pair = call { iN, i1 } @llvm.sadd.with.overflow.iN(iN %x, iN %b)
  %next = extractvalue { iN, i1 } %pair, 0
  %stop = extractvalue { iN, i1 } %pair, 1
  %go = xor i1 %stop, true
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; Adding, against equality.
define void @meeting(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %next = add iN %x, 6
  %go = icmp ne iN %x, %b
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; Both sides move.
define void @approaching(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %y = phi iN [ %b, %entry ], [ %y.next, %loop ]
  %next = add iN %x, 2
  %y.next = add iN %y, -3
  %go = icmp ult iN %x, %y
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; It needs both tests to fail.
define void @either(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ 0, %entry ], [ %next, %loop ]
  %next = add iN %x, 1
  %below_a = icmp ult iN %x, %a
  %below_b = icmp ult iN %x, %b
  %go = or i1 %below_a, %below_b
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; Dividing by a power of two.
define void @shifting_right(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %next = lshr iN %x, 2
  %go = icmp ugt iN %x, %b
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; Dividing by another constant.
define void @decimal_digits(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %next = udiv iN %x, 10
  %go = icmp ne iN %next, 0
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; Dividing towards zero.
define void @signed_digits(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %next = sdiv iN %x, 10
  %go = icmp ne iN %x, 0
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; Dividing, rounded up.
define void @halving_up(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %half = lshr iN %x, 1
  %next = sub iN %x, %half
  %go = icmp ugt iN %x, 1
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; Two values are divided alike.
define void @common_ancestor(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %y = phi iN [ %b, %entry ], [ %y.next, %loop ]
  %next = lshr iN %x, 1
  %y.next = lshr iN %y, 1
  %go = icmp ne iN %x, %y
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; Multiplying a lone bit.
define void @doubling(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ 1, %entry ], [ %next, %loop ]
  %next = shl iN %x, 1
  %go = icmp ult iN %x, %b
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; Multiplying by another constant.
define void @tripling(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %next = mul iN %x, 3
  %go = icmp ule iN %x, %b
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; Multiplying until nothing is left.
define void @shifting_out(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %next = shl iN %x, 3
  %go = icmp ne iN %x, 0
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; Clearing the lowest bit.
define void @clearing_bits(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %less = add iN %x, -1
  %next = and iN %x, %less
  %go = icmp ne iN %next, 0
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; The same, of the complement.
define void @setting_bits(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %more = add iN %x, 1
  %next = or iN %x, %more
  %go = icmp ne iN %x, -1
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; A bit moves over a mask.
define void @scanning_bits(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ 1, %entry ], [ %next, %loop ]
  %next = shl iN %x, 1
  %common = and iN %x, %a
  %go = icmp eq iN %common, 0
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; A value moves under a bit.
define void @trailing_ones(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %next = lshr iN %x, 1
  %go = trunc iN %x to i1
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; Adding modulo a size.
define void @cycling(iN %a, iN %b, iN %c) {
entry:
  %ok = icmp ult iN %a, %c
  br i1 %ok, label %loop, label %exit
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %more = add iN %x, 1
  %turns = icmp eq iN %more, %c
  %next = select i1 %turns, iN 0, iN %more
  %go = icmp ne iN %x, %b
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; The test is of the value before.
define void @lagging(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %old = phi iN [ %c, %entry ], [ %x, %loop ]
  %next = add iN %x, 1
  %go = icmp slt iN %old, %b
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; The test is made one iteration early.
define void @flagged(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %went = phi i1 [ true, %entry ], [ %go, %loop ]
  %next = lshr iN %x, 1
  %go = icmp ne iN %x, 0
  br i1 %went, label %loop, label %exit
exit:
  ret void
}

; The last step is skipped.
define void @inclusive(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %done = phi i1 [ false, %entry ], [ %done.next, %loop ]
  %more = icmp ult iN %x, %b
  %step = zext i1 %more to iN
  %next = add iN %x, %step
  %done.next = xor i1 %more, true
  %inside = icmp ule iN %x, %b
  %go = select i1 %done, i1 false, i1 %inside
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; The first step is longer.
define void @skipping(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %skip = phi iN [ %c, %entry ], [ 0, %loop ]
  %far = add iN %x, %skip
  %next = add iN %far, 1
  %go = icmp ult iN %far, %b
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; The last step is shorter.
define void @chunks(iN %a, iN %b, iN %c) {
entry:
  %ok = icmp ne iN %c, 0
  br i1 %ok, label %loop, label %exit
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %next = call iN @llvm.usub.sat.iN(iN %x, iN %c)
  %go = icmp ne iN %x, 0
  br i1 %go, label %loop, label %exit
exit:
  ret void
}

; One test keeps the other from wrapping.
define void @checked_step(iN %a, iN %b, iN %c) {
entry:
  br label %loop
loop:
  %x = phi iN [ %a, %entry ], [ %next, %loop ]
  %far = add iN %x, 2
  %fits = icmp uge iN %far, %x
  %below = icmp ult iN %far, %b
  %go = and i1 %fits, %below
  %next = add iN %x, 3
  br i1 %go, label %loop, label %exit
exit:
  ret void
}
