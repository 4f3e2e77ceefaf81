//! Availability of values, on written examples and against LLVM's verifier.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::{Command, Stdio};

use phinery_analysis::{Analyses, Dominators, Loops, PostDominators};
use phinery_ir::{Block, Body, Edge, Inst, Opcode, Use};

const EXAMPLE: &str = r#"
declare i32 @g()
define i32 @f(i32 %a) personality ptr @g {
entry:
  %r = invoke i32 @g() to label %head unwind label %pad
head:
  %p = phi i32 [ %r, %entry ], [ %q, %head ]
  %q = add i32 %p, 1
  switch i32 %q, label %head [ i32 0, label %twins  i32 1, label %twins  i32 2, label %asm ]
twins:
  ret i32 %q
asm:
  %out = callbr i32 asm "", "=r,!i"() to label %fallthrough [label %indirect]
fallthrough:
  br label %endless
indirect:
  ret i32 %out
endless:
  br label %endless
pad:
  %l = landingpad i32 cleanup
  ret i32 %l
unreached:
  %d = add i32 %d, 1
  ret i32 %d
}"#;

fn body_of(text: &str) -> Body {
    let module = phinery_text::parse(text.as_bytes()).unwrap_or_else(|error| panic!("{}\n{text}", error.message()));
    module.body(module.find("f").unwrap()).unwrap().clone()
}

fn block(body: &Body, name: &str) -> Block {
    *body.blocks().iter().find(|&&block| body.block_name(block) == Some(name.as_bytes())).unwrap()
}

fn inst(body: &Body, name: &str) -> Inst {
    body.all_insts().find(|&inst| body.name(inst) == Some(name.as_bytes())).unwrap()
}

#[test]
fn a_value_dominates_where_it_is_available() {
    let body = &body_of(EXAMPLE);
    let tree = Dominators::new(body);
    let value = |name| inst(body, name).value();
    let at_inst = |def, user| tree.dominates_inst(body, value(def), inst(body, user));
    let at_input = |def, index| tree.dominates(body, value(def), Use { user: inst(body, "p"), index });
    assert!(tree.dominates_inst(body, body.arg(0), inst(body, "r")));
    assert!(at_inst("p", "q") && !at_inst("q", "q") && !at_inst("q", "p"));
    assert!(at_input("r", 0) && at_input("q", 1) && at_input("p", 1) && !at_input("q", 0));
    assert!(at_inst("r", "q") && !at_inst("r", "l"));
    assert!(at_inst("d", "d") && at_inst("l", "d") && !at_inst("d", "q"));
    assert!(tree.dominates_block(body, value("out"), block(body, "indirect")));
    assert!(!tree.dominates_block(body, value("p"), block(body, "head")));
}

#[test]
fn an_edge_dominates_only_if_it_has_no_twin() {
    let body = &body_of(EXAMPLE);
    let (tree, edge) = (Dominators::new(body), |from, index| Edge::new(block(body, from), index));
    let dominates = |edge, name| tree.edge_dominates_block(body, edge, block(body, name));
    assert!(dominates(edge("entry", 0), "head") && dominates(edge("head", 3), "endless"));
    assert!(!dominates(edge("head", 0), "head") && !dominates(edge("head", 1), "twins"));
    assert!(dominates(edge("head", 3), "unreached") && !dominates(edge("head", 1), "unreached"));
    assert!(tree.edge_dominates_edge(body, edge("entry", 0), edge("head", 1)));
    assert!(tree.edge_dominates_use(body, edge("head", 0), Use { user: inst(body, "p"), index: 1 }));
}

