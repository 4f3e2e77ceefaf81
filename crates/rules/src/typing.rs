//! Gives each term of a rule a type variable, by unification, and each variable the widest class that it can have.

use std::collections::HashMap;

use phinery_ir::{Intrinsic, Opcode};

use crate::{Condition, Operation, Rule, Term, TermKind, TypeClass, TypeVar};

/// The parser's mark on `true` and `false`.
pub const WRITTEN_AS_BOOL: TypeVar = usize::MAX;

#[derive(Default)]
struct Inference {
    /// The variables as a union-find forest. Only a root's class counts.
    parents: Vec<TypeVar>,
    classes: Vec<TypeClass>,
    names: HashMap<String, TypeVar>,
    /// The types of the upper-case names.
    constants: Vec<TypeVar>,
    /// Only the pattern introduces names.
    is_pattern: bool,
}

pub fn infer(rule: &mut Rule) -> Result<(), String> {
    if rule.pattern.instructions().is_empty() {
        return Err("a pattern is an instruction".into());
    }
    let mut inference = Inference { is_pattern: true, ..Inference::default() };
    inference.term(&mut rule.pattern)?;
    inference.is_pattern = false;
    inference.term(&mut rule.result)?;
    inference.unify(rule.pattern.ty, rule.result.ty)?;
    for condition in &mut rule.conditions {
        inference.condition(condition)?;
    }
    // A constant is an integer unless its place has made it a float.
    for constant in std::mem::take(&mut inference.constants) {
        if inference.classes[inference.root(constant)] != TypeClass::Float {
            inference.restrict(constant, TypeClass::Int)?;
        }
    }

    let mut numbers = HashMap::new();
    let Rule { pattern, result, conditions, types, .. } = rule;
    inference.number(pattern, &mut numbers, types);
    let in_pattern = types.len();
    for term in std::iter::once(result).chain(conditions.iter_mut().flat_map(Condition::terms_mut)) {
        inference.number(term, &mut numbers, types);
    }
    if types[in_pattern..].iter().any(|class| !matches!(class, TypeClass::Bool | TypeClass::Offset)) {
        return Err("the pattern does not settle every type".into());
    }
    Ok(())
}

/// The class of the types that are in both.
fn meet(a: TypeClass, b: TypeClass) -> Option<TypeClass> {
    use TypeClass::*;
    let includes = |wide, narrow| match wide {
        Any => true,
        IntOrPointer => matches!(narrow, IntOrPointer | Int | Bool | Offset | Pointer),
        Int => matches!(narrow, Int | Bool | Offset),
        _ => wide == narrow,
    };
    if includes(a, b) { Some(b) } else { includes(b, a).then_some(a) }
}

impl Inference {
    fn fresh(&mut self, class: TypeClass) -> TypeVar {
        self.parents.push(self.parents.len());
        self.classes.push(class);
        self.parents.len() - 1
    }

    fn root(&self, var: TypeVar) -> TypeVar {
        if self.parents[var] == var { var } else { self.root(self.parents[var]) }
    }

    fn restrict(&mut self, var: TypeVar, class: TypeClass) -> Result<TypeVar, String> {
        let root = self.root(var);
        let known = self.classes[root];
        self.classes[root] = meet(known, class).ok_or_else(|| format!("one type is both {known:?} and {class:?}"))?;
        Ok(root)
    }

    fn unify(&mut self, a: TypeVar, b: TypeVar) -> Result<TypeVar, String> {
        let b = self.root(b);
        self.parents[b] = self.restrict(a, self.classes[b])?;
        Ok(self.parents[b])
    }

    /// Makes `vars` one type of this class.
    fn all(&mut self, vars: &[TypeVar], class: TypeClass) -> Result<TypeVar, String> {
        let start = self.fresh(class);
        vars.iter().try_fold(start, |all, &var| self.unify(all, var))
    }

    fn name(&mut self, name: &str, class: TypeClass) -> Result<TypeVar, String> {
        if !self.names.contains_key(name) && self.is_pattern {
            let var = self.fresh(class);
            self.names.insert(name.to_owned(), var);
        }
        self.names.get(name).copied().ok_or_else(|| format!("the pattern has no `{name}`"))
    }

    fn term(&mut self, term: &mut Term) -> Result<TypeVar, String> {
        use TypeClass::*;
        term.ty = match &mut term.kind {
            TermKind::Variable(name) => self.name(name, Any)?,
            TermKind::Constant(name) => {
                let var = self.name(name, Any)?;
                *self.constants.push_mut(var)
            }
            TermKind::Reciprocal(name) => {
                let named = self.name(name, Float)?;
                self.restrict(named, Float)?
            }
            TermKind::Literal(_) if term.ty == WRITTEN_AS_BOOL => self.fresh(Bool),
            TermKind::Literal(0) => self.fresh(IntOrPointer),
            TermKind::Literal(_) | TermKind::SignedMin | TermKind::SignedMax => self.fresh(Int),
            TermKind::FloatLiteral(_) => self.fresh(Float),
            TermKind::Poison => self.fresh(Any),
            TermKind::Width(name, of) => {
                let named = self.name(name, Int)?;
                *of = self.restrict(named, Int)?;
                self.fresh(Int)
            }
            TermKind::Apply { operation, operands, binding, .. } => {
                let vars = operands.iter_mut().map(|operand| self.term(operand)).collect::<Result<Vec<_>, _>>()?;
                let result = self.operation(*operation, &vars)?;
                if let Some(name) = binding {
                    self.names.insert(name.clone(), result);
                }
                result
            }
        };
        Ok(term.ty)
    }

