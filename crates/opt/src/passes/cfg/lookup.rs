//! Computes the entry of a column of constants from its index: by arithmetic, from the bits of a number, or from a table.

use phinery_analysis::global_offset;
use phinery_ir::{
    Body, Const, ConstKind, DllStorage, Flags, Global, GlobalId, GlobalKind, Linkage, Module, Opcode, Row, ThreadLocal,
    Type, UnnamedAddr, Value, Variable, hash_of, low_bits,
};

use crate::tools::Emitter;

/// How one phi's input follows from the index.
pub(super) enum Plan {
    Same(Value),
    Linear {
        ty: Type,
        start: u128,
        step: u128,
    },
    /// The entries side by side in one number.
    Packed {
        ty: Type,
        bits: u64,
    },
    Table {
        ty: Type,
        address: Value,
    },
}

impl Plan {
    pub fn of(module: &Module, body: &mut Body, column: &[Value]) -> Option<Self> {
        let ty = body.ty(column[0]);
        if column.iter().all(|&entry| entry == column[0]) {
            return Some(Self::Same(column[0]));
        }
        if let Some(numbers) = column.iter().map(|&entry| body.as_int(entry)).collect::<Option<Vec<_>>>() {
            let width = ty.int_width()?;
            let difference = |pair: &[u128]| pair[1].wrapping_sub(pair[0]) & low_bits(width);
            if numbers.windows(2).all(|pair| difference(pair) == difference(&numbers)) {
                return Some(Self::Linear { ty, start: numbers[0], step: difference(&numbers) });
            }
            if width as usize * numbers.len() <= 64 && module.cx.layout.is_legal_int(64) {
                return Some(Self::Packed {
                    ty,
                    bits: numbers.iter().rev().fold(0, |bits, &number| bits << width | number) as u64,
                });
            }
        }
        let entries = column.iter().map(|&entry| body.to_const(&module.cx, entry)).collect::<Option<Vec<_>>>()?;
        let table = declare_table(module, ty, &entries)?;
        Some(Self::Table { ty, address: body.global(table, module.global(table).pointer_type()) })
    }

    pub fn emit(self, emitter: &mut Emitter<'_>, index: Value) -> Value {
        match self {
            Self::Same(value) => value,
            Self::Linear { ty, start, step } => {
                let index = emitter.resize(index, ty);
                let scaled = emitter.with_constant(Opcode::Mul, index, step);
                emitter.with_constant(Opcode::Add, scaled, start)
            }
            Self::Packed { ty, bits } => {
                let index = emitter.resize(index, Type::I64);
                let bits = emitter.body.int(Type::I64, bits.into());
                let shift = emitter.with_constant(Opcode::Mul, index, ty.int_width().unwrap_or(1).into());
                let shifted = emitter.binary(Opcode::LShr, bits, shift);
                emitter.resize(shifted, ty)
            }
            Self::Table { ty, address } => {
                let pointer = emitter.body.ty(address);
                let index = emitter.resize(index, emitter.cx.index_type(pointer));
                let entry = emitter.value(
                    Row::gep(pointer, ty, &[address, index]).with_flags(Flags::INBOUNDS | Flags::NSW | Flags::NUW),
                );
                emitter.value(Row::load(ty, entry, emitter.cx.abi_align(ty)))
            }
        }
    }
}

/// The table is named for its contents, so that neither the name nor the sharing depends on the threads.
fn declare_table(module: &Module, ty: Type, entries: &[Const]) -> Option<GlobalId> {
    let cx = &module.cx;
    let describe = |&entry: &Const| match cx.constant(entry).kind {
        ConstKind::Int(bits) | ConstKind::Float(bits) => Some((&b""[..], bits, 0)),
        ConstKind::Null => Some((&b""[..], 0, 0)),
        ConstKind::Undef => Some((&b""[..], 0, 1)),
        ConstKind::Poison => Some((&b""[..], 0, 2)),
        _ => {
            let (id, offset) = global_offset(cx, entry)?;
            let global = module.global(id);
            // Any other address is known only at run time, or may go with its comdat.
            let is_fixed = global.thread_local == ThreadLocal::None && global.dll_storage == DllStorage::None;
            (is_fixed && global.comdat.is_none() && !module.name(id).is_empty())
                .then(|| (module.name(id), offset as u128, 3))
        }
    };
    let description = entries.iter().map(describe).collect::<Option<Vec<_>>>().filter(|_| ty.is_scalar())?;
    let name = cx.symbol(format!("switch.table.{ty:?}.{:016x}", hash_of(&description)));
    let initializer = Some(cx.aggregate_const(cx.array_type(ty, entries.len() as u64), entries));
    let table = module.declare(name, || Global {
        linkage: Linkage::Private,
        unnamed_addr: UnnamedAddr::Global,
        dso_local: true,
        align: Some(cx.abi_align(ty)),
        address_space: cx.layout.global_address_space(),
        ..Global::new(
            name,
            cx.array_type(ty, entries.len() as u64),
            GlobalKind::Variable(Variable { initializer, is_constant: true, ..Variable::default() }),
        )
    });
    // Other contents may have the same hash.
    module
        .global(table)
        .as_variable()
        .is_some_and(|found| found.is_constant && found.initializer == initializer)
        .then_some(table)
}
