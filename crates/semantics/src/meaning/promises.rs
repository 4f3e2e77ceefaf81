//! What attributes and metadata promise about a value.
//!
//! Most broken promises make poison, and those are applied here. `noundef` and `dereferenceable`
//! make undefined behaviour, which takes a model of `undef` and of memory to see.

use num_bigint::BigUint;
use phinery_ir::{Attachments, Attr, Attrs, ConstKind, Context, Md, MdKind, Type};

use super::{ADDRESS_WIDTH, Lane, is_in_class, is_in_range};
use crate::domain::{Domain, Format};

/// The promises about one argument, result or loaded value.
#[derive(Clone, Default, PartialEq)]
pub struct Promises {
    /// It is neither poison nor `undef`.
    pub well_defined: bool,
    /// This many bytes can be read there.
    pub dereferenceable: u64,
    pub dereferenceable_or_null: u64,
    non_null: bool,
    align_log2: u32,
    excluded_classes: u64,
    /// For each of these lists, it lies in one of the ranges.
    ranges: Vec<Vec<(BigUint, BigUint)>>,
}

impl Promises {
    /// Adds the promises of a parameter's or a result's attributes.
    pub fn with_attrs(mut self, attrs: &Attrs) -> Self {
        let number = |attr| attrs.int(attr).unwrap_or(0);
        self.non_null |= attrs.has(Attr::NonNull);
        self.excluded_classes |= number(Attr::NoFpClass);
        self.ranges.extend(attrs.range().map(|range| vec![(range.start.clone(), range.end.clone())]));
        // Beside `byval`, the alignment is that of the callee's copy.
        let align = if attrs.has(Attr::ByVal) { 0 } else { number(Attr::Align) };
        self.with_numbers(
            attrs.has(Attr::NoUndef),
            align,
            number(Attr::Dereferenceable),
            number(Attr::DereferenceableOrNull),
        )
    }

    /// Adds the promises of a load's or a call's metadata.
    pub fn with_metadata(mut self, cx: &Context, attachments: Attachments) -> Self {
        let attached = |kind| cx.metadata.attachment(attachments, kind);
        let number = |kind| {
            let first = attached(kind).and_then(|node| numbers(cx, node).into_iter().next());
            first.and_then(|number| u64::try_from(number).ok()).unwrap_or(0)
        };
        self.non_null |= attached(MdKind::NONNULL).is_some();
        self.ranges.extend(attached(MdKind::RANGE).map(|node| {
            numbers(cx, node).chunks_exact(2).map(|bounds| (bounds[0].clone(), bounds[1].clone())).collect()
        }));
        let bytes = number(MdKind::DEREFERENCEABLE);
        let bytes_or_null = number(MdKind::DEREFERENCEABLE_OR_NULL);
        self.with_numbers(attached(MdKind::NOUNDEF).is_some(), number(MdKind::ALIGN), bytes, bytes_or_null)
    }

    fn with_numbers(mut self, well_defined: bool, align: u64, bytes: u64, bytes_or_null: u64) -> Self {
        self.align_log2 = self.align_log2.max(align.max(1).ilog2());
        self.dereferenceable = self.dereferenceable.max(bytes);
        self.dereferenceable_or_null = self.dereferenceable_or_null.max(bytes_or_null);
        self.well_defined |= well_defined || bytes > 0 || bytes_or_null > 0;
        self
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// A lane of the scalar type `ty`, made poison if it breaks a promise.
    pub fn apply<D: Domain>(&self, d: &D, ty: Type, mut lane: Lane<D>) -> Lane<D> {
        let bits = lane.bits;
        let width = d.width(lane.bits);
        if ty.is_pointer() && self.non_null {
            lane = lane.poison_if(d, d.is_zero(d.extract(bits, 0, ADDRESS_WIDTH)));
        }
        if ty.is_pointer() && self.align_log2 > 0 {
            lane = lane.poison_if(d, d.not(d.is_zero(d.extract(bits, 0, self.align_log2))));
        }
        if let Some(format) = Format::of(ty).filter(|_| self.excluded_classes != 0) {
            lane = lane.poison_if(d, is_in_class(d, format, bits, d.constant(32, self.excluded_classes.into())));
        }
        for ranges in self.ranges.iter().filter(|_| ty.is_int()) {
            let holds =
                |(start, end): &_| is_in_range(d, bits, d.big_constant(width, start), d.big_constant(width, end));
            lane = lane.poison_if(d, d.not(d.any(ranges.iter().map(holds))));
        }
        lane
    }
}

fn numbers(cx: &Context, node: Md) -> Vec<BigUint> {
    let number = |operand: Option<Md>| match &cx.constant(cx.metadata.as_const(operand?)?).kind {
        ConstKind::Int(value) => Some((*value).into()),
        ConstKind::WideInt(value) => Some(value.clone()),
        _ => None,
    };
    cx.metadata.as_tuple(node).unwrap_or_default().iter().filter_map(|operand| number(operand.expand())).collect()
}