    fn operation(&mut self, operation: Operation, operands: &[TypeVar]) -> Result<TypeVar, String> {
        use TypeClass::*;
        let mut converts = |from, to| {
            self.all(operands, from)?;
            Ok(self.fresh(to))
        };
        match operation {
            Operation::ICmp(_) => converts(IntOrPointer, Bool),
            Operation::FCmp(_) => converts(Float, Bool),
            Operation::Overflows(_) => converts(Int, Bool),
            Operation::Call(Intrinsic::SCmp | Intrinsic::UCmp) => converts(Int, Int),
            Operation::Plain(Opcode::Trunc | Opcode::ZExt | Opcode::SExt) => converts(Int, Int),
            Operation::Plain(Opcode::FpTrunc | Opcode::FpExt) => converts(Float, Float),
            Operation::Plain(Opcode::FpToUi | Opcode::FpToSi) => converts(Float, Int),
            Operation::Plain(Opcode::UiToFp | Opcode::SiToFp) => converts(Int, Float),
            Operation::Plain(Opcode::PtrToInt) => converts(Pointer, Offset),
            Operation::Plain(Opcode::IntToPtr) => converts(Offset, Pointer),
            Operation::Plain(op) if op.is_cast() => Err(format!("rules cannot use `{}`", op.name())),
            Operation::Plain(Opcode::Freeze) => Ok(operands[0]),
            Operation::Plain(Opcode::Select) => {
                self.restrict(operands[0], Bool)?;
                self.unify(operands[1], operands[2])
            }
            Operation::PtrAdd => {
                self.restrict(operands[1], Offset)?;
                self.restrict(operands[0], Pointer)
            }
            Operation::Call(Intrinsic::Abs | Intrinsic::Ctlz | Intrinsic::Cttz) => {
                self.restrict(operands[1], Bool)?;
                self.restrict(operands[0], Int)
            }
            Operation::Plain(
                Opcode::FAdd | Opcode::FSub | Opcode::FMul | Opcode::FDiv | Opcode::FRem | Opcode::FNeg,
            )
            | Operation::Call(
                Intrinsic::FAbs | Intrinsic::CopySign | Intrinsic::Sqrt | Intrinsic::Fma | Intrinsic::FMulAdd,
            ) => self.all(operands, Float),
            Operation::Plain(_) | Operation::Call(_) | Operation::Wrapped(_) => self.all(operands, Int),
        }
    }

    fn condition(&mut self, condition: &mut Condition) -> Result<(), String> {
        if condition.terms().iter().any(|term| !term.instructions().is_empty()) {
            return Err("a condition speaks of constants and of names".into());
        }
        let vars = condition.terms_mut().into_iter().map(|term| self.term(term)).collect::<Result<Vec<_>, _>>()?;
        match condition {
            Condition::Compare(..) => self.all(&vars, TypeClass::IntOrPointer).map(drop),
            Condition::Disjoint(..) | Condition::PowerOfTwo(_) | Condition::Legal(_) => {
                self.all(&vars, TypeClass::Int).map(drop)
            }
            Condition::Never(..) | Condition::Quiet(_) => self.all(&vars, TypeClass::Float).map(drop),
            Condition::Fits(..) => {
                self.restrict(vars[0], TypeClass::Int).and(self.restrict(vars[1], TypeClass::Float)).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Renames the variables to 0, 1, 2 and so on.
    fn number(&self, term: &mut Term, numbers: &mut HashMap<TypeVar, TypeVar>, types: &mut Vec<TypeClass>) {
        let mut renumber = |var: &mut TypeVar| {
            let root = self.root(*var);
            *var = *numbers.entry(root).or_insert_with(|| {
                types.push(self.classes[root]);
                types.len() - 1
            });
        };
        renumber(&mut term.ty);
        match &mut term.kind {
            TermKind::Width(_, of) => renumber(of),
            TermKind::Apply { operation, operands, .. } => {
                operands.iter_mut().for_each(|operand| self.number(operand, numbers, types));
                // Equal addresses may differ in provenance, so a rule that compares pointers may not choose one.
                let is_choice = matches!(operation, Operation::Plain(Opcode::Select | Opcode::Freeze));
                if is_choice && types[term.ty] == TypeClass::IntOrPointer {
                    types[term.ty] = TypeClass::Int;
                }
            }
            _ => {}
        }
    }
}
