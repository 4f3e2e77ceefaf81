//! Writes terms as an SMT-LIB script. Every shared term is written once, under a name.

use std::fmt::{self, Display, Write};

use phinery_semantics::domain::{BitOp, Domain, FloatOp, Rounding};
use rustc_hash::FxHashSet;

use super::{Node, Op, Sort, Term, Terms};

impl Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "t{}", self.0)
    }
}

impl Display for Sort {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Sort::Bool => write!(f, "Bool"),
            Sort::Bits(width) => write!(f, "(_ BitVec {width})"),
            Sort::Float(format) => {
                write!(f, "(_ FloatingPoint {} {})", format.exponent_width(), format.fraction_width() + 1)
            }
            Sort::Roomy(format) => {
                let (exponent, fraction) = super::roomy_fields(*format);
                write!(f, "(_ FloatingPoint {exponent} {})", fraction + 1)
            }
        }
    }
}

fn bit_op_name(op: BitOp) -> &'static str {
    match op {
        BitOp::Add => "bvadd",
        BitOp::Sub => "bvsub",
        BitOp::Mul => "bvmul",
        BitOp::UDiv => "bvudiv",
        BitOp::URem => "bvurem",
        BitOp::SDiv => "bvsdiv",
        BitOp::SRem => "bvsrem",
        BitOp::And => "bvand",
        BitOp::Or => "bvor",
        BitOp::Xor => "bvxor",
        BitOp::Shl => "bvshl",
        BitOp::LShr => "bvlshr",
        BitOp::AShr => "bvashr",
    }
}

fn rounding_name(rounding: Rounding) -> &'static str {
    match rounding {
        Rounding::NearestEven => "RNE",
        Rounding::NearestAway => "RNA",
        Rounding::Upward => "RTP",
        Rounding::Downward => "RTN",
        Rounding::TowardZero => "RTZ",
    }
}

/// The conversion `name` to the float sort `sort`.
fn conversion(name: &str, sort: Sort) -> String {
    sort.to_string().replace("FloatingPoint", name)
}

impl Terms {
    /// A script that asks whether `formula` can hold, and then for the values of `shown`.
    pub fn script(&self, formula: Term, shown: &[Term]) -> Result<String, fmt::Error> {
        let mut out = String::from("(set-option :produce-models true)\n(set-logic ALL)\n");
        let roots = [&[formula], shown].concat();
        let mut declared = FxHashSet::default();
        for term in self.subterms(&roots, |_| true) {
            let Node { op, sort, operands } = self.node(term);
            match op {
                Op::Variable(..) => writeln!(out, "(declare-const {term} {sort})")?,
                Op::Apply(function) if declared.insert(function) => {
                    let sorts: Vec<_> = operands.iter().map(|&operand| self.sort(operand).to_string()).collect();
                    writeln!(out, "(declare-fun f{function} ({}) {sort})", sorts.join(" "))?;
                }
                _ => {}
            }
        }
        out += "(assert ";
        self.write_closed(formula, &mut out)?;
        out += ")\n(check-sat)\n";
        for &term in shown {
            out += "(echo \"value\")\n(get-value (";
            self.write_closed(term, &mut out)?;
            out += "))\n";
        }
        Ok(out)
    }

    /// Writes `root` under a `let` for each subterm. A quantifier's body gets `let`s of its own,
    /// since they may mention its variables.
    fn write_closed(&self, root: Term, out: &mut String) -> fmt::Result {
        let mut seen = FxHashSet::default();
        let mut work = vec![root];
        while let Some(term) = work.pop() {
            if !matches!(self.op(term), Op::Variable(..)) && seen.insert(term) && self.op(term) != Op::ForAll {
                work.extend(self.node(term).operands);
            }
        }
        let mut named: Vec<_> = seen.into_iter().collect();
        named.sort_unstable();
        for &term in &named {
            write!(out, "(let (({term} ")?;
            self.write_node(term, out)?;
            out.push_str("))\n");
        }
        write!(out, "{root}{}", ")".repeat(named.len()))
    }

    fn write_node(&self, term: Term, out: &mut String) -> fmt::Result {
        let Node { op, sort, operands } = self.node(term);
        let width = self.width(term);
        let head = match op {
            Op::Truth(value) => return write!(out, "{value}"),
            Op::Constant(value) => return write!(out, "(_ bv{value} {width})"),
            Op::Variable(..) => return write!(out, "{term}"),
            Op::Apply(function) if operands.is_empty() => return write!(out, "f{function}"),
            Op::Encode => return write!(out, "(ite (fp.isNaN {0}) {1} (fp.to_ieee_bv {0}))", operands[0], operands[1]),
            Op::MulOverflows { signed: false } => {
                return write!(out, "(not (bvumul_noovfl {} {}))", operands[0], operands[1]);
            }
            // z3 4.8 has a signed test too, and gets it wrong for some constants.
            Op::MulOverflows { signed: true } => {
                let a = operands[0];
                let b = operands[1];
                let extend = format!("(_ sign_extend {})", self.width(operands[0]));
                return write!(out, "(distinct (bvmul ({extend} {a}) ({extend} {b})) ({extend} (bvmul {a} {b})))");
            }
            Op::ForAll => return self.write_quantifier(&operands, out),
            Op::Apply(function) => format!("f{function}"),
            Op::Not => "not".into(),
            Op::And => "and".into(),
            Op::Or => "or".into(),
            Op::Eq => "=".into(),
            Op::Ult => "bvult".into(),
            Op::Slt => "bvslt".into(),
            Op::Ite => "ite".into(),
            Op::Bits(op) => bit_op_name(op).into(),
            Op::Extract(low) => format!("(_ extract {} {low})", low + width - 1),
            Op::Concat => "concat".into(),
            Op::SignExtend => format!("(_ sign_extend {})", width - self.width(operands[0])),
            Op::Decode => conversion("to_fp", sort),
            Op::FloatToInt { signed } => format!("(_ fp.to_{}bv {width}) RTZ", if signed { 's' } else { 'u' }),
            Op::IsNan => "fp.isNaN".into(),
            Op::FloatLess => "fp.lt".into(),
            Op::Float(op, rounding) => {
                let name = match op {
                    FloatOp::Add => "fp.add".into(),
                    FloatOp::Sub => "fp.sub".into(),
                    FloatOp::Mul => "fp.mul".into(),
                    FloatOp::Div => "fp.div".into(),
                    FloatOp::Fma => "fp.fma".into(),
                    FloatOp::Sqrt => "fp.sqrt".into(),
                    FloatOp::RoundToIntegral => "fp.roundToIntegral".into(),
                    FloatOp::FromFloat(_) | FloatOp::FromSigned => conversion("to_fp", sort),
                    FloatOp::FromUnsigned => conversion("to_fp_unsigned", sort),
                    FloatOp::Rem => unreachable!("the remainder is an uninterpreted function"),
                };
                format!("{name} {}", rounding_name(rounding))
            }
        };
        write!(out, "({head}")?;
        operands.iter().try_for_each(|operand| write!(out, " {operand}"))?;
        write!(out, ")")
    }

    fn write_quantifier(&self, operands: &[Term], out: &mut String) -> fmt::Result {
        let (&formula, variables) = operands.split_last().expect("a quantifier has a formula");
        out.push_str("(forall (");
        variables.iter().try_for_each(|&variable| write!(out, "({variable} {})", self.sort(variable)))?;
        out.push_str(") ");
        self.write_closed(formula, out)?;
        write!(out, ")")
    }
}
