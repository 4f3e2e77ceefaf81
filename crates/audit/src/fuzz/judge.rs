//! Says whether optimizing a program went wrong.
//!
//! The interpreter is the judge, so a run with undefined behaviour is seen and set aside, and a result that was poison
//! may become anything. What it runs afterwards has been through the bitcode writer and reader too.

use phinery_ir::{Module, Type};
use phinery_opt::Options;
use phinery_semantics::interpreter::{Ending, Interpreter, Outcome, Scalar};

use super::recipe::Recipe;

/// A program that takes longer than this before optimization is set aside.
const STEP_LIMIT: u64 = 3_000_000;
/// The sets of arguments that a generated function gets.
pub const INPUTS: [[i64; 3]; 4] = [[0, 1, 2], [7, -1, 100], [-128, 255, 3], [0x7fff_ffff, 5, -9]];

/// A valid program, and what it does before optimization.
pub struct Original<'a> {
    pub text: &'a str,
    pub runs: Vec<Outcome>,
}

impl<'a> Original<'a> {
    pub fn new(text: &'a str) -> Result<Self, String> {
        Ok(Self { text, runs: behaviour(&read(text)?, STEP_LIMIT) })
    }

    /// Does any run end properly, so that there is something to compare?
    pub fn is_comparable(&self) -> bool {
        self.runs.iter().any(|run| run.ending.is_ok())
    }

    /// The optimized module, if it is valid and behaves as before.
    pub fn optimize(&self, recipe: &Recipe) -> Result<Module, String> {
        let module = optimize(read(self.text)?, recipe)?;
        if self.is_comparable() {
            let runs = behaviour(&module, 10 * STEP_LIMIT);
            self.runs.iter().zip(&runs).try_for_each(|(before, after)| compare(before, after))?;
        }
        Ok(module)
    }
}

/// The optimized module, if it was valid after each pass and as bitcode.
pub fn optimize(mut module: Module, recipe: &Recipe) -> Result<Module, String> {
    let had_far_copies = has_far_copies(&module);
    let options = Options { verify_each: true, ..Options::default() };
    phinery_opt::run(&mut module, &recipe.pipeline(), options).map_err(|error| error.to_string())?;
    let bitcode = phinery_bitcode::encode(&module);
    let module = phinery_bitcode::load(&bitcode).map_err(|error| format!("its bitcode is invalid: {error}"))?.module;
    if has_far_copies(&module) && !had_far_copies {
        return Err("a copy outside address space 0 has appeared, for which the library has no function".into());
    }
    Ok(module)
}

pub fn read(text: &str) -> Result<Module, String> {
    phinery_text::load(text.as_bytes()).map(|loaded| loaded.module).map_err(|error| error.to_string())
}

/// The interpreter would run those, but the code generator cannot.
fn has_far_copies(module: &Module) -> bool {
    module.globals().iter().filter(|&&id| module.name(id).starts_with(b"llvm.mem")).any(|&id| {
        let params = &module.cx.signature(module.global(id).value_type).params;
        params.iter().any(|ty| ty.is_pointer() && *ty != Type::PTR)
    })
}

/// What `@test` does on each input, or else what `main` does.
fn behaviour(module: &Module, step_limit: u64) -> Vec<Outcome> {
    let interpreter = || Interpreter::new(module).step_limit(step_limit);
    let defined = |name| module.find(name).filter(|&id| module.body(id).is_some());
    match defined("test") {
        Some(test) => INPUTS.map(|input| interpreter().call(test, &input.map(|n| Scalar::new(Type::I32, n)))).into(),
        None => defined("main").map(|main| interpreter().run_main(main, &[b"program"])).into_iter().collect(),
    }
}

fn compare(before: &Outcome, after: &Outcome) -> Result<(), String> {
    let refines =
        |old: &[Scalar], new: &[Scalar]| old.iter().zip(new).all(|(old, new)| old.bits.is_none() || old == new);
    match (&before.ending, &after.ending) {
        (Err(_), _) => Ok(()),
        (_, Err(fault)) => Err(fault.to_string()),
        _ if before.output != after.output => Err("the output changes".into()),
        _ if before.volatile != after.volatile => Err("the volatile accesses change".into()),
        (Ok(Ending::Returned { value: old, .. }), Ok(Ending::Returned { value: new, .. })) if refines(old, new) => {
            Ok(())
        }
        (Ok(old), Ok(new)) if old == new => Ok(()),
        _ => Err("the result changes".into()),
    }
}

#[test]
fn a_changed_result_is_noticed_unless_it_was_poison() {
    let returning =
        |value| Original::new(&format!("define i8 @test(i32, i32, i32) {{ ret i8 {value} }}")).unwrap().runs.remove(0);
    assert_eq!(compare(&returning("poison"), &returning("1")), Ok(()));
    assert!(compare(&returning("1"), &returning("poison")).is_err());
}
