//! Modules that can be made any size, each in a shape on which some algorithm could take more than linear time.

pub struct Shape {
    pub name: &'static str,
    pub module: fn(usize) -> String,
}

macro_rules! shapes {
    ($($name:ident)*) => { &[$(Shape { name: stringify!($name), module: $name }),*] };
}

pub const SHAPES: &[Shape] = shapes! {
    long_block many_accesses many_copies many_branches decided_branches nested_branches chain_of_tests huge_switch
    many_variables many_phis many_loops nested_loops many_exits irreducible_ladder
    many_calls many_invokes chain_of_calls cycle_of_calls chain_of_forced_calls chain_of_wrappers calls_into_a_table
    wide_struct chain_of_globals chain_of_metadata
};

/// `count` pieces of text. In each, `#` is its index and `$` the next.
fn repeat(count: usize, piece: &str) -> String {
    (0..count)
        .map(|index| piece.replace('#', &index.to_string()).replace('$', &(index + 1).to_string()) + "\n")
        .collect()
}

fn function(body: String) -> String {
    format!("declare void @effect(i32)\ndefine i32 @main(i32 %v0, ptr %p) {{\nentry:\n{body}\n}}\n")
}

/// A function that goes through the blocks `b0` to `bN`, and returns `result`.
fn through_blocks(n: usize, prologue: &str, piece: &str, result: &str) -> String {
    function(format!("{prologue}\nbr label %b0\n{}b{n}:\n{result}", repeat(n, piece)))
}

fn long_block(n: usize) -> String {
    function(
        repeat(n, "%w# = lshr i32 %v#, 3\n%x# = add i32 %w#, #\n%v$ = mul i32 %x#, %v#") + &format!("ret i32 %v{n}"),
    )
}

fn many_accesses(n: usize) -> String {
    let piece =
        "%q# = getelementptr i32, ptr %p, i64 #\nstore i32 %v#, ptr %q#\n%w# = load i32, ptr %p\n%v$ = xor i32 %w#, #";
    function(repeat(n, piece) + &format!("ret i32 %v{n}"))
}

fn many_copies(n: usize) -> String {
    let copy = "call void @llvm.memcpy.p0.p0.i64(ptr %s$, ptr %s#, i64 64, i1 false)\ncall void @keep(ptr %s$)";
    let body = repeat(n + 1, "%s# = alloca [64 x i8]") + &repeat(n, copy) + "ret i32 0";
    function(body) + "declare void @keep(ptr)"
}

fn many_branches(n: usize) -> String {
    let piece = "b#:\n%w# = load i32, ptr %s\n%c# = icmp ult i32 %w#, #\nbr i1 %c#, label %t#, label %b$\n\
                 t#:\n%x# = load volatile i32, ptr %p\nstore i32 %x#, ptr %s\nbr label %b$";
    through_blocks(n, "%s = alloca i32\nstore i32 %v0, ptr %s", piece, "ret i32 0")
}

/// Each branch is decided by the way that the one before it took.
fn decided_branches(n: usize) -> String {
    let piece = "b#:\n%w# = load volatile i1, ptr %p\nbr i1 %w#, label %t#, label %j#\nt#:\ncall void @effect(i32 #)\nbr label %j#\n\
                 j#:\n%v$ = add i32 %v#, #\nbr i1 %w#, label %u#, label %b$\nu#:\ncall void @effect(i32 %v$)\nbr label %b$";
    through_blocks(n, "", piece, &format!("ret i32 %v{n}"))
}

fn nested_branches(n: usize) -> String {
    let piece = "b#:\n%w# = load volatile i32, ptr %p\n%c# = icmp slt i32 %w#, %v0\nbr i1 %c#, label %b$, label %j#\n\
                 j$:\nstore i32 %w#, ptr %s\ncall void @effect(i32 #)\nbr label %j#";
    through_blocks(n, "%s = alloca i32", piece, &format!("br label %j{n}\nj0:\n%r = load i32, ptr %s\nret i32 %r"))
}

fn chain_of_tests(n: usize) -> String {
    let piece =
        "b#:\n%c# = icmp eq i32 %v0, #7\nbr i1 %c#, label %t#, label %b$\nt#:\ncall void @effect(i32 #)\nret i32 #";
    through_blocks(n, "", piece, "ret i32 0")
}

