//! Writes a function in Cranelift's IR, instruction for instruction. It knows only what the kernels use.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, AbiParam, BlockArg, InstBuilder, MemFlagsData, types};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::JITModule;
use cranelift_module::{FuncId, Linkage, Module as _};
use phinery::{Block, ConstantKind, Function, Global, Inst, Module, Opcode, Predicate, Type, Value};

fn ty(ty: Type) -> clif::Type {
    match ty {
        Type::DOUBLE => types::F64,
        Type::I1 | Type::I8 => types::I8,
        Type::I32 => types::I32,
        _ => types::I64,
    }
}

pub fn module(module: &Module, jit: &mut JITModule) -> Result<Vec<(FuncId, clif::Function)>> {
    let mut ids = HashMap::new();
    for function in module.functions() {
        let mut signature = jit.make_signature();
        signature.params.extend(function.arguments().map(|argument| AbiParam::new(ty(function.type_of(argument)))));
        signature
            .returns
            .extend(Some(function.result_type()).filter(|&result| result != Type::VOID).map(ty).map(AbiParam::new));
        ids.insert(function.global(), jit.declare_function(&function.name(), Linkage::Export, &signature)?);
    }
    let mut bodies = Vec::new();
    for function in module.functions() {
        let id = ids[&function.global()];
        let mut body = clif::Function::new();
        body.signature = jit.declarations().get_function_decl(id).signature.clone();
        let mut context = FunctionBuilderContext::new();
        let builder = FunctionBuilder::new(&mut body, &mut context);
        Translator { module, function, jit, ids: &ids, builder, values: HashMap::new(), blocks: HashMap::new() }
            .run()?;
        bodies.push((id, body));
    }
    Ok(bodies)
}

struct Translator<'a> {
    module: &'a Module,
    function: Function<'a>,
    jit: &'a mut JITModule,
    ids: &'a HashMap<Global, FuncId>,
    builder: FunctionBuilder<'a>,
    values: HashMap<Value, clif::Value>,
    blocks: HashMap<Block, clif::Block>,
}

