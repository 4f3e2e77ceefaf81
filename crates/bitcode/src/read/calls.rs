//! `call`, `invoke` and `callbr`, and the operand bundles whose records come before them.

use phinery_ir::{
    Bundle, CallSite, CallSiteData, CallingConvention, DebugOperand, Flags, FunctionType, Intrinsic, Opcode, Row,
    TailKind, Type, Value,
};
use rustc_hash::FxHashMap;

use super::function::FunctionReader;
use crate::codes::{call, flags_of};
use crate::error::{ensure, look_up};
use crate::stream::Fields;
use crate::{Error, Result};

/// All that makes one call site differ from another, but for bundles: the numbers of its attributes and of its type, and
/// the bits of a `call` that hold its convention.
type Written = [u64; 3];

#[derive(Default)]
pub(super) struct Calls<'r> {
    /// The sites that have already been interned.
    sites: FxHashMap<Written, (CallSite, &'r FunctionType)>,
    /// The bundles for the next call, and their operands.
    bundles: Vec<Bundle>,
    bundled: Vec<Value>,
}

impl Calls<'_> {
    pub fn reset(&mut self) {
        self.bundles.clear();
        self.bundled.clear();
    }
}

impl<'r> FunctionReader<'r, '_> {
    #[inline]
    pub(super) fn call(&mut self, mut fields: Fields) -> Result<Row> {
        let [attrs, bits] = fields.array()?;
        let flags = if bits & call::HAS_FLAGS == 0 { Flags::NONE } else { flags_of(Opcode::Call, fields.next()?) };
        Ok(self.any_call(Opcode::Call, attrs, bits, fields)?.with_flags(flags))
    }

    pub(super) fn invoke(&mut self, mut fields: Fields) -> Result<Row> {
        let [attrs, bits] = fields.array()?;
        self.successors(fields.take(2)?)?;
        let has_type = if bits & call::INVOKE_HAS_TYPE == 0 { 0 } else { call::HAS_TYPE };
        self.any_call(
            Opcode::Invoke,
            attrs,
            (bits & call::CONVENTION_MASK) << call::CONVENTION_SHIFT | has_type,
            fields,
        )
    }

    pub(super) fn call_br(&mut self, mut fields: Fields) -> Result<Row> {
        let [attrs, bits, fallthrough] = fields.array()?;
        self.successor(fallthrough)?;
        self.successors(fields.counted()?)?;
        self.any_call(Opcode::CallBr, attrs, bits & !(call::TAIL | call::MUST_TAIL | call::NO_TAIL), fields)
    }

    /// A call, from its type on.
    fn any_call(&mut self, op: Opcode, attrs: u64, bits: u64, mut fields: Fields) -> Result<Row> {
        let written = [attrs, fields.next()?, bits];
        let (mut site, signature) = match self.calls.sites.get(&written) {
            Some(&known) => known,
            None => self.new_site(written)?,
        };
        let callee = self.typed_value(&mut fields)?;
        let function = self.body[callee].as_global().and_then(|id| Some((id, self.module.global(id).as_function()?)));
        let intrinsic = function.map_or(Intrinsic::None, |(_, function)| function.intrinsic);
        if let (Intrinsic::Unknown, Some((id, _))) = (intrinsic, function)
            && let Some(kind) = phinery_reader::upgrade::record_kind(self.module.name(id))
        {
            ensure!(op == Opcode::Call && signature.result.is_void(), "this is not how a debug intrinsic is called");
            self.record_from_call(kind, self.module.name(id), fields)?;
            return Ok(Row::new(Opcode::Removed, Type::VOID, &[]));
        }

        self.operands.clear();
        self.operands.push(callee);
        for &ty in &signature.params {
            let argument =
                if ty == Type::METADATA { self.metadata_argument(&mut fields) } else { self.value(&mut fields, ty) }?;
            self.operands.push(argument);
        }
        while !fields.is_empty() {
            let argument = self.typed_value(&mut fields)?;
            self.operands.push(argument);
        }
        if !self.calls.bundles.is_empty() {
            let bundles = self.calls.bundles.drain(..).collect();
            site = self.cx.intern_call_site(CallSiteData { bundles, ..self.cx.call_site(site).clone() });
            self.operands.append(&mut self.calls.bundled);
        }
        Ok(self.body.with_operands(Row::call(op, signature.result, site, intrinsic), &self.operands))
    }

    fn new_site(&mut self, written @ [attrs, ty, bits]: Written) -> Result<(CallSite, &'r FunctionType)> {
        ensure!(bits & call::HAS_TYPE != 0, "a call does not state its type");
        let tails =
            [(call::NO_TAIL, TailKind::NoTail), (call::MUST_TAIL, TailKind::MustTail), (call::TAIL, TailKind::Tail)];
        let signature = self.tables.function_type(&mut Fields(&[ty]))?;
        let site = self.cx.intern_call_site(CallSiteData {
            attrs: self.tables.attribute_list(attrs)?,
            convention: CallingConvention((bits >> call::CONVENTION_SHIFT & call::CONVENTION_MASK) as u16),
            tail: tails.into_iter().find(|(bit, _)| bits & bit != 0).map_or(TailKind::None, |(_, tail)| tail),
            ..CallSiteData::plain(signature)
        });
        Ok(*self.calls.sites.entry(written).or_insert((site, self.cx.signature(signature))))
    }

    /// The number of the metadata that is next, which is written as if it were a value's.
    pub(super) fn metadata_number(&self, fields: &mut Fields) -> Result<u64> {
        Ok(self.next_number().wrapping_sub(fields.next()? as u32).into())
    }

    fn metadata_argument(&mut self, fields: &mut Fields) -> Result<Value> {
        Ok(match self.debug_operand(self.metadata_number(fields)?)? {
            DebugOperand::Node(node) => self.body.metadata(node),
            DebugOperand::Value(value) => match self.body.to_const(self.cx, value) {
                Some(constant) => self.body.metadata(self.cx.metadata.constant(constant)),
                None => self.body.local_metadata(value),
            },
            _ => return Err(Error::new("`!DIArgList` can only be the operand of a debug record")),
        })
    }

    pub(super) fn bundle(&mut self, mut fields: Fields) -> Result<()> {
        let tag = look_up(&self.tables.bundle_tags, fields.next()?, "bundle")?;
        let before = self.calls.bundled.len();
        while let [first, rest @ ..] = fields.0 {
            let operand = if *first == call::METADATA_OPERAND {
                fields = Fields(rest);
                self.metadata_argument(&mut fields)?
            } else {
                self.typed_value(&mut fields)?
            };
            self.calls.bundled.push(operand);
        }
        self.calls.bundles.push(Bundle { tag, len: (self.calls.bundled.len() - before) as u32 });
        Ok(())
    }
}
