//! The tags of type-based alias analysis.
//!
//! A tag names a base type, an access type and an offset. Walking from the base type through the field at that offset must
//! meet the access type at offset zero, and end at a root. Alias analysis makes the same walk, and relies on its ending.

use phinery_ir::{Md, MdOperand};
use rustc_hash::FxHashSet;

use super::fault::{Blame, Check, OrFault, ensure, fault};
use super::{Checker, Place, Role};

impl Checker<'_> {
    fn type_node(&self, operand: &MdOperand) -> Option<Md> {
        operand.expand().filter(|&node| self.cx.metadata.as_tuple(node).is_some())
    }

    pub(super) fn access_tag(&mut self, tag: Md) -> Check {
        let [base, access, offset, rest @ ..] = self.tuple(tag)? else {
            return Err(fault("a tag needs two types and an offset"));
        };
        let (base, access) =
            self.type_node(base).zip(self.type_node(access)).or_fault("a tag must start with two types")?;
        // In the newer format, types start with their parents and have sizes.
        let has_sizes = matches!(self.tuple(access)?, [parent, _, _, ..] if self.type_node(parent).is_some());
        let (size, flag) = rest.split_at_checked(has_sizes.into()).or_fault("this tag needs a size")?;
        ensure!(size.iter().all(|size| self.integer(size).is_some()), "a tag's size must be an integer");
        ensure!(flag.len() <= 1, "the tag has too many operands");
        ensure!(
            flag.iter().all(|flag| matches!(self.integer(flag), Some((_, 0 | 1)))),
            "a tag's last operand must be 0 or 1"
        );
        ensure!(has_sizes || self.is_scalar_type(access), "the access type must be a scalar type");
        let (offset_type, mut offset) = self.integer(offset).or_fault("a tag's offset must be an integer")?;

        let mut ty = base;
        let mut path = FxHashSet::default();
        let mut meets_access = false;
        while self.tuple(ty)?.len() >= 2 {
            ensure!(path.insert(ty), "the types contain each other in a circle");
            self.base_type(ty, has_sizes).at(Place::Node(ty))?;
            meets_access |= ty == access;
            ensure!(
                offset == 0 || ty != access && (has_sizes || !self.is_scalar_type(ty)),
                "the offset lies inside a scalar"
            );
            if has_sizes && meets_access {
                break;
            }
            let next = match (self.tuple(ty)?, has_sizes) {
                ([_, parent], _) | ([parent, _, _], true) => parent,
                (operands, _) => {
                    // After a parent, a size and a name come fields with sizes; after a name alone, fields without.
                    let field = match has_sizes {
                        true => self.field_at::<3>(&operands[3..], offset),
                        false => self.field_at::<2>(&operands[1..], offset),
                    };
                    let field = field.or_fault("no field lies at the offset")?;
                    let (ty, start) = self.integer(&field[1]).or_fault("a field needs a type and an offset")?;
                    ensure!(ty == offset_type, "the offsets of a tag and of its types must have one width");
                    offset -= start;
                    &field[0]
                }
            };
            ty = self.type_node(next).or_fault("a type's parent must be a type")?;
        }
        ensure!(meets_access, "the access type is not at this offset of the base type");
        Ok(())
    }

    /// The last field that starts at or before `offset`. A struct has a tag for each field, so it is not searched in full.
    fn field_at<'o, const STRIDE: usize>(&self, operands: &'o [MdOperand], offset: u128) -> Option<&'o [MdOperand]> {
        let (fields, _) = operands.as_chunks::<STRIDE>();
        let after = fields.partition_point(|field| self.integer(&field[1]).is_some_and(|(_, start)| start <= offset));
        Some(&fields[after.checked_sub(1)?])
    }

    fn is_scalar_type(&mut self, ty: Md) -> bool {
        let mut path = FxHashSet::default();
        let mut at = ty;
        while !self.nodes.contains(&(at, Role::ScalarType)) {
            at = match self.cx.metadata.as_tuple(at) {
                Some([] | [_]) if at != ty => break,
                Some([name, parent, offset @ ..])
                    if self.string(name).is_some() && offset.len() <= 1 && path.insert(at) =>
                {
                    match self
                        .type_node(parent)
                        .filter(|_| offset.iter().all(|offset| matches!(self.integer(offset), Some((_, 0)))))
                    {
                        Some(parent) => parent,
                        None => return false,
                    }
                }
                _ => return false,
            };
        }
        self.nodes.extend(path.into_iter().map(|ty| (ty, Role::ScalarType)));
        true
    }

    fn base_type(&mut self, ty: Md, has_sizes: bool) -> Check {
        let operands = self.tuple(ty)?;
        if operands.len() == 2 {
            ensure!(self.is_scalar_type(ty), "a scalar type needs a name and a parent");
        } else if self.nodes.insert((ty, if has_sizes { Role::SizedType } else { Role::BaseType })) {
            let (header, stride) = if has_sizes { (3, 3) } else { (1, 2) };
            let is_named =
                if has_sizes { self.integer(&operands[1]).is_some() } else { self.string(&operands[0]).is_some() };
            ensure!(
                is_named && (operands.len() - header) % stride == 0,
                "a struct type needs a name, and a type and an offset for each field"
            );
            let mut previous = None;
            for field in operands[header..].chunks(stride) {
                let (ty, offset) = self
                    .type_node(&field[0])
                    .and(self.integer(&field[1]))
                    .or_fault("a field needs a type and an offset")?;
                let follows =
                    previous.replace((ty, offset)).is_none_or(|(width, earlier)| width == ty && earlier <= offset);
                ensure!(follows, "the offsets of fields must have one width, and must not fall");
            }
        }
        Ok(())
    }
}
