//! Building, editing, inspecting and running.

use phinery::{Builder, ErrorKind, Form, Module, Opcode, Pipeline, Predicate, Result, Scalar, Type, Use};

const DIAMOND: &str = "fn f(x) {
    top { y ← x + 1 } [branch x < 0, left, right]
    left { z ← y * y } [jmp join, z]
    right {} [jmp join, y]
    join(r) {} [ret r]
}";

fn result(module: &Module, x: i128) -> Vec<Scalar> {
    module.run("f", &[Scalar::Int(x)]).unwrap().result
}

/// The absolute value, with the result joined in one of three ways.
fn absolute(builder: &mut Builder, way: usize) -> Result<()> {
    let (x, zero, entry) = (builder.argument(0), builder.int(Type::I32, 0)?, builder.current_block());
    let (flip, join, variable) = (builder.block("flip"), builder.block("join"), builder.variable("v", Type::I32)?);
    let param = (way == 1).then(|| builder.block_param(join, Type::I32)).transpose()?;
    let is_negative = builder.compare(Predicate::Slt, x, zero)?;
    builder.assign(variable, x)?;
    builder.branch(is_negative, (flip, &[]), (join, param.map(|_| x).as_slice()))?;
    builder.switch_to(flip);
    let negated = builder.binary(Opcode::Sub, zero, x)?;
    builder.assign(variable, negated)?;
    builder.jump(join, param.map(|_| negated).as_slice())?;
    builder.switch_to(join);
    let joined = match param {
        Some(param) => param,
        None if way == 0 => builder.read(variable)?,
        None => {
            let phi = builder.phi(Type::I32)?;
            builder.add_incoming(phi, flip, negated)?;
            builder.add_incoming(phi, entry, x)?;
            phi
        }
    };
    builder.ret(Some(joined))
}

#[test]
fn variables_parameters_and_phis_build_the_same_function() {
    for way in 0..3 {
        let mut module = Module::new();
        module.define("f", &[Type::I32], Type::I32, |builder| absolute(builder, way)).unwrap();
        assert_eq!([result(&module, -5), result(&module, 6)], [[Scalar::Int(5)], [Scalar::Int(6)]]);
        assert_eq!(module.to_string().matches(" = phi i32 ").count(), 1, "{module}");
        assert_eq!(module.verify(), Ok(()));
    }
}

#[test]
fn memory_aggregates_calls_and_switches_can_be_built() {
    let mut module = Module::parse("fn double(x) { e {} [ret x + x] }").unwrap();
    let (pair, double) = (module.struct_type(&[Type::I8, Type::I64]).unwrap(), module.find("double").unwrap());
    let build = |builder: &mut Builder| {
        let (slot, empty, done) = (builder.alloca(pair)?, builder.zero(pair)?, builder.block("done"));
        let (result, filled) = (builder.block_param(done, Type::I64)?, builder.insert(empty, 1, builder.argument(0))?);
        builder.store(slot, filled)?;
        let indices = [builder.int(Type::I64, 0)?, builder.int(Type::I32, 1)?];
        let field = builder.element_address(pair, slot, &indices)?;
        let (x, address) = (builder.load(Type::I64, field)?, builder.address_of(double));
        let twice = builder.call_indirect(address, &[x], Type::I64)?;
        builder.switch(x, (done, &[twice]), &[(3, done, &[indices[0]])])?;
        builder.switch_to(done);
        builder.ret(Some(result))
    };
    module.define("f", &[Type::I64], Type::I64, build).unwrap();
    let reread = Module::parse(module.to_string()).unwrap();
    assert_eq!([result(&reread, 3), result(&reread, 4)], [[Scalar::Int(0)], [Scalar::Int(8)]]);
}

#[test]
fn a_failed_edit_changes_nothing() {
    let mut module = Module::parse(DIAMOND).unwrap();
    let (before, f) = (module.to_string(), module.find("f").unwrap());
    let insts: Vec<_> = module.function(f).unwrap().all_insts().collect();
    let (sum, product, ret) = (insts[0], insts[3], insts[insts.len() - 1]);
    let mut refusal = |change: &dyn Fn(&mut Builder) -> Result<()>| module.edit(f, change).unwrap_err().to_string();
    let removal = |inst| {
        move |builder: &mut Builder| {
            builder.remove(inst);
            Ok(())
        }
    };
    assert!(refusal(&|builder| builder.set_operand(Use::new(ret, 0), product.value())).contains("not available here"));
    assert!(refusal(&removal(sum)).contains("still uses it"));
    assert_eq!(refusal(&removal(ret)), "block `join` has no terminator, in `@f`");
    assert!(refusal(&|builder| builder.ret(None)).contains("already has its terminator"));
    assert!(module.define("g", &[], Type::I8, |builder| builder.ret(None)).is_err());
    assert_eq!(module.to_string(), before);
}

