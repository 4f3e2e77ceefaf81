//! Adds a pass to a pipeline: it makes division by zero give zero, as some languages define it.
//!
//! The pass runs first, while every division is still there. The optimizer then removes the guards that it can show are
//! not needed.

use phinery::{Builder, Inst, Level, Module, Opcode, Pipeline, Predicate, Result, Scalar};

const PROGRAM: &str = "
    fn average(total, count) { start { each ← udiv total, count } [ret each] }
    fn tenth(x) { start { part ← udiv x, 10 } [ret part] }
";

fn guard_divisions(builder: &mut Builder) -> Result<()> {
    let function = builder.function();
    let divisions: Vec<Inst> = function.all_insts().filter(|&inst| function.opcode(inst) == Opcode::UDiv).collect();
    for division in divisions {
        let operands: Vec<_> = builder.function().operands(division).collect();
        let (dividend, divisor, ty) = (operands[0], operands[1], builder.function().type_of(division.value()));
        let (zero, one) = (builder.int(ty, 0)?, builder.int(ty, 1)?);
        builder.position_before(division);
        let is_zero = builder.compare(Predicate::Eq, divisor, zero)?;
        let safe_divisor = builder.select(is_zero, one, divisor)?;
        let quotient = builder.binary(Opcode::UDiv, dividend, safe_divisor)?;
        let guarded = builder.select(is_zero, zero, quotient)?;
        builder.replace(division, guarded)?;
    }
    Ok(())
}

fn compile(text: &str) -> Result<Module> {
    let mut module = Module::parse(text)?;
    Pipeline::new().custom("guard-divisions", guard_divisions).level(Level::O2).run(&mut module)?;
    Ok(module)
}

fn main() -> Result<()> {
    let module = compile(PROGRAM)?;
    println!("{module}\naverage(7, 0) = {:?}", module.run("average", &[Scalar::Int(7), Scalar::Int(0)])?.result);
    Ok(())
}

#[test]
fn division_by_zero_becomes_defined() {
    let average =
        |module: &Module, count| module.run("average", &[Scalar::Int(7), Scalar::Int(count)]).map(|run| run.result);
    let before = average(&Module::parse(PROGRAM).unwrap(), 0);
    assert_eq!(before.unwrap_err().kind(), phinery::ErrorKind::UndefinedBehaviour);
    let module = compile(PROGRAM).unwrap();
    assert_eq!((average(&module, 0), average(&module, 2)), (Ok(vec![Scalar::Int(0)]), Ok(vec![Scalar::Int(3)])));
    assert!(!module.function(module.find("tenth").unwrap()).unwrap().to_string().contains("select"));
}