fn huge_switch(n: usize) -> String {
    let head = "%s = alloca i32\nstore i32 %v0, ptr %s\nbr label %head\nhead:\n%state = load i32, ptr %s";
    let states = repeat(n, "b#:\ncall void @effect(i32 #)\nstore i32 $, ptr %s\nbr label %head");
    function(format!(
        "{head}\nswitch i32 %state, label %end [\n{}]\n{states}end:\nret i32 0",
        repeat(n, "i32 #, label %b#")
    ))
}

/// Every variable lives across every block.
fn many_variables(n: usize) -> String {
    let piece = "b#:\n%c# = load volatile i1, ptr %p\nbr i1 %c#, label %t#, label %b$\n\
                 t#:\ncall void @effect(i32 #)\nstore i32 #, ptr %s#\nbr label %b$";
    let uses = repeat(n, "%w# = load i32, ptr %s#\ncall void @effect(i32 %w#)") + "ret i32 0";
    through_blocks(n, &repeat(n, "%s# = alloca i32\nstore i32 %v0, ptr %s#"), piece, &uses)
}

fn many_phis(n: usize) -> String {
    let phis = repeat(n, "%w# = phi i32 [ #, %entry ], [ %x#, %head ]");
    let steps = repeat(n, "%x# = add i32 %w#, $\nstore volatile i32 %x#, ptr %p");
    function(format!(
        "br label %head\nhead:\n{phis}{steps}%c = icmp ult i32 %x0, %v0\nbr i1 %c, label %head, label %end\nend:\nret i32 0"
    ))
}

/// As a front end writes them: tested at the top, with the counter in memory.
fn many_loops(n: usize) -> String {
    let piece = "b#:\nstore i32 0, ptr %s#\nbr label %h#\nh#:\n%i# = load i32, ptr %s#\n%c# = icmp slt i32 %i#, %v0\n\
                 br i1 %c#, label %t#, label %b$\nt#:\n%q# = getelementptr i32, ptr %p, i32 %i#\nstore i32 %i#, ptr %q#\n\
                 %k# = add nsw i32 %i#, 1\nstore i32 %k#, ptr %s#\nbr label %h#";
    through_blocks(n, &repeat(n, "%s# = alloca i32"), piece, "ret i32 0")
}

fn nested_loops(n: usize) -> String {
    let piece = "b#:\n%w# = load volatile i32, ptr %p\nbr label %b$\n\
                 j$:\n%c# = icmp slt i32 %w#, %v0\ncall void @effect(i32 #)\nbr i1 %c#, label %b#, label %j#";
    through_blocks(n, "", piece, &format!("br label %j{n}\nj0:\nret i32 0"))
}

fn many_exits(n: usize) -> String {
    let head = format!("br label %head\nhead:\n%i = phi i32 [ 0, %entry ], [ %next, %b{n} ]");
    let piece = "b#:\n%w# = load volatile i32, ptr %p\n%c# = icmp ult i32 %i, %w#\nbr i1 %c#, label %b$, label %t#\n\
                 t#:\ncall void @effect(i32 %i)\nret i32 #";
    through_blocks(n, &head, piece, "%next = add i32 %i, 1\nbr label %head")
}

/// Each rung leads up and down, and the entry leads to both ends.
fn irreducible_ladder(n: usize) -> String {
    let piece = "b$:\n%w# = load volatile i32, ptr %p\nstore i32 %w#, ptr %s\n%c# = icmp eq i32 %w#, #\n\
                 br i1 %c#, label %b#, label %u$\nu#:\ncall void @effect(i32 #)\nbr label %b$";
    let entry = format!(
        "%s = alloca i32\n%first = icmp eq i32 %v0, 0\nbr i1 %first, label %b0, label %b{n}\nb0:\nbr label %u0"
    );
    function(format!("{entry}\n{}u{n}:\n%r = load i32, ptr %s\nret i32 %r", repeat(n, piece)))
}

/// Unless it were forced, nothing would be inlined into the larger callers.
const CALLEE: &str = "define internal i32 @callee(i32 %x) alwaysinline {\n%c = icmp eq i32 %x, 5\nbr i1 %c, label %a, label %b\n\
                      a:\ncall void @effect(i32 %x)\nret i32 1\nb:\n%y = mul i32 %x, %x\nret i32 %y\n}\n";