#[test]
fn a_terminator_can_be_replaced() {
    let mut module = Module::parse(DIAMOND).unwrap();
    let always_right = |builder: &mut Builder| {
        let function = builder.function();
        let (branch, right) =
            (function.insts(function.entry()).next_back().unwrap(), function.blocks().nth(2).unwrap());
        builder.remove(branch);
        builder.jump(right, &[])
    };
    Pipeline::new().custom("right", always_right).passes("quick").unwrap().run(&mut module).unwrap();
    assert_eq!(result(&module, -4), [Scalar::Int(-3)]);
    assert_eq!(Pipeline::new().passes("nothing").err().map(|error| error.kind()), Some(ErrorKind::NotFound));
}

#[test]
fn phis_users_and_dominance_can_be_inspected() {
    let module = Module::parse(DIAMOND).unwrap();
    let function = module.functions().next().unwrap();
    let [top, left, right, join] = function.blocks().collect::<Vec<_>>()[..] else { panic!("{function}") };
    let [y, z] = [top, left].map(|block| function.insts(block).next().unwrap().value());
    let (phi, from_left) =
        (function.as_inst(function.params(join).next().unwrap()).unwrap(), function.successors(left).next().unwrap());
    assert_eq!(function.edge_args(from_left).collect::<Vec<_>>(), [z]);
    assert_eq!(
        function.incoming(phi).map(|(edge, value)| (edge.from(), value)).collect::<Vec<_>>(),
        [(left, z), (right, y)]
    );
    assert_eq!((function.users().of(y).len(), function.users().of(z)), (3, &[Use::new(phi, 0)][..]));

    let tree = function.dominators();
    assert!(
        tree.dominates(z, Use::new(phi, 0)) && !tree.dominates(z, Use::new(phi, 1)) && !tree.dominates_block(z, join)
    );
    assert_eq!((tree.nearest_common_dominator(left, right), &tree.frontiers()[&left][..]), (Some(top), &[join][..]));
    assert!(function.dominators_from(&[left]).block_dominates(left, join));
    assert!(function.post_dominators().post_dominates(join, top) && function.loops().iter().next().is_none());
}

#[test]
fn a_module_crosses_threads_and_every_form() {
    let module = std::thread::spawn(|| Module::parse(DIAMOND).unwrap()).join().unwrap();
    for (form, word) in
        [(Form::Memory, "alloca"), (Form::Mutable, "mutable"), (Form::Params, "join(r)"), (Form::Phi, "← phi")]
    {
        let text = module.to_notation(form).unwrap();
        assert!(text.contains(word), "{text}");
        assert_eq!(result(&text.parse().unwrap(), -4), [Scalar::Int(9)]);
    }
}

#[test]
fn an_endless_run_is_stopped() {
    let module = Module::parse("fn f() { again {} [jmp again] }").unwrap();
    assert_eq!(module.run_with_limit("f", &[], 1000).unwrap_err().kind(), ErrorKind::Stopped);
    assert_eq!(module.run("f", &[Scalar::Int(1)]).unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn reading_only_what_is_reached_changes_nothing_after_a_level() {
    let text = "$pair = comdat any
        @table = internal constant [1 x ptr] [ptr blockaddress(@jumps, %there)]
        @lost = internal constant ptr blockaddress(@dead, %there)
        @twin = linkonce_odr global i32 0, comdat($pair)
        @name = alias void (), ptr @pair
        define linkonce_odr void @pair() comdat { ret void }
        define internal void @jumps(ptr %to) { indirectbr ptr %to, [label %there]  there: ret void }
        define internal void @dead() { br label %there  there: call void @dead()  ret void }
        define ptr @root() { ret ptr @table }";
    let bitcode = Module::parse(text).unwrap().to_bitcode();
    let mut modules = [Module::parse(&bitcode).unwrap(), Module::parse_reached(&bitcode).unwrap().0];
    assert_eq!(
        ["jumps", "twin", "dead", "lost"].map(|name| modules[1].find(name).is_some()),
        [true, true, false, false]
    );
    modules.iter_mut().for_each(|module| module.optimize(phinery::Level::O2).unwrap());
    assert_eq!(modules[0].to_string(), modules[1].to_string());
}
