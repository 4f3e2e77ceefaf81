//! Turns an expression of scalar evolution back into instructions, at a builder's position.

use phinery_analysis as analysis;
use phinery_ir::{self as ir, Row};
use phinery_scev::Expander;

use super::{Evolution, Expr};
use crate::{Builder, Error, Function, Result, Type, Value};

impl Builder<'_> {
    /// Computes the expression that `choose` gives, if it gives one. The function must be whole, with no variables, so this is
    /// for a pass that edits it. The new instructions never trap, and give no poison.
    ///
    /// The values that the expression names must be available at the position, which must be within any loop that it
    /// speaks of the iterations of.
    ///
    /// ```
    /// use phinery::{Module, Scalar, Use};
    ///
    /// let mut module = Module::parse(
    ///     "define i32 @f(i32 %n) {
    ///      entry: br label %loop
    ///      loop:  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
    ///             %next = add i32 %i, 1
    ///             %more = icmp ne i32 %i, %n
    ///             br i1 %more, label %loop, label %done
    ///      done:  ret i32 0
    ///      }",
    /// )?;
    /// // Make it return how many back edges the loop has taken.
    /// module.edit(module.find("f").unwrap(), |builder| {
    ///     let the_loop = builder.function().loops().iter().next().unwrap();
    ///     let ret = builder.function().all_insts().last().unwrap();
    ///     builder.position_before(ret);
    ///     let count = builder.expand(|evolution| evolution.trip_count(the_loop).exact)?.unwrap();
    ///     builder.set_operand(Use::new(ret, 0), count)
    /// })?;
    /// assert_eq!(module.run("f", &[Scalar::Int(5)])?.result, [Scalar::Int(5)]);
    /// # Ok::<(), phinery::Error>(())
    /// ```
    pub fn expand(&mut self, choose: impl FnOnce(&mut Evolution<'_, '_>) -> Option<Expr>) -> Result<Option<Value>> {
        // The analysis reads a copy, since the expander writes the body while it reads the expressions.
        let body = self.whole_body()?;
        let dominators = analysis::Dominators::new(&body);
        let loops = analysis::Loops::new(&body, &dominators);
        let mut evolution = Evolution::new(Function { body: &body, ..self.function() }, &dominators, &loops);
        let Some(Expr(expr, owner)) = choose(&mut evolution) else { return Ok(None) };
        if owner != evolution.owner {
            return Err(Error::invalid("this expression belongs to another `Evolution`"));
        }
        let exprs = evolution.inner.into_exprs();
        if exprs.cost(expr).is_none() {
            return Err(Error::invalid("this expression has a step that changes, and cannot be expanded"));
        }
        let mut expander = Expander::new(&exprs, Site { builder: self, loops: &loops, body: &body, failure: None });
        let value = expander.expand(expr);
        let Site { builder, failure, .. } = expander.builder;
        failure.map_or(Ok(Some(builder.locals.wrap(value))), Err)
    }
}

struct Site<'a, 'm> {
    builder: &'a mut Builder<'m>,
    loops: &'a analysis::Loops,
    /// The body that the loops were found in.
    body: &'a ir::Body,
    failure: Option<Error>,
}

impl Site<'_, '_> {
    fn or_poison(&mut self, ty: ir::Type, value: Result<ir::Value>) -> ir::Value {
        value.unwrap_or_else(|error| {
            self.failure.get_or_insert(error);
            self.builder.body_mut().poison(ty)
        })
    }
}

impl phinery_scev::Builder for Site<'_, '_> {
    fn constant(&mut self, ty: ir::Type, bits: u128) -> ir::Value {
        self.builder.body_mut().int(ty, bits)
    }

    fn emit(&mut self, row: Row) -> ir::Value {
        let operands = row.inline_operands().unwrap_or_default();
        let placed = self.builder.place(row, operands, &[]).map(ir::Inst::value);
        self.or_poison(row.ty, placed)
    }

    fn call(&mut self, intrinsic: ir::Intrinsic, ty: ir::Type, args: &[ir::Value]) -> ir::Value {
        let arguments: Vec<Value> = args.iter().map(|&arg| self.builder.locals.wrap(arg)).collect();
        let result = self.builder.intrinsic(intrinsic.name(), &arguments, Type::common(ty));
        let result = result.and_then(|result| self.builder.open_value(result));
        self.or_poison(ty, result)
    }

    fn frozen(&mut self, value: ir::Value, ty: ir::Type) -> ir::Value {
        let value = self.builder.body().resolve(value);
        let is_address = self.builder.body().ty(value) != ty;
        let number = if is_address { self.emit(Row::new(ir::Opcode::PtrToInt, ty, &[value])) } else { value };
        self.emit(Row::new(ir::Opcode::Freeze, ty, &[number]))
    }

    /// A new counter that starts at zero whenever the loop is entered.
    fn iteration(&mut self, id: analysis::Loop, ty: ir::Type) -> ir::Value {
        let header = self.loops.header(self.body, id);
        let body = self.builder.body_mut();
        let [zero, one] = [0, 1].map(|number| body.int(ty, number));
        let phi = body.insert_phi(header, ty, &[]);
        let next = body.create(Row::new(ir::Opcode::Add, ty, &[phi.value(), one]));
        body.place_at(header, body.phi_prefix(header) + usize::from(body.op(body.leader(header)).is_pad()), &[next]);
        let input = |edge: &ir::Edge| if self.loops.contains(self.body, id, edge.from) { next.value() } else { zero };
        let inputs: Vec<ir::Value> = body.preds(header).iter().map(input).collect();
        body.set_operands(phi, &inputs);
        phi.value()
    }
}
