//! Scalar evolution: what integers and addresses are, in terms of the iterations of loops.

use phinery_analysis::{self as analysis, Program};
use phinery_ir::{self as ir, IntPredicate};
use phinery_scev::{self as scev, Node, Place};

use crate::owner::Owner;
use crate::{Block, Function, Loop, Opcode, Predicate, Type, Value};

/// An integer or an address as a formula. A comparison is one too, of one bit. It belongs to one [`Evolution`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Expr(pub(super) scev::Expr, pub(super) Owner);

/// How many back edges a loop takes, each time that it is entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TripCount {
    /// The number, unless a call leaves the loop some other way.
    pub exact: Option<Expr>,
    /// A bound on it.
    pub max: Option<Expr>,
    /// Where there is no exact number: a count, and the predicate under which that is exact.
    pub predicated: Option<(Expr, Expr)>,
}

/// Answers questions about one function's integers. A value is poison, or equals its expression.
///
/// The operations give nothing for operands of different widths. An expression of another `Evolution` makes them panic.
///
/// ```
/// use phinery::{Module, Predicate};
///
/// let module = Module::parse(
///     "define void @f(i32 %n) {
///      entry: br label %loop
///      loop:  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
///             %next = add i32 %i, 3
///             %more = icmp ult i32 %next, 30
///             br i1 %more, label %loop, label %done
///      done:  ret void
///      }",
/// )?;
/// let function = module.functions().next().unwrap();
/// let the_loop = function.loops().iter().next().unwrap();
/// let header = function.loops().header(the_loop);
/// function.with_evolution(|evolution| {
///     let count = evolution.trip_count(the_loop).exact.unwrap();
///     assert_eq!(evolution.as_constant(count), Some(9));
///     let i = evolution.of(function.params(header).next().unwrap()).unwrap();
///     let bound = evolution.constant(32, 28).unwrap();
///     let is_below = evolution.compare(Predicate::Ult, i, bound).unwrap();
///     assert!(evolution.is_known(is_below, header));
/// });
/// # Ok::<(), phinery::Error>(())
/// ```
pub struct Evolution<'a, 'l: 'a> {
    function: Function<'a>,
    pub(super) inner: scev::Evolution<'a, 'l>,
    pub(super) owner: Owner,
}

impl Function<'_> {
    /// Lends the function's scalar evolution to `ask`.
    pub fn with_evolution<T>(self, ask: impl FnOnce(&mut Evolution<'_, '_>) -> T) -> T {
        let dominators = analysis::Dominators::new(self.body);
        let loops = analysis::Loops::new(self.body, &dominators);
        ask(&mut Evolution::new(self, &dominators, &loops))
    }
}