fn many_calls(n: usize) -> String {
    function(repeat(n, "%v$ = call i32 @callee(i32 %v#)") + &format!("ret i32 %v{n}")) + CALLEE
}

fn many_invokes(n: usize) -> String {
    let piece = "b#:\nstore i32 %v#, ptr %s\n%v$ = invoke i32 @callee(i32 %v#) to label %b$ unwind label %pad";
    let end = "ret i32 0\npad:\nlandingpad { ptr, i32 } catch ptr null\n%r = load i32, ptr %s\nret i32 %r";
    through_blocks(n, "%s = alloca i32", piece, end).replace("%p) {", "%p) personality ptr @effect {") + CALLEE
}

const LINK: &str = "define internal i32 @f#(i32 %x) {\ncall void @effect(i32 %x)\n%y = call i32 @f$(i32 %x)\n%z = mul i32 %y, %x\nret i32 %z\n}";

fn calls_ending_in(n: usize, last: &str) -> String {
    let end = format!("define internal i32 @f{n}(i32 %x) {{\n{last}\nret i32 %y\n}}\n");
    function("%r = call i32 @f0(i32 %v0)\nret i32 %r".into()) + &repeat(n, LINK) + &end
}

/// Each function is called once, and so would take in all those after it.
fn chain_of_calls(n: usize) -> String {
    calls_ending_in(n, "%y = add i32 %x, 1")
}

fn cycle_of_calls(n: usize) -> String {
    calls_ending_in(n, "%y = call i32 @f0(i32 %x)")
}

fn chain_of_forced_calls(n: usize) -> String {
    chain_of_calls(n).replace("(i32 %x) {", "(i32 %x) alwaysinline {")
}

/// The code stays one call, but its debug location passes through every wrapper. One wrapper counts as ten pieces.
fn chain_of_wrappers(n: usize) -> String {
    let wrapper = "define internal void @f#(i32 %x) !dbg !1# {\ncall void @f$(i32 %x), !dbg !DILocation(line: 1, scope: !1#)\n\
                   ret void\n}\n!1# = distinct !DISubprogram(unit: !0)";
    let unit = "!llvm.dbg.cu = !{!0}\n!llvm.module.flags = !{!2}\n!2 = !{i32 2, !\"Debug Info Version\", i32 3}\n\
                !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !DIFile(filename: \"a\", directory: \"\"))";
    let wrappers = repeat(n / 10, wrapper);
    format!("@root = global ptr @f0\n{wrappers}declare void @f{}(i32)\n{unit}", n / 10)
}

/// Each caller picks one case of a switch.
fn calls_into_a_table(n: usize) -> String {
    let cases = repeat(n, "i32 #, label %c#");
    let arms = repeat(n, "c#:\ncall void @effect(i32 $)\nret void");
    let callers = repeat(n, "define void @u#() {\ncall void @table(i32 #)\nret void\n}");
    let table = format!("switch i32 %k, label %other [\n{cases}]\n{arms}other:\nret void");
    format!("declare void @effect(i32)\ndefine internal void @table(i32 %k) {{\n{table}\n}}\n{callers}")
}

/// Each field is accessed with a type tag of its own.
fn wide_struct(n: usize) -> String {
    let accesses = repeat(n, "%a# = getelementptr i8, ptr %p, i64 #\nstore i8 1, ptr %a#, !tbaa !{!2, !1, i64 #}");
    let types =
        format!("!0 = !{{!\"root\"}}\n!1 = !{{!\"byte\", !0, i64 0}}\n!2 = !{{!\"wide\"{}}}", repeat(n, ", !1, i64 #"));
    function(accesses + "ret i32 0") + &types
}

fn chain_of_globals(n: usize) -> String {
    format!(
        "@root = global ptr @g0\n{}@g{n} = global i8 0",
        repeat(n, "@g# = internal global { ptr, i32 } { ptr @g$, i32 # }")
    )
}

fn chain_of_metadata(n: usize) -> String {
    format!("!root = !{{!0}}\n{}!{} = !{{}}", repeat(4 * n, "!# = !{!$, !\"#\"}"), 4 * n)
}
