//! Writes expressions for people.

use phinery_ir::{Block, Flags, Opcode, Value, sign_extend};

use crate::expr::{DESCENDS, Expr, Exprs, Node};

/// How deep the operands of flagged nodes are written out, as their size does not count them.
const MAX_FLAGGED_DEPTH: u32 = 4;

impl Exprs<'_> {
    pub fn display(&self, expr: Expr, value: &dyn Fn(Value) -> String, block: &dyn Fn(Block) -> String) -> String {
        self.display_within(expr, value, block, MAX_FLAGGED_DEPTH)
    }

    fn display_within(
        &self,
        expr: Expr,
        value: &dyn Fn(Value) -> String,
        block: &dyn Fn(Block) -> String,
        depth: u32,
    ) -> String {
        let show = |operand| self.display_within(operand, value, block, depth);
        let width = self.width(expr);
        let infix = |a, sign: &str, b| format!("({} {sign} {})", show(a), show(b));
        match *self.node(expr) {
            Node::Constant(bits) if width == 1 => (bits == 1).to_string(),
            Node::Constant(bits) => sign_extend(bits, width).to_string(),
            Node::Unknown(unknown, _) => value(unknown),
            Node::Cast(op, inner) => format!("({} i{} {} to i{width})", op.name(), self.width(inner), show(inner)),
            Node::Sum(constant, ref terms) => {
                let term = |&(factor, term): &(u128, Expr)| {
                    if factor == 1 { show(term) } else { format!("{} * {}", sign_extend(factor, width), show(term)) }
                };
                let spelled = if width == 1 { "true".into() } else { sign_extend(constant, width).to_string() };
                let addends: Vec<String> = terms.iter().map(term).chain((constant != 0).then_some(spelled)).collect();
                format!("({})", addends.join(if width == 1 { " xor " } else { " + " }))
            }
            Node::Product(a, b) => infix(a, "*", b),
            Node::Bitwise(op, a, b) => infix(a, op.name(), b),
            Node::Quotient(a, b) => infix(a, "udiv", b),
            Node::Remainder(a, b) => infix(a, "urem", b),
            Node::Extreme(kind, a, b) => infix(a, kind.intrinsic().name(), b),
            Node::SequentialMin(a, b) => infix(a, "umin_seq", b),
            Node::Compare(predicate, a, b) => infix(a, predicate.name(), b),
            Node::BitCount(kind, inner) => format!("{}({})", kind.name(), show(inner)),
            Node::Select(condition, a, b) => format!("({} ? {} : {})", show(condition), show(a), show(b)),
            Node::Recurrence { id, start, step } => {
                format!("{{{},+,{}}}<{}>", show(start), show(step), block(self.forest.header(id)))
            }
            Node::Flagged { plain, .. } if depth == 0 => show(plain),
            Node::Flagged { op, flags, left, right, plain } => {
                let [left, right] = [left, right].map(|operand| self.display_within(operand, value, block, depth - 1));
                let text = match op {
                    Opcode::Phi => show(plain),
                    Opcode::Add => format!("({left} + {right})"),
                    Opcode::Sub => format!("({left} - {right})"),
                    _ => format!("({left} * {right})"),
                };
                [(Flags::NUW, "<nuw>"), (Flags::NSW, "<nsw>"), (DESCENDS, "<nusw>")]
                    .into_iter()
                    .filter(|(flag, _)| flags.contains(*flag))
                    .fold(text, |text, (_, name)| text + name)
            }
        }
    }
}
