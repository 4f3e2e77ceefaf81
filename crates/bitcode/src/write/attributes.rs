//! Attributes. A group is a set together with its place in a signature, and a list names its groups.

use num_bigint::BigUint;
use phinery_ir::{
    Attr, AttrList, AttrPlace, AttrRange, AttrSet, Attrs, Context, Global, GlobalKind, Payload, sign_extend,
};

use super::formats;
use super::plan::Plan;
use crate::codes::{attribute, attribute_code};
use crate::stream::{Writer, fold_sign};

/// The sets of a list that are not empty, each with its place.
fn groups(cx: &Context, list: AttrList) -> impl Iterator<Item = (u64, AttrSet)> {
    let store = &cx.attributes;
    let own = [(attribute::FUNCTION_PLACE, AttrPlace::Function), (attribute::RETURN_PLACE, AttrPlace::Return)];
    let params = (attribute::RETURN_PLACE + 1..).zip(store.param_sets(list).iter().copied());
    own.map(|(code, place)| (code, store.set_at(list, place)))
        .into_iter()
        .chain(params)
        .filter(|&(_, set)| set != AttrSet::EMPTY)
}

impl Plan<'_> {
    /// A variable's attributes stand where a function has its own.
    pub(super) fn attributes_of(&self, global: &Global) -> AttrList {
        match &global.kind {
            GlobalKind::Function(function) => function.attrs,
            GlobalKind::Variable(variable) => self.cx.attributes.list(variable.attrs, AttrSet::EMPTY, &[]),
            GlobalKind::Alias(_) | GlobalKind::IFunc(_) => AttrList::EMPTY,
        }
    }

    pub(super) fn add_attributes(&mut self, list: AttrList) {
        if self.attribute_lists.get(list).is_some() {
            return;
        }
        self.attribute_lists.add(list);
        for group @ (_, set) in groups(self.cx, list) {
            self.attribute_groups.add(group);
            let attrs = self.cx.attributes.get(set);
            attrs.known().iter().filter_map(|attr| attrs.ty(attr)).for_each(|ty| self.add_type(ty));
        }
    }

    pub(super) fn write_attributes(&self, out: &mut Writer) {
        let mut fields = Vec::new();
        out.block(&formats::ATTRIBUTE_GROUPS, |out| {
            for (number, &(place, set)) in (1..).zip(self.attribute_groups.items()) {
                fields.clear();
                fields.extend([number, place]);
                self.push_set(&mut fields, self.cx.attributes.get(set));
                out.record(attribute::GROUP, &fields);
            }
        });
        out.block(&formats::ATTRIBUTE_LISTS, |out| {
            for &list in &self.attribute_lists.items()[1..] {
                fields.clear();
                fields.extend(groups(self.cx, list).map(|group| self.attribute_groups.number(group) + 1));
                out.record(attribute::LIST, &fields);
            }
        });
    }

    fn push_set(&self, fields: &mut Vec<u64>, attrs: &Attrs) {
        for attr in attrs.known().iter() {
            let code = attribute_code(attr);
            match attrs.payload(attr) {
                None => fields.extend([attribute::FLAG, code]),
                Some(&Payload::Int(value)) => {
                    let version = u64::from(attr == Attr::Memory) << attribute::MEMORY_VERSION_SHIFT;
                    fields.extend([attribute::INT, code, version | value]);
                }
                Some(&Payload::Type(ty)) => fields.extend([attribute::TYPE, code, self.types.number(ty)]),
                Some(Payload::Range(range)) => {
                    fields.extend([attribute::RANGE, code]);
                    push_range(fields, range);
                }
                Some(Payload::Intervals(intervals)) => {
                    fields.extend([attribute::INTERVALS, code, intervals.len() as u64, i64::BITS.into()]);
                    fields.extend(intervals.iter().flat_map(|&(start, end)| [start, end].map(fold_sign)));
                }
            }
        }
        for (key, value) in attrs.strings() {
            fields.push(if value.is_empty() { attribute::KEY } else { attribute::KEY_AND_VALUE });
            // The format ends a string at its first NUL. Cut short there, a key could become one that means something.
            for text in [key].into_iter().chain(Some(value).filter(|value| !value.is_empty())) {
                let spelled =
                    text.iter().flat_map(|byte| if *byte == 0 { br"\00" } else { std::slice::from_ref(byte) });
                fields.extend(spelled.map(|&byte| u64::from(byte)).chain([0]));
            }
        }
    }
}

/// The words of an integer, the lowest first. Zero has one too.
pub(super) fn words(value: &BigUint) -> impl ExactSizeIterator<Item = u64> + use<> {
    let mut words = value.to_u64_digits();
    words.resize(words.len().max(1), 0);
    words.into_iter().map(|word| fold_sign(word as i64))
}

/// A width and two bounds.
pub(super) fn push_range(fields: &mut Vec<u64>, AttrRange { bits, start, end }: &AttrRange) {
    fields.push((*bits).into());
    if *bits <= 64 {
        let signed = |bound: &BigUint| sign_extend(bound.iter_u64_digits().next().unwrap_or(0).into(), *bits) as i64;
        fields.extend([start, end].map(signed).map(fold_sign));
    } else {
        let start = words(start);
        let end = words(end);
        fields.push(start.len() as u64 | (end.len() as u64) << 32);
        fields.extend(start.chain(end));
    }
}
