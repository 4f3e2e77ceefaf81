//! Encodes every row of the table with random operands, and has `iced-x86` decode it.

use fastrand::Rng;
use iced_x86::{
    CpuidFeature, Decoder, DecoderOptions, Instruction, InstructionInfoFactory, OpAccess, OpKind, Register,
};
use phinery_x86::{
    Access, Address, Anchor, Bank, Cond, Features, Field, Immediate, Inst, Op, OperandForm, Prefixes, Reg, Role, Size,
    Traits, encode, encode_nops,
};

/// What an operand should decode to.
#[derive(Debug)]
enum Expected {
    Register(String),
    Memory(Address, u8),
    Immediate(i64, u32),
}

fn random_address(rng: &mut Rng) -> Address {
    let general = |rng: &mut Rng| Reg::physical(rng.u8(..16));
    let displacement = [0, rng.i32(-128..128), rng.i32(..)][rng.usize(..3)];
    let index = Some(general(rng)).filter(|&index| index != Reg::RSP && rng.bool()).unwrap_or(Reg::NONE);
    let scale = if index == Reg::NONE { Size::Byte } else { Size::ALL[rng.usize(..4)] };
    match rng.u8(..8) {
        0 => Address::at(Reg::RIP, displacement),
        1 => Address { displacement, ..Address::indexed(Reg::NONE, index, scale) },
        _ => Address { displacement, anchor: Anchor(rng.u32(..2)), ..Address::indexed(general(rng), index, scale) },
    }
}

fn random_register(operand: &OperandForm, rng: &mut Rng) -> Reg {
    match (operand.field, operand.bank) {
        (Field::Fixed(register), _) => register,
        (_, Bank::General) => Reg::physical(rng.u8(..16)),
        (_, Bank::Vector) => Reg::xmm(rng.u8(..16)),
        (_, Bank::X87) => Reg::st(rng.u8(..8)),
    }
}

fn random_inst(op: Op, size: Size, rng: &mut Rng) -> (Inst, Vec<Expected>) {
    let form = op.form();
    let mut inst = Inst::new(op, size, Reg::NONE, &[]).with_cond(Cond::ALL[rng.usize(..16)]);
    inst.prefixes.set(Prefixes::VEX, size == Size::Ymm || rng.bool());
    let mut expected = Vec::new();
    for (operand, &role) in form.operands.iter().zip(&form.roles) {
        let register_bytes = operand.register.bytes(size);
        if let Field::Immediate(kind) = operand.field {
            let bits = match kind {
                Immediate::Byte => 8,
                Immediate::Word => 16,
                Immediate::Dword => 32,
                Immediate::Sized => size.bits().min(32),
                Immediate::Full => size.bits(),
            };
            inst.imm = [1, rng.i64(-128..128), rng.i64(..) >> (64 - bits)][rng.usize(..3)];
            expected.push(Expected::Immediate(inst.imm, bits));
        } else if let Some(bytes) = operand.memory.bytes(size).filter(|_| register_bytes.is_none() || rng.bool()) {
            let address = random_address(rng);
            inst.memory = Some(address);
            expected.push(Expected::Memory(address, bytes));
        } else {
            let name =
                |register: Reg| Expected::Register(register.name(register_bytes.unwrap()).replace(['(', ')'], ""));
            let register = random_register(operand, rng);
            match role {
                Role::Source(index) => inst.src[usize::from(index)] = register,
                _ => inst.dst = register,
            }
            expected.push(name(register));
            if operand.access == Access::Modify {
                inst.src[0] = register;
                if inst.uses_vex_twin() {
                    inst.src[0] = random_register(operand, rng);
                    expected.push(name(inst.src[0]));
                }
            }
        }
    }
    (inst, expected)
}

fn register_name(register: Register) -> String {
    let name = format!("{register:?}").to_lowercase();
    if register.is_gpr8() && name.starts_with('r') { name.replace('l', "b") } else { name }
}

