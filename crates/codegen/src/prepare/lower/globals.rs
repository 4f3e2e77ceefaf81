//! The addresses of symbols: directly, through the global offset table, or for each thread.

use phinery_ir::{self as ir, GlobalId, GlobalKind, ThreadLocal};
use phinery_x86::{Reg, RegSet};

use super::{Lowering, abi};
use crate::anchor::{Referent, Symbol, Via};
use crate::low::{Call, Callee, Node, Op, Place, Ty, Value};

impl Lowering<'_> {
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
        // The models are numbered from the most general to the cheapest, and the source may promise that a cheaper one does.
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
        if self.settings.unit.options.wants_tls_descriptors {
            return self.refuse("a TLS descriptor".into());
        }
        let anchor = self.anchored(symbol, via).anchor;
        let mut call = Call::new(Callee::ThreadLocal(anchor), RegSet::ALL.without(abi::C_SAVED));
        call.results.push(Reg::RAX);
        self.append_call(call, &[], &[Ty::I64]).result(0)
    }
}
