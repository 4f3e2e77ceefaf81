//! Allocates random functions on machines with few registers, and has the checker judge the result.

use fastrand::Rng;
use phinery_regalloc::{Class, Constraint, Edit, Function, Home, Location, Machine, Role, Tie, Var, allocate, check};

const CALLER_SAVED: u32 = 0xffff_0007;

/// Writes structured code, in which the values of the enclosing scopes are available.
struct Generator {
    rng: Rng,
    function: Function,
    classes: Vec<Class>,
    available: Vec<u32>,
    blocks: u32,
}

/// A piece of structured control flow, which knows how many blocks it adds.
enum Shape {
    Straight,
    /// The branch around the body is a critical edge.
    Optional(Vec<Shape>),
    Loop(Vec<Shape>),
}

impl Shape {
    fn random(rng: &mut Rng, depth: u32) -> Vec<Self> {
        let shape = |rng: &mut Rng| match rng.u32(..if depth == 0 { 1 } else { 3 }) {
            0 => Self::Straight,
            1 => Self::Optional(Self::random(rng, depth - 1)),
            _ => Self::Loop(Self::random(rng, depth - 1)),
        };
        (0..rng.usize(1..4)).map(|_| shape(rng)).collect()
    }

    fn blocks(shapes: &[Self]) -> u32 {
        let of_one = |shape: &Self| match shape {
            Self::Straight => 0,
            Self::Optional(body) | Self::Loop(body) => 2 + Self::blocks(body),
        };
        shapes.iter().map(of_one).sum()
    }
}

#[derive(Clone, Copy)]
struct Scope {
    frequency: f32,
    innermost_loop: Option<u32>,
}

impl Generator {
    fn define(&mut self, class: Class, home: Home) -> u32 {
        self.function.add_value(class, if class == Class::General { 8 } else { 16 }, home);
        self.classes.push(class);
        self.classes.len() as u32 - 1
    }

    fn class(&mut self) -> Class {
        if self.rng.u8(..4) == 0 { Class::Vector } else { Class::General }
    }

    fn pick(&mut self, class: Class) -> Var {
        let recent = self.available.iter().rev().filter(|&&value| self.classes[value as usize] == class).take(12);
        Var::Value(*self.rng.choice(recent.collect::<Vec<_>>()).expect("a value of each class"))
    }

    fn arguments(&mut self, classes: &[Class]) -> Vec<Var> {
        let argument = |class| match self.rng.u8(..10) {
            0 => Var::Constant(self.rng.u32(..2)),
            1 => Var::Undefined,
            _ => self.pick(class),
        };
        classes.iter().copied().map(argument).collect()
    }

    fn start_block(&mut self, scope: Scope, parameters: &[Class]) {
        self.function.add_block(scope.frequency, scope.innermost_loop, 0);
        self.blocks += 1;
        for &class in parameters {
            let value = self.define(class, Home::Slot);
            self.function.add_parameter(value);
            self.available.push(value);
        }
    }

    fn instruction(&mut self) {
        let class = self.class();
        let first = if class == Class::General { 0 } else { 16 };
        let [left, right] = [self.pick(class), self.pick(class)];
        let kind = self.rng.u8(..10);
        let result = self.define(class, if kind == 0 { Home::Constant(1) } else { Home::Slot });
        let function = &mut self.function;
        match kind {
            0 => function.add_moves([(Var::Constant(1), Var::Value(result))]),
            1 => {
                function.add_moves([(left, Var::Register(first)), (right, Var::Register(first + 1))]);
                function.add_inst(CALLER_SAVED);
                function.add_operand(Var::Register(first), Role::Use, Constraint::Register);
                function.add_operand(Var::Register(first + 1), Role::Use, Constraint::Register);
                function.add_operand(left, Role::Use, Constraint::Register);
                function.add_operand(Var::Register(first), Role::Def, Constraint::Register);
                function.add_moves([(Var::Register(first), Var::Value(result))]);
            }
            2..6 => {
                function.add_inst(0);
                let source = function.add_operand(left, Role::Use, Constraint::Anywhere);
                let destination = function.add_operand(Var::Value(result), Role::Def, Constraint::InPlace(8));
                function.add_operand(right, Role::LateUse, Constraint::Foldable(8));
                function.tie(destination, source, Tie::Copy);
            }
            _ => {
                function.add_inst(0);
                function.add_operand(left, Role::Use, Constraint::Foldable(8));
                function.add_operand(right, Role::Use, Constraint::Foldable(8));
                function.add_operand(
                    Var::Value(result),
                    if kind == 6 { Role::EarlyDef } else { Role::Def },
                    Constraint::Register,
                );
            }
        }
        self.available.push(result);
    }

