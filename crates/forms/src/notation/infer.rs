//! Infers the types that the text leaves out, by unification.
//!
//! Every register and every node of an expression has a variable, and each operation says which of them are equal. What
//! nothing settles is an `i64`; or a `double` if a literal with a point, and a `ptr` if its use as an address, suggests so.

use phinery_ir::{Flags, GlobalId, Opcode, Type};
use phinery_text::read::{Heading, Parser};
use phinery_text::{Error, Result};
use rustc_hash::FxHashMap;

use super::expression::{Kind, NodeId};
use super::sketch::{RegisterId, Sketch, Statement};
use super::tokens::Operation;

/// What a type is if nothing says otherwise. Of two guesses, the later in this list wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guess {
    Integer,
    Float,
    Pointer,
}

type Var = usize;

#[derive(Clone, Copy)]
enum State {
    Open(Guess),
    Known(Type),
    Same(Var),
}

/// A function whose signature is yet to be inferred.
pub struct Draft<'a> {
    pub id: GlobalId,
    pub sketch: Sketch<'a>,
    pub result: Option<Type>,
    /// Where its body starts.
    pub body: usize,
}

/// Where a sketch's variables start: one for each node, then one for each register, then one for what each register points to.
#[derive(Clone, Copy)]
struct Frame {
    nodes: Var,
    registers: Var,
    cells: Var,
    result: Var,
}

struct Solver<'s, 'a, 'm> {
    parser: &'s Parser<'a, 'm>,
    states: Vec<State>,
    /// The result and the parameters of each function that is being inferred.
    signatures: FxHashMap<GlobalId, (Var, Vec<Var>)>,
}

/// The types of a sketch.
pub struct Types {
    types: Vec<Type>,
    frame: Frame,
}

impl Types {
    pub fn node(&self, id: NodeId) -> Type {
        self.types[self.frame.nodes + id]
    }

    /// The type of the cells of the `alloca` that defines a register.
    pub fn cell(&self, id: RegisterId) -> Type {
        self.types[self.frame.cells + id]
    }

    pub fn register(&self, id: RegisterId) -> Type {
        self.types[self.frame.registers + id]
    }
}

/// The types in a function whose signature, like all others, is known.
pub fn types(parser: &Parser, sketch: &Sketch, result: Type) -> Result<Types> {
    let mut solver = Solver { parser, states: Vec::new(), signatures: FxHashMap::default() };
    let frame = solver.frame(sketch, Some(result));
    solver.constrain(sketch, frame)?;
    Ok(Types { types: (0..solver.states.len()).map(|var| solver.solution(var)).collect(), frame })
}

/// The signatures of functions that may call each other.
pub fn headings<'a>(parser: &Parser<'a, '_>, drafts: &[Draft<'a>]) -> Result<Vec<Heading<'a>>> {
    let mut solver = Solver { parser, states: Vec::new(), signatures: FxHashMap::default() };
    let mut frames = Vec::new();
    for Draft { id, sketch, result, .. } in drafts {
        let frame = solver.frame(sketch, result.or_else(|| evident_result(parser, sketch)));
        solver
            .signatures
            .insert(*id, (frame.result, sketch.params.iter().map(|param| frame.registers + param).collect()));
        frames.push(frame);
    }
    drafts.iter().zip(&frames).try_for_each(|(draft, &frame)| solver.constrain(&draft.sketch, frame))?;
    let heading = |(Draft { sketch, body, .. }, frame): (&Draft<'a>, Frame)| {
        let param = |&id: &RegisterId| {
            (sketch.registers[id].start, sketch.registers[id].name.clone(), solver.solution(frame.registers + id))
        };
        Heading {
            params: sketch.params.iter().map(param).collect(),
            result: solver.solution(frame.result),
            body: *body,
        }
    };
    Ok(drafts.iter().zip(frames).map(heading).collect())
}

/// The result that the first `ret` shows without inference: `void`, or the type in LLVM's spelling.
fn evident_result(parser: &Parser, sketch: &Sketch) -> Option<Type> {
    for node in &sketch.nodes {
        match node.kind {
            Kind::Terminator(Opcode::Ret) => return node.args.is_empty().then_some(Type::VOID),
            Kind::Llvm(Opcode::Ret, _) => return parser.at(node.start + "ret".len()).plain_type().ok(),
            _ => {}
        }
    }
    Some(Type::VOID)
}

