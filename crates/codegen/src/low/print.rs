//! The printed form of low IR.

use std::fmt::Write;

use phinery_ir::Module;

use super::{Block, Callee, Function, Op, Place, Segment, Ty, Value};

impl Function {
    /// The blocks in this order, each with a remark.
    pub fn print(&self, module: &Module, order: &[Block], remark: impl Fn(Block) -> String) -> String {
        let printer = Printer { function: self, module };
        let mut text = String::new();
        for &block in order {
            let data = &self[block];
            let params = data.params.iter().map(|param| format!("{param:?}"));
            let arrivals = data.arrivals.iter().map(|(value, register)| format!("{value:?} in {register:?}"));
            let params: Vec<String> = params.chain(arrivals).collect();
            let params = if params.is_empty() { String::new() } else { format!("({})", params.join(", ")) };
            _ = writeln!(text, "{block}{params}:{}", remark(block));
            for &value in &data.nodes {
                _ = write!(text, "\n  {}", printer.node(value));
            }
            for edge in &data.succs {
                let args = printer.list(self.list(&edge.args));
                _ = if args.is_empty() {
                    write!(text, " -> {}", edge.to)
                } else {
                    write!(text, " -> {}({args})", edge.to)
                };
            }
            text += "\n";
        }
        text.replace("\n\n", "\n")
    }

    pub fn print_operand(&self, module: &Module, value: Value) -> String {
        Printer { function: self, module }.operand(value)
    }
}

struct Printer<'a> {
    function: &'a Function,
    module: &'a Module,
}

impl Printer<'_> {
    fn operand(&self, value: Value) -> String {
        let node = &self.function[value];
        match node.op {
            Op::Const if node.ty == Ty::I32 => (node.imm as i32).to_string(),
            Op::Const => node.imm.to_string(),
            Op::Undefined => "undef".into(),
            Op::Address => self.place(node.place()),
            Op::Fetch(_) => format!("[{}]", self.place(node.place())),
            _ => format!("{value:?}"),
        }
    }

    fn list(&self, values: &[Value]) -> String {
        values
            .iter()
            .filter(|&&value| value != Value::NONE)
            .map(|&value| self.operand(value))
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn place(&self, place: Place) -> String {
        let terms = [
            if place.segment == Segment::None { String::new() } else { format!("{:?}", place.segment).to_lowercase() },
            self.function.anchors.name(self.module, place.anchor),
            self.list(&[place.base]),
            if place.index == Value::NONE {
                String::new()
            } else {
                format!("{}*{}", self.operand(place.index), place.scale.bytes())
            },
            if place.displacement == 0 { String::new() } else { place.displacement.to_string() },
        ];
        terms.into_iter().filter(|term| !term.is_empty()).collect::<Vec<_>>().join(" + ")
    }

    fn node(&self, value: Value) -> String {
        let node = &self.function[value];
        let mut name = match node.op {
            Op::Compare(cond, size) => format!("compare.{}.{}", cond.name(), size.bits()),
            Op::Flags(op, _, cond) => format!("{}?{}", op.form().mnemonic, cond.name()),
            Op::Machine(op, _) | Op::Memory(op, _) | Op::X87(op) => op.form().mnemonic.into(),
            Op::Atomic(op, _) => format!("lock {}", op.form().mnemonic),
            Op::Load(access) => format!("load.{}", access.size.bits()),
            Op::Store(access) => format!("store.{}", access.size.bits()),
            Op::SignExtend(size) => format!("sext.{}", size.bits()),
            Op::WideMul { is_signed } => format!("{}mulwide", if is_signed { 's' } else { 'u' }),
            Op::DivRem { is_signed } => format!("{}divrem", if is_signed { 's' } else { 'u' }),
            op => format!("{op:?}").to_lowercase(),
        };
        if node.is_strict {
            name.insert_str(0, "strict ");
        }
        let mut words = Vec::new();
        match node.list().map(|_| &self.function.call(value).callee) {
            Some(Callee::Direct(anchor) | Callee::ThreadLocal(anchor)) => {
                words.push(self.function.anchors.name(self.module, *anchor))
            }
            Some(Callee::Instruction(inst)) => words.push(inst.mnemonic()),
            Some(Callee::Assembly(_)) => words.push("asm".into()),
            _ => {}
        }
        if node.has_place() {
            words.extend([format!("[{}]", self.place(node.place())), self.list(&node.after_place())]);
        } else {
            words.push(self.list(self.function.operands(value)));
        }
        if matches!(node.op, Op::Machine(op, _) if op.form().immediate.is_some()) {
            words.push(node.imm.to_string());
        }
        words.retain(|word| !word.is_empty());
        let result =
            if node.ty == Ty::Void { String::new() } else { format!("{value:?}: {:?} = ", node.ty).to_lowercase() };
        format!("{result}{name} {}", words.join(", ")).trim_end().to_owned()
    }
}