    fn write(&mut self, shapes: &[Shape], scope: Scope, loops: &mut u32) {
        for shape in shapes {
            (0..self.rng.usize(..6)).for_each(|_| self.instruction());
            let parameters: Vec<Class> = (0..self.rng.usize(..4)).map(|_| self.class()).collect();
            let first = self.blocks;
            let (Shape::Optional(body) | Shape::Loop(body)) = shape else { continue };
            let after = first + 1 + Shape::blocks(body);
            let entering = self.arguments(&parameters);
            self.function.add_inst(0);
            if let Shape::Loop(_) = shape {
                let inner = Scope { frequency: 8.0 * scope.frequency, innermost_loop: Some(*loops) };
                *loops += 1;
                self.function.add_loop(first..after, scope.innermost_loop, scope.frequency);
                self.function.add_edge(first, scope.frequency, entering);
                self.start_block(inner, &parameters);
                self.write(body, inner, loops);
                let repeating = self.arguments(&parameters);
                self.function.add_inst(0);
                self.function.add_edge(first, 7.0 * scope.frequency, repeating);
                self.function.add_edge(after, scope.frequency, []);
                self.start_block(scope, &[]);
            } else {
                let inner = Scope { frequency: scope.frequency * [0.01, 0.5][self.rng.usize(..2)], ..scope };
                let outer_values = self.available.len();
                self.function.add_edge(first, inner.frequency, []);
                self.function.add_edge(after, scope.frequency - inner.frequency, entering);
                self.start_block(inner, &[]);
                self.write(body, inner, loops);
                let leaving = self.arguments(&parameters);
                self.function.add_inst(0);
                self.function.add_edge(after, inner.frequency, leaving);
                self.available.truncate(outer_values);
                self.start_block(scope, &parameters);
            }
        }
    }
}

fn random_function(seed: u64) -> (Function, Machine) {
    let mut rng = Rng::with_seed(seed);
    let shapes = Shape::random(&mut rng, 3);
    let registers = (1 << rng.u32(3..9)) - 1;
    let order = [std::array::from_fn(|index| index as u8); 2];
    let machine =
        Machine { allocatable: registers | registers << 16, callee_saved: !CALLER_SAVED, save_cost: 2.0, order };

    let mut generator =
        Generator { rng, function: Function::default(), classes: Vec::new(), available: Vec::new(), blocks: 0 };
    let scope = Scope { frequency: 1.0, innermost_loop: None };
    generator.function.storable_constants = vec![true, false];
    generator.start_block(scope, &[]);
    generator.available =
        vec![generator.define(Class::General, Home::Slot), generator.define(Class::Vector, Home::Slot)];
    generator.function.add_moves([(Var::Register(1), Var::Value(0)), (Var::Register(17), Var::Value(1))]);
    generator.write(&shapes, scope, &mut 0);
    (0..8).for_each(|_| generator.instruction());
    generator.function.add_inst(0);
    generator.function.finish();
    (generator.function, machine)
}

#[test]
fn random_functions_are_allocated_rightly() {
    for seed in 0..1500 {
        let (function, machine) = random_function(seed);
        let allocation = allocate(&function, &machine).expect("three registers are enough");
        assert_eq!(check(&function, &machine, &allocation), Ok(()), "seed {seed}");
    }
}

#[test]
fn the_checker_misses_no_dropped_reload() {
    let is_reload = |edit: &Edit| matches!(edit, Edit::Move { from: Location::Slot(_), to: Location::Register(_), .. });
    let mut tried = 0;
    let mut caught = 0;
    for seed in 0..100 {
        let (function, machine) = random_function(seed);
        let mut allocation = allocate(&function, &machine).expect("three registers are enough");
        let Some(index) = allocation.before_insts.iter().position(|(_, edit)| is_reload(edit)) else { continue };
        allocation.before_insts.remove(index);
        tried += 1;
        caught += usize::from(check(&function, &machine, &allocation).is_err());
    }
    // The rest reload a register that happens to hold the value still.
    assert!(tried > 50 && 10 * caught > 8 * tried, "{caught} of {tried}");
}