impl Translator<'_> {
    fn run(mut self) -> Result<()> {
        let function = self.function;
        for block in function.blocks() {
            let copy = self.builder.create_block();
            self.blocks.insert(block, copy);
            for param in function.arguments().filter(|_| block == function.entry()).chain(function.params(block)) {
                self.values.insert(param, self.builder.append_block_param(copy, ty(function.type_of(param))));
            }
        }
        for block in function.blocks() {
            self.builder.switch_to_block(self.blocks[&block]);
            for inst in function.insts(block).filter(|&inst| function.opcode(inst) != Opcode::Phi) {
                let result = self.inst(inst)?;
                self.values.extend(result.map(|result| (inst.value(), result)));
            }
        }
        self.builder.seal_all_blocks();
        self.builder.finalize(self.jit.target_config());
        Ok(())
    }

    fn value(&mut self, value: Value) -> Result<clif::Value> {
        let Some(constant) = self.function.as_constant(value) else { return Ok(self.values[&value]) };
        let ty = ty(self.function.type_of(value));
        Ok(match self.module.constant_kind(constant)? {
            ConstantKind::Float(bits) => self.builder.ins().f64const(f64::from_bits(bits as u64)),
            ConstantKind::Int(bits) => self.builder.ins().iconst(ty, bits as i64),
            _ if ty.is_int() => self.builder.ins().iconst(ty, 0),
            _ => self.builder.ins().f64const(0.0),
        })
    }

    fn edges(&mut self, inst: Inst) -> Result<Vec<(clif::Block, Vec<BlockArg>)>> {
        let function = self.function;
        let mut edges = Vec::new();
        for edge in function.successors(function.block_of(inst)) {
            let arguments = function.edge_args(edge).map(|argument| self.value(argument).map(BlockArg::from));
            let arguments = arguments.collect::<Result<_>>()?;
            edges.push((self.blocks[&function.target(edge)], arguments));
        }
        Ok(edges)
    }

    fn inst(&mut self, inst: Inst) -> Result<Option<clif::Value>> {
        let function = self.function;
        let op = function.opcode(inst);
        let operands = function.operands(inst).skip(usize::from(op.is_call()));
        let operands: Vec<_> = operands.map(|operand| self.value(operand)).collect::<Result<_>>()?;
        let edges = if op.is_terminator() { self.edges(inst)? } else { Vec::new() };
        let done = match (op, &edges[..]) {
            (Opcode::Ret, _) => self.builder.ins().return_(&operands),
            (Opcode::Jump, [only]) => self.builder.ins().jump(only.0, &only.1),
            (Opcode::Branch, [yes, no]) => self.builder.ins().brif(operands[0], yes.0, &yes.1, no.0, &no.1),
            (Opcode::Store, _) => self.builder.ins().store(MemFlagsData::trusted(), operands[1], operands[0], 0),
            (Opcode::Call, _) => {
                let callee = self.ids[&function.callee(inst).context("an indirect call")?];
                let callee = self.jit.declare_func_in_func(callee, self.builder.func);
                self.builder.ins().call(callee, &operands)
            }
            _ => return self.computation(inst, &operands).map(Some),
        };
        Ok(self.builder.inst_results(done).first().copied())
    }

    fn computation(&mut self, inst: Inst, operands: &[clif::Value]) -> Result<clif::Value> {
        let function = self.function;
        let result = ty(function.type_of(inst.value()));
        let ins = self.builder.ins();
        Ok(match (function.opcode(inst), function.predicate(inst), operands) {
            (Opcode::Add, _, &[x, y]) => ins.iadd(x, y),
            (Opcode::Sub, _, &[x, y]) => ins.isub(x, y),
            (Opcode::Mul, _, &[x, y]) => ins.imul(x, y),
            (Opcode::SDiv, _, &[x, y]) => ins.sdiv(x, y),
            (Opcode::SRem, _, &[x, y]) => ins.srem(x, y),
            (Opcode::Shl, _, &[x, y]) => ins.ishl(x, y),
            (Opcode::LShr, _, &[x, y]) => ins.ushr(x, y),
            (Opcode::Xor, _, &[x, y]) => ins.bxor(x, y),
            (Opcode::FAdd, _, &[x, y]) => ins.fadd(x, y),
            (Opcode::FSub, _, &[x, y]) => ins.fsub(x, y),
            (Opcode::FMul, _, &[x, y]) => ins.fmul(x, y),
            (Opcode::FDiv, _, &[x, y]) => ins.fdiv(x, y),
            (_, Some(Predicate::Ne), &[x, y]) => ins.icmp(IntCC::NotEqual, x, y),
            (_, Some(Predicate::Slt), &[x, y]) => ins.icmp(IntCC::SignedLessThan, x, y),
            (_, Some(Predicate::Ult), &[x, y]) => ins.icmp(IntCC::UnsignedLessThan, x, y),
            (_, Some(Predicate::FOlt), &[x, y]) => ins.fcmp(FloatCC::LessThan, x, y),
            (Opcode::Trunc, _, &[x]) => ins.ireduce(result, x),
            (Opcode::SExt, _, &[x]) => ins.sextend(result, x),
            (Opcode::ZExt, _, &[x]) => ins.uextend(result, x),
            (Opcode::SiToFp, _, &[x]) => ins.fcvt_from_sint(result, x),
            (Opcode::Load, _, &[address]) => ins.load(result, MemFlagsData::trusted(), address, 0),
            (Opcode::Gep, _, &[base, index]) => {
                let size = function.element_type(inst).and_then(|element| self.module.size_of(element));
                let size = ins.iconst(types::I64, size.context("an element without a size")? as i64);
                let offset = self.builder.ins().imul(index, size);
                self.builder.ins().iadd(base, offset)
            }
            _ => bail!("`{}` is not translated", function.inst_text(inst)),
        })
    }
}
