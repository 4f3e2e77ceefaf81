//! What an address in a function can be relative to: symbols, and places in its frame.

use phinery_ir::{GlobalId, Module};
use phinery_x86::Anchor;
use rustc_hash::FxHashMap;

/// The small code model leaves this much room around every symbol, so a smaller offset still fits the same 32 bits.
pub const MAX_SYMBOL_OFFSET: u32 = 1 << 24;

/// Something that has an address in the object or beyond it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Symbol {
    Global(GlobalId),
    /// A function or a variable of the C library or of the compiler's runtime.
    Library(&'static str),
    /// One of this function's constants.
    Pool(u32),
    JumpTable(u32),
    /// The block that a `blockaddress` names.
    Label(GlobalId, phinery_ir::Symbol),
}

/// What of a symbol an instruction needs.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Via {
    /// Its distance from the instruction.
    Relative,
    /// Its address, which in static code fits in 32 bits.
    Absolute,
    /// Its entry in the global offset table.
    Got,
    Plt,
    /// Its distance from the thread pointer.
    ThreadOffset,
    /// The entry that holds that distance.
    GotThreadOffset,
    /// Its distance from the start of this module's thread-local block.
    ModuleOffset,
    /// The argument for `__tls_get_addr` that gives its address.
    GeneralDynamic,
    /// The argument that gives this module's block.
    LocalDynamic,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Referent {
    Symbol(Symbol, Via),
    Slot(u32),
    Spill(u32),
    /// The first argument on the stack.
    Incoming,
    /// The first argument on the stack of a call from here.
    Outgoing,
}

impl Referent {
    /// Is it reached from `rip`, which allows no other register in the address?
    #[inline]
    pub fn is_rip_relative(self) -> bool {
        matches!(self, Self::Symbol(_, via) if !matches!(via, Via::Absolute | Via::ThreadOffset | Via::ModuleOffset))
    }

    /// Is it reached from the stack pointer or the frame pointer, which take the place of the base?
    #[inline]
    pub fn is_in_frame(self) -> bool {
        !matches!(self, Self::Symbol(..))
    }
}

/// A function's anchors, and the constants that it keeps in memory.
#[derive(Default)]
pub struct Anchors {
    referents: Vec<Referent>,
    known: FxHashMap<Referent, Anchor>,
    /// Each is aligned to its length, which is a power of two.
    pub pool: Vec<Box<[u8]>>,
    pooled: FxHashMap<Box<[u8]>, u32>,
}

impl Anchors {
    pub fn of(&mut self, referent: Referent) -> Anchor {
        *self.known.entry(referent).or_insert_with(|| {
            self.referents.push(referent);
            Anchor(self.referents.len() as u32)
        })
    }

    pub fn of_bytes(&mut self, bytes: &[u8]) -> Anchor {
        let index = self.pooled.get(bytes).copied().unwrap_or_else(|| {
            self.pool.push(bytes.into());
            self.pooled.insert(bytes.into(), self.pool.len() as u32 - 1);
            self.pool.len() as u32 - 1
        });
        self.of(Referent::Symbol(Symbol::Pool(index), Via::Relative))
    }

    /// Anchors count from one, so `Anchor::NONE` has no referent.
    #[inline]
    pub fn get(&self, anchor: Anchor) -> Option<Referent> {
        self.referents.get((anchor.0 as usize).wrapping_sub(1)).copied()
    }

    pub fn name(&self, module: &Module, anchor: Anchor) -> String {
        match self.get(anchor) {
            None => String::new(),
            Some(Referent::Slot(slot)) => format!("slot{slot}"),
            Some(Referent::Spill(slot)) => format!("spill{slot}"),
            Some(Referent::Incoming) => "incoming".into(),
            Some(Referent::Outgoing) => "outgoing".into(),
            Some(Referent::Symbol(symbol, via)) => {
                let name = match symbol {
                    Symbol::Global(id) => format!("@{}", module.name(id).escape_ascii()),
                    Symbol::Library(name) => format!("@{name}"),
                    Symbol::Pool(index) => self.pool[index as usize]
                        .iter()
                        .rev()
                        .fold("#".into(), |text, byte| format!("{text}{byte:02x}")),
                    Symbol::JumpTable(index) => format!("table{index}"),
                    Symbol::Label(_, label) => format!("&&{}", module.cx.text(label).escape_ascii()),
                };
                if matches!(via, Via::Relative | Via::Plt) { name } else { format!("{name}:{via:?}") }
            }
        }
    }
}
