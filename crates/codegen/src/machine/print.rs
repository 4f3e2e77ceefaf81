//! The printed form of machine IR.

use std::fmt::Write;

use phinery_ir::Module;

use super::{Exit, Function, Kind, Source};
use crate::low::Callee;

impl Function {
    /// These blocks, in this order.
    pub fn print(&self, module: &Module, order: impl IntoIterator<Item = u32>) -> String {
        let list =
            |words: Vec<String>| if words.is_empty() { String::new() } else { format!("({})", words.join(", ")) };
        let mut text = String::new();
        for index in order {
            let block = &self.blocks[index as usize];
            _ = writeln!(text, "b{index}{}:", list(block.params.iter().map(|param| format!("{param:?}")).collect()));
            for inst in block.insts.iter().filter(|inst| !matches!(inst.kind, Kind::Exit)) {
                _ = writeln!(text, "  {}", self.print_inst(module, &inst.kind));
            }
            let edge = |edge: &super::Edge| {
                let arguments = self.arguments_of(edge).iter();
                format!("b{}{}", edge.to, list(arguments.map(|&source| self.print_source(module, source)).collect()))
            };
            let succs = block.succs.iter().map(edge).collect::<Vec<_>>().join(", ");
            _ = match block.exit {
                Exit::Return | Exit::TailCall => Ok(()),
                Exit::Unreachable => writeln!(text, "  unreachable"),
                Exit::Branch(cond) => writeln!(text, "  j{} {succs}", cond.name()),
                Exit::Jump => writeln!(text, "  jmp {succs}"),
                _ => writeln!(text, "  to {succs}"),
            };
        }
        text
    }

    fn print_source(&self, module: &Module, source: Source) -> String {
        match source {
            Source::Register(register) => format!("{register:?}"),
            Source::Constant(leaf) => self.low.print_operand(module, leaf),
            Source::Undefined => "undef".into(),
        }
    }

    fn print_inst(&self, module: &Module, kind: &Kind) -> String {
        let anchor = |anchor| self.low.anchors.name(module, anchor);
        match kind {
            Kind::Plain(inst) | Kind::Stacked(inst) | Kind::Call { target: Some(inst), .. } => {
                inst.display(&anchor).to_string()
            }
            Kind::Guarded(cond, inst) => format!("if {}: {}", cond.name(), inst.display(&anchor)),
            Kind::Define(register) => {
                let leaf = self.virtuals[register.as_virtual().unwrap_or(0) as usize].constant;
                format!("{register:?} = {}", self.low.print_operand(module, leaf))
            }
            Kind::Moves(range) => {
                let moves = self.moves_in(range).iter();
                moves
                    .map(|&(from, to)| format!("{to:?} = {}", self.print_source(module, from)))
                    .collect::<Vec<_>>()
                    .join(", ")
            }
            Kind::Choose { cond, dst, src } => format!("{dst:?} = if {} {:?} else {:?}", cond.name(), src[1], src[0]),
            Kind::Call { call, operands, .. } => match &self.low.calls[*call as usize].callee {
                Callee::Direct(target) | Callee::ThreadLocal(target) => format!("call {}", anchor(*target)),
                Callee::Instruction(inst) => inst.display(&anchor).to_string(),
                Callee::Assembly(_) => {
                    format!("asm {:?}", self.operands_in(operands))
                }
                Callee::Caller => "ret".into(),
                other => format!("{other:?}").to_lowercase(),
            },
            Kind::Prologue | Kind::Epilogue | Kind::Exit => format!("{kind:?}").to_lowercase(),
        }
    }
}
