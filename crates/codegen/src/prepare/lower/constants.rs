//! Constants, and the addresses of globals.

use phinery_ir::{
    self as ir, Const, ConstKind, EntityRef, FloatFormat, GlobalId, GlobalKind, Opcode, Row, ThreadLocal, Type,
};
use phinery_x86::{Reg, RegSet};
use smallvec::SmallVec;

use super::types::float_ty;
use super::{Lowering, Typed, Values, abi};
use crate::anchor::{Referent, Symbol, Via};
use crate::low::{Call, Callee, Node, Op, Place, Ty, Value};

impl Lowering<'_> {
    /// A value that is not known yet: a constant, or a result that waits in the frame.
    #[inline(never)]
    pub fn first_value(&mut self, value: ir::Value) -> Value {
        let row = &self.body[value];
        let lowered = match row.op {
            Opcode::Int => self.integer_bits(row.ty.int_width().unwrap_or(0), row.bits()),
            Opcode::Metadata | Opcode::LocalMetadata => return Value::NONE,
            Opcode::CallBr => return self.load(row.ty, self.results_in_frame[&value], Default::default()),
            _ => self.constant(self.body.to_const(self.cx, value).expect("a value is defined before it is used")),
        };
        // Anything else is an instruction, which need not be available at the next use.
        if self.low[lowered].is_leaf() {
            self.values[value.index()] = lowered;
        }
        lowered
    }

    /// A number, sign-extended or cut to a width.
    pub fn integer(&mut self, width: u32, number: i128) -> Value {
        self.integer_of_words(width, |index| (number >> (64 * index).min(127)) as u64)
    }

    pub fn integer_bits(&mut self, width: u32, bits: u128) -> Value {
        self.integer_of_words(width, |index| bits.checked_shr(64 * index).unwrap_or(0) as u64)
    }

    pub fn integer_of_words(&mut self, width: u32, word: impl Fn(u32) -> u64) -> Value {
        let mut masked = |index| self.low.int(word(index) & !crate::low::above(width - 64 * index));
        if width <= 64 {
            return masked(0);
        }
        let words: Values = (0..width.div_ceil(64)).map(masked).collect();
        self.low.tuple(&words)
    }

    pub fn float_constant(&mut self, format: FloatFormat, bits: u128) -> Value {
        match float_ty(format) {
            Ty::I32 => self.low.int(bits as u64),
            ty => self.low.bytes(ty, &bits.to_le_bytes()[..ty.size().bytes().into()]),
        }
    }

    pub fn constant(&mut self, id: Const) -> Value {
        let data = self.cx.constant(id);
        let ty = data.ty;
        if let Err(refusal) = self.check_type(ty) {
            return self.refuse(refusal);
        }
        match &data.kind {
            ConstKind::Int(bits) => self.integer_bits(ty.int_width().unwrap_or(0), *bits),
            ConstKind::WideInt(number) => {
                let words = number.to_u64_digits();
                self.integer_of_words(ty.int_width().unwrap_or(0), |index| {
                    words.get(index as usize).copied().unwrap_or(0)
                })
            }
            ConstKind::Float(bits) => self.float_constant(ty.float_format().expect("a float"), *bits),
            ConstKind::Null => self.zero(ty),
            ConstKind::Undef | ConstKind::Poison => self.undefined(ty),
            ConstKind::Global(id) | ConstKind::DsoLocalEquivalent(id) | ConstKind::NoCfi(id) => {
                self.global_address(*id)
            }
            ConstKind::BlockAddress { function, label } => self.relative_address(Symbol::Label(*function, *label)),
            ConstKind::Aggregate(_) | ConstKind::Data(_) | ConstKind::Splat(_) => {
                let count = self.cx.member_count(ty).unwrap_or(0);
                let members: Values =
                    (0..count).map(|index| self.constant(self.cx.const_member(id, index).expect("a member"))).collect();
                if ty.is_vector() { self.vector_of(ty, &members) } else { self.low.tuple(&members) }
            }
            ConstKind::Expr(expr) => {
                let typed = |&operand: &Const| Typed::new(self.cx.constant(operand).ty, self.constant(operand));
                let operands: SmallVec<[Typed; 4]> = expr.operands.iter().map(typed).collect();
                let row = if expr.op == Opcode::Gep {
                    Row::gep(ty, expr.source_type, &[])
                } else {
                    Row::new(expr.op, ty, &[])
                };
                self.operation(&row, &operands).unwrap_or_else(|refusal| self.refuse(refusal))
            }
            ConstKind::PtrAuth(_) => self.refuse("a signed pointer".into()),
            ConstKind::InlineAsm(_) => self.refuse("assembly as a value".into()),
        }
    }

    /// Notes what cannot be compiled, and gives a stand-in.
    fn refuse(&mut self, refusal: String) -> Value {
        self.refusal.get_or_insert(refusal);
        self.low.int(0)
    }

    pub fn anchored(&mut self, symbol: Symbol, via: Via) -> Place {
        Place::anchored(self.low.anchors.of(Referent::Symbol(symbol, via)))
    }

    pub fn relative_address(&mut self, symbol: Symbol) -> Value {
        let place = self.anchored(symbol, Via::Relative);
        self.low.address(place.anchor, 0)
    }

    pub fn address_from_got(&mut self, symbol: Symbol) -> Value {
        let entry = self.anchored(symbol, Via::Got);
        self.low.fetch(Ty::I64, entry)
    }

    /// Is the definition sure to be in the same executable or library?
    pub fn is_local(&self, id: GlobalId) -> bool {
        let global = self.module.global(id);
        global.dso_local || global.is_implicitly_dso_local()
    }

    pub fn global_address(&mut self, id: GlobalId) -> Value {
        let global = self.module.global(id);
        if global.attachment(ir::MdKind::ABSOLUTE_SYMBOL).is_some() {
            self.refuse("a symbol with `!absolute_symbol`".into())
        } else if global.thread_local != ThreadLocal::None {
            self.thread_local_address(id)
        } else if self.is_local(id) && !matches!(global.kind, GlobalKind::IFunc(_)) {
            self.relative_address(Symbol::Global(id))
        } else {
            self.address_from_got(Symbol::Global(id))
        }
    }

    /// The sequences are those of Drepper's "ELF handling for thread-local storage", which linkers relax.
    fn thread_local_address(&mut self, id: GlobalId) -> Value {
        let is_in_library = self.settings.unit.may_be_shared_library;
        let cheapest = match (is_in_library, self.is_local(id)) {
            (true, false) => ThreadLocal::GeneralDynamic,
            (true, true) => ThreadLocal::LocalDynamic,
            (false, false) => ThreadLocal::InitialExec,
            (false, true) => ThreadLocal::LocalExec,
        };
        let stated = self.module.global(id).thread_local;
        let model = if stated as u8 > cheapest as u8 { stated } else { cheapest };
        let symbol = Symbol::Global(id);
        let base = match model {
            ThreadLocal::LocalExec | ThreadLocal::InitialExec => self.thread_pointer(),
            ThreadLocal::LocalDynamic => self.thread_local_call(symbol, Via::LocalDynamic),
            _ => return self.thread_local_call(symbol, Via::GeneralDynamic),
        };
        let offset = if model == ThreadLocal::InitialExec {
            let entry = self.anchored(symbol, Via::GotThreadOffset);
            self.low.fetch(Ty::I64, entry)
        } else {
            let place = self
                .anchored(symbol, if model == ThreadLocal::LocalExec { Via::ThreadOffset } else { Via::ModuleOffset });
            self.low.address(place.anchor, 0)
        };
        self.low.binary(Op::Add, Ty::I64, base, offset)
    }

    pub fn thread_pointer(&mut self) -> Value {
        self.low.pure(Node::new(Op::ThreadPointer, Ty::I64, &[]))
    }

    fn thread_local_call(&mut self, symbol: Symbol, via: Via) -> Value {
        let anchor = self.anchored(symbol, via).anchor;
        let mut call = Call::new(Callee::ThreadLocal(anchor), RegSet::ALL.without(abi::C_SAVED));
        call.results.push(Reg::RAX);
        self.append_call(call, &[], &[Ty::I64]).result(0)
    }

    pub fn typed_int(&mut self, ty: Type, number: i128) -> Typed {
        Typed::new(ty, self.integer(ty.int_width().unwrap_or(64), number))
    }
}