impl Solver<'_, '_, '_> {
    fn frame(&mut self, sketch: &Sketch, result: Option<Type>) -> Frame {
        let nodes = self.states.len();
        let registers = nodes + sketch.nodes.len();
        let count = sketch.registers.len();
        self.states.resize(registers + 2 * count, State::Open(Guess::Integer));
        let result = self.var(result.map_or(State::Open(Guess::Integer), State::Known));
        Frame { nodes, registers, cells: registers + count, result }
    }

    fn var(&mut self, state: State) -> Var {
        self.states.push(state);
        self.states.len() - 1
    }

    fn find(&mut self, mut var: Var) -> Var {
        while let State::Same(parent) = self.states[var] {
            if let State::Same(grandparent) = self.states[parent] {
                self.states[var] = State::Same(grandparent);
            }
            var = parent;
        }
        var
    }

    fn solution(&mut self, var: Var) -> Type {
        let root = self.find(var);
        match self.states[root] {
            State::Known(ty) => ty,
            State::Open(Guess::Float) => Type::DOUBLE,
            State::Open(Guess::Pointer) => Type::PTR,
            _ => Type::I64,
        }
    }

    /// Makes the type of what stands at `start` equal to the one that is `expected` there.
    fn unify(&mut self, start: usize, found: Var, expected: Var) -> Result<()> {
        let found = self.find(found);
        let expected = self.find(expected);
        let merged = match (self.states[found], self.states[expected]) {
            _ if found == expected => return Ok(()),
            (State::Known(found), State::Known(expected)) if found != expected => {
                return Err(self.parser.mismatch(start, found, expected));
            }
            (State::Open(a), State::Open(b)) => State::Open(a.max(b)),
            (State::Open(_), known) | (known, _) => known,
        };
        self.states[found] = State::Same(expected);
        self.states[expected] = merged;
        Ok(())
    }

    fn require(&mut self, start: usize, var: Var, state: State) -> Result<()> {
        let expected = self.var(state);
        self.unify(start, var, expected)
    }

    fn constrain(&mut self, sketch: &Sketch, frame: Frame) -> Result<()> {
        for &(start, register, ty) in &sketch.stated_types {
            self.require(start, frame.registers + register, State::Known(ty))?;
        }
        let is_slot = |statement: &&Statement| matches!(sketch.root(statement).kind, Kind::Alloca(_));
        let mut slots = vec![false; sketch.registers.len()];
        sketch
            .statements()
            .filter(is_slot)
            .filter_map(|statement| statement.result)
            .for_each(|register| slots[register] = true);
        for block in &sketch.blocks {
            for statement in &block.statements {
                statement.nodes.clone().try_for_each(|id| self.node(sketch, frame, &slots, id))?;
                let Some(register) = statement.result else { continue };
                let root = statement.root();
                if self.solution(frame.nodes + root).is_void() {
                    return Err(self.parser.error_at(statement.start, "this instruction has no result to name"));
                }
                self.unify(statement.start, frame.registers + register, frame.nodes + root)?;
                if let Kind::Alloca(Some(ty)) = sketch.nodes[root].kind {
                    self.require(statement.start, frame.cells + register, State::Known(ty))?;
                }
            }
            for target in &block.targets {
                let params = sketch.block_named(&target.name).into_iter().flat_map(|block| &block.params);
                for (&arg, param) in target.args.iter().zip(params) {
                    self.unify(sketch.nodes[arg].start, frame.nodes + arg, frame.registers + param.register)?;
                }
            }
        }
        Ok(())
    }

    /// Adds what one node says of its own type and of those of its arguments. `slots` has the registers that an `alloca`
    /// defines.
    fn node(&mut self, sketch: &Sketch, frame: Frame, slots: &[bool], id: NodeId) -> Result<()> {
        let node = &sketch.nodes[id];
        let own = frame.nodes + id;
        let has = |solver: &mut Self, arg: NodeId, var| solver.unify(sketch.nodes[arg].start, frame.nodes + arg, var);
        let is =
            |solver: &mut Self, arg: NodeId, state| solver.require(sketch.nodes[arg].start, frame.nodes + arg, state);
        let all_have = |solver: &mut Self, args: &[NodeId], var| args.iter().try_for_each(|&arg| has(solver, arg, var));
        let gives = |solver: &mut Self, ty| is(solver, id, State::Known(ty));
        let cell = |address: NodeId| match sketch.nodes[address].kind {
            Kind::Register(register) if slots[register] => Some(frame.cells + register),
            _ => None,
        };
        match (node.kind, &node.args[..]) {
            (Kind::Register(register), _) => has(self, id, frame.registers + register),
            (Kind::Literal(guess), _) => is(self, id, State::Open(guess)),
            (Kind::Typed(ty) | Kind::Llvm(_, ty) | Kind::Mutable(Some(ty)), _) => gives(self, ty),
            (Kind::Operation(Operation::Compare(int, _)), args) => {
                is(self, args[0], State::Open(if int.is_some() { Guess::Integer } else { Guess::Float }))?;
                all_have(self, args, frame.nodes + args[0]).and_then(|()| gives(self, Type::I1))
            }
            (Kind::Operation(Operation::Binary(op, _)), args) if op.allowed_flags() == Flags::FAST => {
                all_have(self, args, own).and_then(|()| is(self, id, State::Open(Guess::Float)))
            }
            (Kind::Operation(_) | Kind::Negate | Kind::Latest | Kind::Mutable(None), args) => all_have(self, args, own),
            (Kind::Cast(op), _) => is(self, id, State::Open(result_guess(op))),
            (Kind::Select, args) => {
                is(self, args[0], State::Known(Type::I1)).and_then(|()| all_have(self, &args[1..], own))
            }
            (Kind::Load | Kind::Store, args) => {
                is(self, args[0], State::Open(Guess::Pointer))?;
                cell(args[0]).map_or(Ok(()), |cell| has(self, args.get(1).copied().unwrap_or(id), cell))?;
                if args.len() == 2 { gives(self, Type::VOID) } else { Ok(()) }
            }
            (Kind::Alloca(_), _) => gives(self, Type::pointer(self.parser.cx.layout.alloca_address_space())),
            (Kind::Call(callee), args) => {
                let (result, params, variadic) = self.signature(callee);
                if args.len() < params.len() || args.len() > params.len() && !variadic {
                    return Err(self.wrong_count(node.start, params.len(), args.len()));
                }
                args.iter().zip(params).try_for_each(|(&arg, param)| has(self, arg, param))?;
                has(self, id, result)
            }
            (Kind::Terminator(op), args) => {
                match op {
                    Opcode::Ret => all_have(self, args, frame.result)?,
                    Opcode::Branch => is(self, args[0], State::Known(Type::I1))?,
                    _ => args.first().map_or(Ok(()), |&condition| all_have(self, args, frame.nodes + condition))?,
                }
                gives(self, Type::VOID)
            }
        }
    }

    fn wrong_count(&self, call: usize, wanted: usize, given: usize) -> Error {
        let name = self.parser.token_at(call);
        let noun = if wanted == 1 { "argument" } else { "arguments" };
        self.parser.error_at(call, format!("`{name}` takes {wanted} {noun}, but this call passes {given}"))
    }

    /// A function's result, its parameters, and whether it takes more.
    fn signature(&mut self, id: GlobalId) -> (Var, Vec<Var>, bool) {
        if let Some((result, params)) = self.signatures.get(&id) {
            return (*result, params.clone(), false);
        }
        let known = self.parser.cx.signature(self.parser.module.global(id).value_type);
        (
            self.var(State::Known(known.result)),
            known.params.iter().map(|&ty| self.var(State::Known(ty))).collect(),
            known.variadic,
        )
    }
}

fn result_guess(cast: Opcode) -> Guess {
    match cast {
        Opcode::FpExt | Opcode::FpTrunc | Opcode::SiToFp | Opcode::UiToFp => Guess::Float,
        Opcode::IntToPtr | Opcode::AddrSpaceCast => Guess::Pointer,
        _ => Guess::Integer,
    }
}
