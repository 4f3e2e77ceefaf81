//! `invoke`, `landingpad` and `resume`, for the personalities that read GCC's exception tables.

use phinery_ir::{Const, ConstKind, EntityRef, GlobalId, Inst, Intrinsic, Type};
use phinery_x86::Reg;

use super::{Lowered, Lowering, Typed, Values};
use crate::low::{Call, Handler, Heat, Op, Ty, Value, Weight};

impl Lowering<'_> {
    pub fn invoke(&mut self, inst: Inst) -> Lowered<()> {
        // An intrinsic that is expanded in place cannot unwind.
        if self.body[inst].intrinsic() == Intrinsic::None {
            self.unwinds_to = Some(self.destination(1)?);
        }
        self.values[inst.index()] = self.call_instruction(inst)?;
        self.unwinds_to = None;
        self.follow(0)
    }

    /// Ends the block with a call, and goes on in the block to which it returns. Gives the results.
    pub fn append_invoke(&mut self, call: Call, operands: &[Value], results: &[Ty]) -> Values {
        let registers = call.results.clone();
        self.append_listing(Op::Invoke, call, operands);
        let normal = self.add_successor(Weight::Stated(1.0));
        if let Some(pad) = self.unwinds_to.take() {
            self.low.add_edge(pad.block, &pad.args, Weight::Stated(0.0));
        }
        // It does not stand for the rest of this block, since the pad is reached without it and may reuse nothing of it.
        self.low.block = normal;
        results.iter().zip(registers).map(|(&ty, register)| self.low.arrival(ty, register)).collect()
    }

    pub fn landing_pad(&mut self, inst: Inst) -> Lowered<Value> {
        let mut handler = Handler { actions: Vec::new(), is_cleanup: self.body[inst].is_cleanup() };
        for &clause in self.body.operands(inst) {
            let clause = self.body.to_const(self.cx, clause).expect("a clause is constant");
            let ty = self.cx.constant(clause).ty;
            let action = if ty.is_array() {
                let members =
                    (0..self.cx.member_count(ty).unwrap_or(0)).filter_map(|index| self.cx.const_member(clause, index));
                let types: Vec<u32> = members.map(|member| self.type_number(member)).collect::<Lowered<_>>()?;
                let filters = &mut self.low.handlers.filters;
                let start = filters.len();
                filters.extend(types.into_iter().chain([0]));
                -1 - start as i32
            } else {
                self.type_number(clause)? as i32
            };
            handler.actions.push(action);
        }
        let block = self.low.block;
        self.low.handlers.pads.insert(block, handler);
        self.low[block].heat = Heat::Exceptional;

        let ty = self.body.ty(inst);
        if !self.member_types(ty).eq([Type::PTR, Type::I32]) {
            return Err("a `landingpad` whose type is not `{ ptr, i32 }`".into());
        }
        let members = [self.low.arrival(Ty::I64, Reg::RAX), self.low.arrival(Ty::I32, Reg::RDX)];
        Ok(self.low.tuple(&members))
    }

    /// The number by which the personality reports this type of exception.
    pub fn type_number(&mut self, info: Const) -> Lowered<u32> {
        let info: Option<GlobalId> = match self.cx.constant(info).kind {
            ConstKind::Null => None,
            ConstKind::Global(id) => Some(id),
            _ => return Err("an exception's type that is neither a global nor `null`".into()),
        };
        let types = &mut self.low.handlers.types;
        let index = types.iter().position(|&known| known == info).unwrap_or_else(|| {
            types.push(info);
            types.len() - 1
        });
        Ok(index as u32 + 1)
    }

    pub fn resume(&mut self, inst: Inst) {
        let exception = self.value(self.body[inst].first());
        let pointer = self.low.untuple(exception)[0];
        self.call_library("_Unwind_Resume", Type::VOID, &[Typed::new(Type::PTR, pointer)]);
        self.end_unreachably();
    }
}
