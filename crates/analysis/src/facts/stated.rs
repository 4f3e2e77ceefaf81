//! The facts that attributes and metadata state.

use phinery_ir::{Attachments, Attr, AttrList, Attrs, Body, Context, MdKind, MdOperand, Type, Value};

use super::{Facts, Range};
use crate::Program;

impl Facts {
    #[inline]
    pub fn non_zero(width: u32) -> Self {
        Self { zeros: 0, ones: (width == 1).into(), range: Range::full(width).between(1, u64::MAX) }
    }

    /// What the attributes of a parameter or of a result say.
    pub fn of_attrs(attrs: &Attrs, width: u32, null_is_valid: bool) -> Self {
        if let Some(range) = attrs.range().filter(|range| range.start != range.end) {
            let [start, end] = [&range.start, &range.end].map(|bound| bound.iter_u64_digits().next().unwrap_or(0));
            return Self::in_range(Range::full(width).between(start, end.wrapping_sub(1)));
        }
        let is_there = (attrs.has(Attr::Dereferenceable) || attrs.has(Attr::ByVal)) && !null_is_valid;
        if attrs.has(Attr::NonNull) || is_there { Self::non_zero(width) } else { Self::unknown(width) }
    }

    /// What the metadata of a load or a call says.
    #[inline]
    pub fn of_metadata(cx: &Context, attachments: Attachments, width: u32) -> Self {
        let bound = |operand: &MdOperand| cx.int_in_metadata(operand.expand()?).map(|bits| bits as u64);
        let stated = |&(kind, node): &(MdKind, _)| match kind {
            MdKind::NONNULL => Some(Self::non_zero(width)),
            MdKind::RANGE => {
                let (pairs, _) = cx.metadata.as_tuple(node)?.as_chunks::<2>();
                let ranges = pairs
                    .iter()
                    .map(|[start, end]| Some(Range::full(width).between(bound(start)?, bound(end)?.wrapping_sub(1))));
                ranges.reduce(|all, each| Some(all?.union(each?)))?.map(Self::in_range)
            }
            _ => None,
        };
        cx.metadata.attached(attachments).iter().find_map(stated).unwrap_or(Self::unknown(width))
    }
}

/// What is stated of an argument, a load or a call's result, in a function with the attributes `attrs`.
pub fn stated_facts(program: Program<'_>, attrs: AttrList, body: &Body, value: Value, width: u32) -> Facts {
    let cx = program.cx();
    // In other address spaces an object may live at null.
    let null_is_valid = || body.ty(value) != Type::PTR || cx.attributes.function(attrs).has(Attr::NullPointerIsValid);
    match (body[value].as_arg(), body.as_inst(value)) {
        (Some(position), _) => Facts::of_attrs(cx.attributes.param(attrs, position), width, null_is_valid()),
        (_, Some(inst)) => {
            let facts = Facts::of_metadata(cx, body.attachments(inst), width);
            let results =
                body.op(inst).is_call().then(|| program.call(body, inst).return_attrs()).into_iter().flatten();
            results
                .filter(|attrs| !attrs.is_empty())
                .fold(facts, |all, attrs| all.and_also(&Facts::of_attrs(attrs, width, null_is_valid())))
        }
        _ => Facts::unknown(width),
    }
}
