//! Internal to phinery: x86-64 instructions, their encoder and their syntax.
//!
//! One table, `instructions.txt`, describes every instruction. Selection, allocation, the encoder and the parser all
//! read it, and the tests decode each of its rows.

mod encode;
mod features;
mod form;
mod inst;
mod parse;
mod reg;

pub use encode::{Fixups, encode, encode_jump, encode_nops, jump_length};
pub use features::Features;
pub use form::{Access, Bank, Extent, Field, Form, Immediate, Op, OperandForm, Role, Traits};
pub use inst::{Address, Anchor, Cond, Inst, Prefixes, Size};
pub use parse::{Evaluator, Parsed, Syntax, Term, parse};
pub use reg::{Reg, RegSet};