fn matches(decoded: &Instruction, index: u32, expected: &Expected) -> bool {
    let name_of = |register: Reg| if register == Reg::NONE { "none".into() } else { register.name(8) };
    match *expected {
        Expected::Register(ref name) => register_name(decoded.op_register(index)) == *name,
        Expected::Immediate(value, bits) => (decoded.immediate(index) ^ value as u64) << (64 - bits) == 0,
        Expected::Memory(address, bytes) => {
            let origin = if address.base == Reg::RIP { decoded.next_ip() } else { 0 };
            decoded.op_kind(index) == OpKind::Memory
                && register_name(decoded.memory_base()) == name_of(address.base)
                && register_name(decoded.memory_index()) == name_of(address.index)
                && decoded.memory_index_scale() == u32::from(address.scale.bytes())
                && decoded.memory_displacement64().wrapping_sub(origin) as i64 == i64::from(address.displacement)
                && (bytes == 0 || decoded.memory_size().size() == usize::from(bytes))
        }
    }
}

/// Checks what the table says besides the encoding: flags, unnamed registers and features.
fn check_traits(inst: &Inst, decoded: &Instruction) {
    const STATUS_FLAGS: u32 = 0x3f;
    let form = inst.op.form();
    assert!(decoded.rflags_modified() & STATUS_FLAGS == 0 || form.has(Traits::FLAGS) || inst.op == Op::Int, "{inst:?}");
    let is_system = matches!(inst.op, Op::Int | Op::Int3 | Op::Syscall);
    assert!(decoded.rflags_read() & STATUS_FLAGS == 0 || form.has(Traits::TESTS) || is_system, "{inst:?}");

    for used in InstructionInfoFactory::new().info(decoded).used_registers() {
        let Some((register, _)) = Reg::from_name(&register_name(used.register().full_register()).replace("zmm", "xmm"))
        else {
            continue;
        };
        let is_written = !matches!(used.access(), OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess);
        let exchanges = form.operands.iter().any(|operand| operand.access == Access::Exchange);
        let is_exempt = matches!(inst.op, Op::Vzeroupper | Op::Vzeroall | Op::Leave | Op::FnstswAx) || exchanges;
        let is_known = register == inst.dst || register == Reg::RSP || form.writes.contains(register);
        assert!(!is_written || is_known || is_exempt, "{inst:?} writes {register:?}");
    }

    let mut features = form.features(inst.size) | if inst.uses_vex_twin() { Features::AVX } else { Features::empty() };
    features = features.names().fold(features, Features::enabling);
    for feature in decoded.cpuid_features() {
        let name = match feature {
            CpuidFeature::BMI1 => "bmi".into(),
            CpuidFeature::SSE4_2 if form.mnemonic == "crc32" => "crc32".into(),
            _ => format!("{feature:?}").to_lowercase().replace('_', "."),
        };
        assert!(features.enabling(&name) == features, "{inst:?} needs {name}");
    }
}

#[test]
fn every_form_decodes_to_its_operands() {
    let mut rng = Rng::with_seed(1);
    for &op in Op::ALL {
        for size in op.form().sizes().flat_map(|size| [size; 60]) {
            let (inst, mut expected) = random_inst(op, size, &mut rng);
            let mut bytes = Vec::new();
            encode(&inst, &mut bytes);
            let decoded = Decoder::new(64, &bytes, DecoderOptions::NONE).decode();
            assert_eq!(decoded.len(), bytes.len(), "{inst:?}");
            assert_eq!(format!("{:?}", decoded.mnemonic()).to_lowercase(), inst.mnemonic(), "{inst:?}");
            // The decoder shows some operands that the table leaves unsaid, and leaves out `xmm0`.
            let first = u32::from(matches!(op, Op::Maskmovdqu | Op::Fxch));
            expected.truncate(decoded.op_count() as usize);
            for (index, operand) in (first..).zip(&expected) {
                assert!(matches(&decoded, index, operand), "{inst:?}: {operand:?} is not in {decoded:?}");
            }
            check_traits(&inst, &decoded);
        }
    }
}

#[test]
fn padding_is_nops() {
    for length in 0..40 {
        let mut bytes = Vec::new();
        encode_nops(length, &mut bytes);
        let decoded: Vec<_> = Decoder::new(64, &bytes, DecoderOptions::NONE).into_iter().collect();
        assert_eq!(decoded.iter().map(Instruction::len).sum::<usize>(), length);
        assert!(decoded.iter().all(|nop| nop.mnemonic() == iced_x86::Mnemonic::Nop));
    }
}
