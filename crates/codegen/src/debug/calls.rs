//! The arguments of calls. From them a debugger learns the parameters that a callee has long overwritten.

use gimli::write::Expression;
use phinery_ir::{Field, GlobalId, Md};
use phinery_x86::Reg;

use super::contents::Contents;
use super::{Subject, expression};
use crate::anchor::{Referent, Symbol};
use crate::low::{Callee, Op, Value};

pub struct CallSite {
    pub callee: GlobalId,
    pub returns_to: u32,
    /// Each as it can be computed while the callee runs.
    pub arguments: Vec<(Reg, Expression)>,
}

/// By the number of a call, its node, if it is to be described.
pub struct Calls(Vec<Value>);

impl Calls {
    pub fn new(subject: Subject<'_>, subprogram: Md) -> Self {
        const ALL_CALLS_DESCRIBED: i128 = 1 << 29;
        let low = &subject.function.low;
        let metadata = subject.metadata();
        let flags = metadata.field(subprogram, Field::Flags).and_then(|flags| metadata.as_int(flags)).unwrap_or(0);
        let mut nodes = vec![Value::NONE; low.calls.len()];
        for (index, node) in low.nodes.iter().enumerate() {
            if matches!(node.op, Op::Call | Op::Invoke) && flags & ALL_CALLS_DESCRIBED != 0 {
                nodes[node.imm as usize] = Value::from_index(index);
            }
        }
        Self(nodes)
    }

    pub fn arguments<'a>(&'a self, subject: Subject<'a>) -> impl Iterator<Item = Value> {
        self.0.iter().flat_map(move |&node| subject.function.low.operands(node)).copied()
    }

    /// `contents` is what survives the call.
    pub fn describe(&self, subject: Subject<'_>, call: u32, returns_to: u32, contents: &Contents) -> Option<CallSite> {
        let low = &subject.function.low;
        let node = Some(self.0[call as usize]).filter(|&node| node != Value::NONE)?;
        let Callee::Direct(anchor) = low.call(node).callee else { return None };
        let Referent::Symbol(Symbol::Global(callee), _) = low.anchors.get(anchor)? else { return None };
        let argument = |(&value, &register): (&Value, &Reg)| {
            let held = expression::stand_ins(low, value)
                .find_map(|value| Some((value, contents.cells_of(value).next_back()?)));
            Some((register, expression::of_value(subject, value, held).filter(|_| register.is_general())?))
        };
        let arguments: Vec<_> = low.operands(node).iter().zip(&low.call(node).args).filter_map(argument).collect();
        (!arguments.is_empty()).then_some(CallSite { callee, returns_to, arguments })
    }
}
