//! Gives the module's globals their objects, and evaluates constants.

use phinery_ir::{Const, ConstKind, GlobalId, GlobalKind, Linkage, Symbol, Type};
use rustc_hash::FxHashMap;

use super::Machine;
use super::memory::{Kind, POINTER_WIDTH, Pointer};
use super::outcome::Stop;
use super::slots::{NOT_POISON, POISON_CONSTANT, Place, Slot, from_lanes};
use crate::domain::{Concrete, Wide};
use crate::meaning::{ADDRESS_WIDTH, World, constant};

/// Where each global and each block whose address is taken lies.
#[derive(Default)]
pub struct Symbols {
    globals: FxHashMap<GlobalId, Pointer>,
    labels: FxHashMap<(GlobalId, Symbol), Pointer>,
}

impl Symbols {
    pub fn address(&self, global: GlobalId) -> Pointer {
        self.globals.get(&global).copied().unwrap_or(Pointer::NULL)
    }
}

impl<D: Concrete> World<D> for Machine<'_> {
    const POINTER_WIDTH: u32 = POINTER_WIDTH;

    #[inline]
    fn is_in_bounds(&self, d: &D, pointer: D::Bits, address: D::Bits) -> bool {
        self.memory.is_in_bounds(Pointer::from_bits(d.digit(pointer, 0)), d.digit(address, 0) as u64)
    }

    fn pointer_to(&self, d: &D, address: D::Bits) -> D::Bits {
        debug_assert_eq!(d.width(address), ADDRESS_WIDTH);
        d.constant(POINTER_WIDTH, Pointer::at(d.digit(address, 0) as u64).bits())
    }

    /// `inttoptr` reaches any object, exposed or not.
    fn expose(&self, _: &D, _: D::Bits) {}

    fn symbol(&self, d: &D, kind: &ConstKind) -> Option<D::Bits> {
        let pointer = match *kind {
            ConstKind::BlockAddress { function, label } => {
                self.symbols.labels.get(&(function, label)).copied().unwrap_or(Pointer::at(1))
            }
            _ => *self.symbols.globals.get(&kind.global()?)?,
        };
        Some(d.constant(POINTER_WIDTH, pointer.bits()))
    }

    fn undef(&self, d: &D, _: Type, width: u32) -> D::Bits {
        d.constant(width, 0)
    }
}

impl Machine<'_> {
    pub(super) fn create_globals(&mut self) -> Result<(), Stop> {
        let module = self.module;
        let cx = &self.module.cx;
        if cx.layout.pointer_width(0) != ADDRESS_WIDTH {
            return Err(Stop::unsupported("a module whose pointers are not 64 bits wide"));
        }
        let mut aliases = Vec::new();
        for &id in module.globals() {
            let global = module.global(id);
            let align = global.align.unwrap_or(cx.preferred_align(global.value_type)).bytes();
            let pointer = match &global.kind {
                _ if global.linkage == Linkage::ExternWeak => Pointer::NULL,
                GlobalKind::Function(_) => self.memory.allocate(0, align.max(16), Kind::Function(id))?,
                GlobalKind::Variable(_) if global.is_declaration() => self.external_variable(id, align)?,
                GlobalKind::Variable(_) => {
                    self.memory.allocate(cx.alloc_size(global.value_type).unwrap_or(u64::MAX), align, Kind::Global)?
                }
                &GlobalKind::Alias(target) => {
                    aliases.push((id, target));
                    continue;
                }
                GlobalKind::IFunc(_) => continue,
            };
            self.symbols.globals.insert(id, pointer);
        }
        for (function, body) in module.bodies().chain(self.lent) {
            for label in body.blocks().iter().filter_map(|&block| body.address_label(block)) {
                self.symbols.labels.insert((function, label), self.memory.allocate(0, 1, Kind::Label(label))?);
            }
        }
        self.resolve_aliases(aliases);
        for &id in module.globals() {
            let Some(variable) = module.global(id).as_variable() else { continue };
            let Some(initializer) = variable.initializer else { continue };
            self.initialize(self.symbols.address(id), initializer)?;
            if variable.is_constant {
                self.memory.make_constant(self.symbols.address(id));
            }
        }
        Ok(())
    }

    /// An alias of an alias waits until its target is known.
    fn resolve_aliases(&mut self, mut waiting: Vec<(GlobalId, Const)>) {
        loop {
            let before = waiting.len();
            waiting.retain(|&(alias, target)| {
                let pointer = self.evaluate(target).and_then(|slots| slots[0].pointer());
                pointer.map(|pointer| self.symbols.globals.insert(alias, pointer)).is_err()
            });
            if waiting.len() == before {
                return;
            }
            waiting.reverse();
        }
    }

    fn initialize(&mut self, start: Pointer, initializer: Const) -> Result<(), Stop> {
        let cx = &self.module.cx;
        let mut work = vec![(start, initializer)];
        while let Some((at, id)) = work.pop() {
            let ty = cx.constant(id).ty;
            let kind = &cx.constant(id).kind;
            let size = cx.store_size(ty).unwrap_or(0);
            match kind {
                ConstKind::Null | ConstKind::Undef => {}
                ConstKind::Poison => drop(self.memory.bytes_mut(at, size, POISON_CONSTANT)?),
                ConstKind::Data(bytes) if !cx.layout.is_big_endian() && bytes.len() as u64 == size => {
                    self.memory.bytes_mut(at, size, NOT_POISON)?.copy_from_slice(bytes);
                }
                _ if ty.is_aggregate() => work.extend(
                    (0..cx.member_count(ty).unwrap_or(0))
                        .filter_map(|index| Some((at.plus(cx.field_offset(ty, index)?), cx.const_member(id, index)?))),
                ),
                _ => self.memory.store(at, &self.shape(ty)?, 1, &self.evaluate(id)?)?,
            }
        }
        Ok(())
    }

    fn evaluate(&self, id: Const) -> Result<Vec<Slot>, Stop> {
        let d = Wide::default();
        let lanes = constant(&d, self, &self.module.cx, id);
        let lanes = lanes.ok_or_else(|| Stop::unsupported("inline assembly, an ifunc or a target's own constant"))?;
        Ok(from_lanes(&d, &lanes, POISON_CONSTANT).collect())
    }

    pub(super) fn constant_place(&mut self, id: Const) -> Result<Place, Stop> {
        if let Some(&place) = self.constant_places.get(&id) {
            return Ok(place);
        }
        let slots = self.evaluate(id)?;
        let place = Place { start: self.constants.len() as u32, len: slots.len() as u32, is_constant: true };
        self.constants.extend(slots);
        self.constant_places.insert(id, place);
        Ok(place)
    }

    /// Calls the functions in `llvm.global_ctors` or `llvm.global_dtors`, in the order of their priorities.
    pub(super) fn run_listed(&mut self, list: &str) -> Result<(), Stop> {
        let Some(entries) = self.module.find(list).and_then(|id| self.module.global(id).as_variable()?.initializer)
        else {
            return Ok(());
        };
        let mut calls = Vec::new();
        for entry in (0..).map_while(|index| self.module.cx.const_member(entries, index)) {
            if let [priority, function, ..] = self.evaluate(entry)?[..] {
                calls.push((priority.bits, function.pointer()?));
            }
        }
        calls.sort_by_key(|&(priority, _)| priority);
        if list.ends_with("dtors") {
            calls.reverse();
        }
        let mut functions = calls.into_iter().map(|(_, function)| function).filter(|function| !function.is_null());
        functions.try_for_each(|function| self.call_back(function, &[]).map(drop))
    }
}