#[test]
fn other_roots_and_loops() {
    let body = &body_of(EXAMPLE);
    let named = |name| block(body, name);
    let several = Dominators::with_entries(body, &[named("head"), named("asm")]);
    assert!(several.idom(body, named("asm")).is_none() && !several.is_reachable(body, named("entry")));
    let post = PostDominators::new(body);
    assert_eq!(
        [named("fallthrough"), named("asm")].map(|block| post.ipdom(body, block)),
        [Some(named("endless")), None]
    );

    let loops = Loops::new(body, &Dominators::new(body));
    let [head, endless] = ["head", "endless"].map(|name| loops.innermost(body, named(name)).unwrap());
    assert_eq!((loops.latch(body, head), loops.preheader(body, head)), (Some(named("head")), None));
    assert_eq!((loops.exit_edges(body, head).len(), loops.preheader(body, endless)), (3, Some(named("fallthrough"))));
}

#[test]
fn a_tree_follows_instructions_and_is_replaced_with_the_edges() {
    let mut body = body_of(EXAMPLE);
    let mut analyses = Analyses::default();
    let tree = analyses.dominators(&body);
    let head = block(&body, "head");
    let q = inst(&body, "q");
    assert!(tree.dominates_inst(&body, q.value(), body.terminator(head)));
    let early = body.create(body[q]);
    body.place_at(head, 1, &[early]);
    assert!(tree.dominates_inst(&body, early.value(), q) && std::rc::Rc::ptr_eq(&tree, &analyses.dominators(&body)));

    let middle = body.split_edge(Edge::new(head, 3));
    assert_eq!(analyses.dominators(&body).idom(&body, middle), Some(head));
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| tree.idom(&body, head))).is_err());
}

/// Blocks with a phi, an addition and a branch or an `invoke`, whose operands are picked blindly.
fn random_function(rng: &mut fastrand::Rng) -> String {
    let count = rng.usize(2..7);
    let ends: Vec<_> = (0..count).map(|_| (rng.bool(), rng.usize(1..count), rng.usize(1..count))).collect();
    let mut operand = || match (rng.u8(..14), rng.usize(..count)) {
        (0, block) if ends[block].0 => format!("%r{block}"),
        (1 | 2, block) => format!("%v{block}"),
        _ => "%a".into(),
    };
    let mut text = String::from("declare i32 @g()\ndefine void @f(i32 %a, i1 %c) personality ptr @g {\n");
    for (block, &(invokes, first, second)) in ends.iter().enumerate() {
        let mut inputs = Vec::new();
        for (from, &(_, first, second)) in ends.iter().enumerate() {
            inputs.extend((first == block).then(|| format!("[{}, %b{from}]", operand())));
            inputs.extend((second == block).then(|| format!("[{}, %side{from}]", operand())));
        }
        let phi = if inputs.is_empty() { String::new() } else { format!("phi i32 {}", inputs.join(", ")) };
        _ = writeln!(text, "b{block}:\n {phi}\n %v{block} = add i32 {}, 1", operand());
        _ = match invokes {
            true => writeln!(
                text,
                " %r{block} = invoke i32 @g() to label %b{first} unwind label %side{block}\nside{block}:\n landingpad i32 cleanup"
            ),
            false => writeln!(text, " br i1 %c, label %b{first}, label %side{block}\nside{block}:"),
        };
        _ = writeln!(text, " br label %b{second}");
    }
    text + "}\n"
}

#[test]
fn llvm_accepts_just_the_functions_whose_uses_are_dominated() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut accepted = 0;
    for _ in 0..120 {
        let text = random_function(&mut rng);
        let body = &body_of(&text);
        let tree = Dominators::new(body);
        let is_valid = body.all_insts().filter(|&user| body.op(user) != Opcode::Invoke).all(|user| {
            (0..).zip(body.operands(user)).all(|(index, &def)| tree.dominates(body, def, Use { user, index }))
        });
        let mut opt = Command::new("opt-22");
        let opt = opt.args(["-passes=verify", "-disable-output"]).stdin(Stdio::piped()).stderr(Stdio::null());
        let mut opt = opt.spawn().expect("`cargo xtask test` installs opt-22");
        opt.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
        assert_eq!(is_valid, opt.wait().unwrap().success(), "{text}");
        accepted += usize::from(is_valid);
    }
    assert!((20..100).contains(&accepted), "{accepted}");
}
