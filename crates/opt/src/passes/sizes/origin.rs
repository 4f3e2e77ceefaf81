//! One step from a pointer towards the object that it points into.

use phinery_analysis::{Program, global_offset};
use phinery_ir::{Attr, AttrList, Body, GlobalId, Inst, Intrinsic, Linkage, Opcode, Value};
use smallvec::{SmallVec, smallvec};

/// How many values one question looks at.
pub(super) const MAX_VISITS: u32 = 256;

/// What a call of `llvm.objectsize` asks.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub program: Program<'a>,
    /// Those of the function that asks.
    pub attrs: AttrList,
    /// The answer may be too small, and never too large. Otherwise it is the other way round.
    pub wants_minimum: bool,
    pub null_is_unknown: bool,
}

pub enum Origin {
    /// An object of `unit` bytes times the `counts`, in which the pointer stands at `offset`.
    Object {
        unit: u64,
        counts: SmallVec<[Value; 2]>,
        offset: i64,
    },
    Same(Value),
    /// A `getelementptr`.
    Step(Inst),
    /// A `select` or a phi.
    Choice(Inst),
}

/// The pointers that a `select` or a phi chooses from.
pub fn choices(body: &Body, choice: Inst) -> &[Value] {
    &body.operands(choice)[usize::from(body.op(choice) == Opcode::Select)..]
}

impl Question<'_> {
    pub fn origin(&self, body: &Body, pointer: Value) -> Option<Origin> {
        let cx = self.program.cx();
        let row = &body[pointer];
        let fixed = |unit, offset| Origin::Object { unit, counts: SmallVec::new(), offset };
        if let Some((id, offset)) = row.as_global().map(|id| (id, 0)).or_else(|| global_offset(cx, row.as_const()?)) {
            return Some(fixed(self.size_of_global(id)?, offset));
        }
        match row.op {
            Opcode::Null if !self.null_is_unknown && row.ty.address_space() == Some(0) => Some(fixed(0, 0)),
            Opcode::Arg => {
                let position = body.args().position(|arg| arg == pointer)?;
                Some(fixed(cx.alloc_size(cx.attributes.param(self.attrs, position).ty(Attr::ByVal)?)?, 0))
            }
            Opcode::Alloca => Some(Origin::Object {
                unit: cx.alloc_size(row.element_type())?,
                counts: smallvec![row.first()],
                offset: 0,
            }),
            Opcode::Gep => body.as_inst(pointer).map(Origin::Step),
            Opcode::Select | Opcode::Phi => body.as_inst(pointer).map(Origin::Choice),
            Opcode::Call | Opcode::Invoke => self.origin_of_result(body, body.as_inst(pointer)?),
            _ => None,
        }
    }

    fn origin_of_result(&self, body: &Body, inst: Inst) -> Option<Origin> {
        let call = self.program.call(body, inst);
        let args = body.call_args(self.program.cx(), inst);
        if let Some((size, count)) = call.function_attrs().iter().find_map(|attrs| attrs.alloc_size()) {
            let counts = [size].into_iter().chain(count).map(|index| args.get(index as usize).copied());
            return Some(Origin::Object { unit: 1, counts: counts.collect::<Option<_>>()?, offset: 0 });
        }
        let is_handed_back =
            |&index: &usize| call.intrinsic == Intrinsic::ThreadLocalAddress || call.param_has(index, Attr::Returned);
        (0..args.len()).find(is_handed_back).map(|index| Origin::Same(args[index]))
    }

    fn size_of_global(&self, id: GlobalId) -> Option<u64> {
        let module = self.program.module;
        let global = module.global(id);
        global.as_variable()?;
        // The definition that the linker picks may be larger than this one says, as for `extern char name[]`.
        let is_exact = !global.is_declaration() && !module.is_interposable(id);
        let is_bound = is_exact || self.wants_minimum && global.linkage != Linkage::ExternWeak;
        module.cx.alloc_size(global.value_type).filter(|_| is_bound)
    }
}