impl<'a, 'l: 'a> Evolution<'a, 'l> {
    pub(super) fn new(
        function: Function<'a>,
        dominators: &'a analysis::Dominators,
        loops: &'l analysis::Loops,
    ) -> Self {
        let program = Program::new(function.scope.module);
        let inner =
            scev::Evolution::new(program, program.function_attrs(function.id), function.body, dominators, loops);
        Self { function, inner, owner: Owner::fresh() }
    }

    fn wrap(&self, expr: scev::Expr) -> Expr {
        Expr(expr, self.owner)
    }

    #[track_caller]
    fn open(&self, expr: Expr) -> scev::Expr {
        assert!(expr.1 == self.owner, "this expression belongs to another `Evolution`");
        expr.0
    }

    /// The function that it is about.
    pub fn function(&self) -> Function<'a> {
        self.function
    }

    /// The expression of an integer of up to 128 bits, or of a pointer's address.
    #[track_caller]
    pub fn of(&mut self, value: Value) -> Option<Expr> {
        self.inner.of(self.function.locals.expect(value)).map(|expr| self.wrap(expr))
    }

    /// The same as seen from a block, so that after a loop it is what the loop has left.
    #[track_caller]
    pub fn of_in(&mut self, value: Value, block: Block) -> Option<Expr> {
        let locals = self.function.locals;
        self.inner.of_in(locals.expect(value), locals.expect(block)).map(|expr| self.wrap(expr))
    }

    /// The same with the no-wrap flags that the branches on the way to `block` allow.
    #[track_caller]
    pub fn of_at(&mut self, value: Value, block: Block) -> Option<Expr> {
        let locals = self.function.locals;
        self.inner.of_at(locals.expect(value), Place::In(locals.expect(block))).map(|expr| self.wrap(expr))
    }

    /// How often a loop goes round.
    #[track_caller]
    pub fn trip_count(&mut self, id: Loop) -> TripCount {
        let count = self.inner.count(id.open(self.function.body));
        TripCount {
            exact: count.exact.map(|expr| self.wrap(expr)),
            max: count.max.map(|expr| self.wrap(expr)),
            predicated: count.predicated.map(|(count, predicate)| (self.wrap(count), self.wrap(predicate))),
        }
    }

    /// Is a truth value sure to hold at the end of a block, unless it is poison?
    #[track_caller]
    pub fn is_known(&mut self, condition: Expr, block: Block) -> bool {
        self.width(condition) == 1
            && self.inner.is_known(self.open(condition), Place::In(self.function.locals.expect(block)))
    }

    /// A truth value that can be computed before a loop, and implies that `condition` holds at the end of `block` in each
    /// iteration. A copy of the loop behind it needs no test of the condition.
    #[track_caller]
    pub fn sufficient_predicate(&mut self, condition: Expr, block: Block, id: Loop) -> Option<Expr> {
        let condition = Some(self.open(condition)).filter(|&condition| self.inner.exprs.width(condition) == 1)?;
        let place = Place::In(self.function.locals.expect(block));
        self.inner.sufficient_predicate(condition, place, id.open(self.function.body)).map(|expr| self.wrap(expr))
    }

    /// A number of 1 to 128 bits.
    pub fn constant(&mut self, width: u32, value: i128) -> Option<Expr> {
        let expr = (1..=128)
            .contains(&width)
            .then(|| self.inner.exprs.constant(width, value as u128 & ir::low_bits(width)))?;
        Some(self.wrap(expr))
    }

    /// A wrapping `Add`, `Sub` or `Mul`, a `UDiv` or a `URem`, or of truth values an `And` or an `Or`. Dividing by zero is
    /// dividing by one.
    #[track_caller]
    pub fn binary(&mut self, op: Opcode, left: Expr, right: Expr) -> Option<Expr> {
        let (width, [left, right]) = self.alike(left, right)?;
        let exprs = &mut self.inner.exprs;
        let expr = match op {
            Opcode::Add => exprs.add(left, right),
            Opcode::Sub => exprs.sub(left, right),
            Opcode::Mul => exprs.mul(left, right),
            Opcode::UDiv => exprs.div(left, right),
            Opcode::URem => exprs.rem(left, right),
            Opcode::And if width == 1 => exprs.and(left, right),
            Opcode::Or if width == 1 => exprs.or(left, right),
            _ => return None,
        };
        Some(self.wrap(expr))
    }

    /// A comparison of integers.
    #[track_caller]
    pub fn compare(&mut self, predicate: Predicate, left: Expr, right: Expr) -> Option<Expr> {
        let (_, [left, right]) = self.alike(left, right)?;
        let predicate: IntPredicate = predicate.for_integers()?;
        let expr = self.inner.exprs.compare(predicate, left, right);
        Some(self.wrap(expr))
    }

    /// A `Trunc`, a `ZExt` or an `SExt` to at most 128 bits.
    #[track_caller]
    pub fn cast(&mut self, op: Opcode, expr: Expr, width: u32) -> Option<Expr> {
        let from = self.width(expr);
        let expr = match op {
            Opcode::Trunc if (1..from).contains(&width) => self.inner.exprs.trunc(expr.0, width),
            Opcode::ZExt | Opcode::SExt if (from + 1..=128).contains(&width) => {
                self.inner.exprs.extend(op.inner(), expr.0, width)
            }
            _ => return None,
        };
        Some(self.wrap(expr))
    }

    #[track_caller]
    fn alike(&self, left: Expr, right: Expr) -> Option<(u32, [scev::Expr; 2])> {
        (self.width(left) == self.width(right)).then(|| (self.width(left), [left.0, right.0]))
    }

    /// An expression's bits.
    #[track_caller]
    pub fn width(&self, expr: Expr) -> u32 {
        self.inner.exprs.width(self.open(expr))
    }

    /// The type of the integer that [`Builder::expand`](crate::Builder::expand) makes of it.
    #[track_caller]
    pub fn type_of(&self, expr: Expr) -> Type {
        Type::common(ir::Type::int(self.width(expr)))
    }

    /// The number, unsigned, if it is one.
    #[track_caller]
    pub fn as_constant(&self, expr: Expr) -> Option<u128> {
        self.inner.exprs.as_constant(self.open(expr))
    }

    /// The value, if the expression says no more of it than that.
    #[track_caller]
    pub fn as_value(&self, expr: Expr) -> Option<Value> {
        if let Node::Unknown(value, _) = *self.inner.exprs.node(self.open(expr)) {
            Some(self.function.locals.wrap(value))
        } else {
            None
        }
    }

    /// What it is in a loop's first iteration and what each adds, if it is a recurrence of that loop.
    #[track_caller]
    pub fn as_recurrence(&self, expr: Expr, id: Loop) -> Option<(Expr, Expr)> {
        let recurrence = self.inner.exprs.as_recurrence(self.open(expr), id.open(self.function.body))?;
        Some((self.wrap(recurrence.start), self.wrap(recurrence.step)))
    }

    /// Is it the same throughout one run of a loop?
    #[track_caller]
    pub fn is_invariant(&self, expr: Expr, id: Loop) -> bool {
        self.inner.exprs.is_invariant(self.open(expr), id.open(self.function.body))
    }

    /// The least and the most that it can be, as an unsigned number.
    #[track_caller]
    pub fn unsigned_bounds(&self, expr: Expr) -> std::ops::RangeInclusive<u128> {
        let (least, most) = self.inner.exprs.unsigned_bounds(self.open(expr));
        least..=most
    }

    /// The expression as `phinery analyze scev` writes it. This numbers the whole function, so it is for messages.
    #[track_caller]
    pub fn text(&self, expr: Expr) -> String {
        let function = self.function;
        let (values, blocks) = function.printed_names();
        let value = |value: ir::Value| match function.body[value].as_global() {
            Some(id) => format!("@{}", String::from_utf8_lossy(function.scope.module.name(id))),
            None => values.get(&function.locals.wrap(value)).cloned().unwrap_or(function.body.op(value).name().into()),
        };
        self.inner.exprs.display(self.open(expr), &value, &|block| blocks[&function.locals.wrap(block)].clone())
    }
}

impl std::fmt::Debug for Expr {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Expr").finish_non_exhaustive()
    }
}

impl std::fmt::Debug for Evolution<'_, '_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Evolution").field(&self.function).finish()
    }
}
