//! The loads and stores of one vector of iterations.

use phinery_ir::{Align, Value};

use crate::passes::vector::lanes::Builder;
use crate::passes::vector::loops::accesses::{Access, Accesses, Pattern};

/// One vector of iterations, as its accesses see it.
pub struct Window<'a> {
    pub accesses: &'a Accesses,
    /// The address of each stream when the round begins.
    pub streams: &'a [Value],
    /// How many iterations of the round come before.
    pub lead: u32,
    pub lanes: u32,
    /// The first lane is the last iteration.
    pub is_descending: bool,
}

impl Window<'_> {
    /// The address `offset` bytes into the stream of `access`, in one of these iterations.
    fn address(&self, builder: &mut Builder<'_, '_>, access: &Access, offset: i64, iteration: u32) -> Value {
        let travelled = self.accesses.step_of(access) * i64::from(self.lead + iteration);
        builder.offset_by(self.streams[access.stream], offset + travelled)
    }

    fn lowest_address(&self, builder: &mut Builder<'_, '_>, access: &Access) -> Value {
        let iteration = if self.accesses.step_of(access) < 0 { self.lanes - 1 } else { 0 };
        self.address(builder, access, access.offset, iteration)
    }

    /// Takes a vector from the order of the lanes to that of the memory of a consecutive access, or back.
    fn reorder(&self, builder: &mut Builder<'_, '_>, access: &Access, vector: Value) -> Value {
        let is_reversed = (self.accesses.step_of(access) < 0) != self.is_descending;
        if is_reversed { builder.pick(&[vector], (0..self.lanes).rev()) } else { vector }
    }

    /// What is known of the address of a group's first field.
    fn group_align(&self, member: &Access) -> Align {
        self.accesses
            .all
            .iter()
            .filter(|other| other.is_in_group_of(member))
            .map(|other| other.align)
            .min()
            .unwrap_or(Align::ONE)
            .at_offset(member.size as u64)
    }

    /// All the fields of the group that `member` is in, if it is in one.
    pub fn load_group(&self, builder: &mut Builder<'_, '_>, member: &Access) -> Option<Value> {
        let Pattern::Interleaved { first, factor } = member.pattern else { return None };
        let address = self.address(builder, member, first, 0);
        Some(builder.load(builder.vector_type(member.ty, factor * self.lanes), address, self.group_align(member), None))
    }

    /// `group` is what `load_group` gave.
    pub fn load(
        &self,
        builder: &mut Builder<'_, '_>,
        access: &Access,
        mask: Option<Value>,
        group: Option<Value>,
    ) -> Value {
        let ty = builder.vector_type(access.ty, self.lanes);
        match access.pattern {
            Pattern::Uniform => {
                let address = self.address(builder, access, access.offset, 0);
                let value = builder.load(access.ty, address, access.align, None);
                builder.splat(value, self.lanes)
            }
            Pattern::Consecutive => {
                let address = self.lowest_address(builder, access);
                let mask = mask.map(|mask| self.reorder(builder, access, mask));
                let vector = builder.load(ty, address, access.align, mask);
                self.reorder(builder, access, vector)
            }
            Pattern::Interleaved { first, factor } => {
                let field = ((access.offset - first) / access.size) as u32;
                builder.pick(group.as_slice(), (0..self.lanes).map(|lane| lane * factor + field))
            }
            Pattern::Scattered => {
                let empty = builder.body().poison(ty);
                (0..self.lanes).fold(empty, |vector, lane| {
                    let address = self.address(builder, access, access.offset, lane);
                    let value = builder.load(access.ty, address, access.align, None);
                    builder.insert(vector, value, lane)
                })
            }
        }
    }

    /// `fields` has the value to store, or for a group the value of each field in the order of their addresses.
    pub fn store(&self, builder: &mut Builder<'_, '_>, access: &Access, fields: &[Value], mask: Option<Value>) {
        match access.pattern {
            Pattern::Consecutive => {
                let address = self.lowest_address(builder, access);
                let mask = mask.map(|mask| self.reorder(builder, access, mask));
                let vector = self.reorder(builder, access, fields[0]);
                builder.store(vector, address, access.align, mask);
            }
            Pattern::Interleaved { first, factor } => {
                let address = self.address(builder, access, first, 0);
                let zipped =
                    builder.pick(fields, (0..factor * self.lanes).map(|at| at % factor * self.lanes + at / factor));
                builder.store(zipped, address, self.group_align(access), None);
            }
            Pattern::Uniform => unreachable!("it is made after the rounds"),
            Pattern::Scattered => {
                for lane in 0..self.lanes {
                    let address = self.address(builder, access, access.offset, lane);
                    let value = builder.extract(fields[0], lane);
                    builder.store(value, address, access.align, None);
                }
            }
        }
    }
}
