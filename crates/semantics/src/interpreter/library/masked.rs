//! Loads and stores of the lanes that a mask selects. The other lanes' addresses need not be valid.

use smallvec::SmallVec;

use super::{Arguments, Native, Reply};
use crate::interpreter::Machine;
use crate::interpreter::memory::Pointer;
use crate::interpreter::outcome::Stop;
use crate::interpreter::slots::Slot;
use crate::meaning::Shape;

pub fn find(name: &str) -> Option<Native> {
    match name.strip_prefix("llvm.masked.")?.split('.').next()? {
        "load" => Some(load),
        "store" => Some(store),
        _ => None,
    }
}

/// The positions of an intrinsic's arguments.
struct Positions {
    /// What is stored, or what a load gives in the other lanes.
    data: usize,
    pointer: usize,
    mask: usize,
}

/// The lanes of the data, their shape, and the number and the address of each that is selected.
struct Selected {
    lanes: SmallVec<[Slot; 2]>,
    shape: Shape,
    places: Vec<(usize, Pointer)>,
}

impl Selected {
    fn of(machine: &mut Machine, args: &Arguments, Positions { data, pointer, mask }: Positions) -> Result<Self, Stop> {
        let shape = machine.shape(machine.module.cx.lane_type(args.ty(data)))?;
        let [lanes, mask]: [SmallVec<[Slot; 2]>; 2] =
            [data, mask].map(|index| SmallVec::from_slice(machine.read(args.call.arguments[index].place)));
        if lanes.len() != mask.len()
            || machine.module.cx.size_in_bits(args.ty(data)) != Some(8 * shape.size * lanes.len() as u64)
        {
            return Err(Stop::unsupported("a masked access to lanes of this type"));
        }
        let mut places = Vec::new();
        for (lane, slot) in mask.iter().enumerate() {
            if slot.defined("a mask is poison")? != 0 {
                places.push((lane, args.pointer(pointer)?.plus(lane as u64 * shape.size)));
            }
        }
        Ok(Self { lanes, shape, places })
    }
}

fn load(machine: &mut Machine, args: &Arguments) -> Result<Reply, Stop> {
    let Selected { mut lanes, shape, places } =
        Selected::of(machine, args, Positions { pointer: 0, mask: 1, data: 2 })?;
    for (lane, address) in places {
        lanes[lane] = machine.memory.load(address, &shape, 1)?[0];
    }
    Ok(Reply::Slots(lanes))
}

fn store(machine: &mut Machine, args: &Arguments) -> Result<Reply, Stop> {
    let Selected { lanes, shape, places } = Selected::of(machine, args, Positions { data: 0, pointer: 1, mask: 2 })?;
    for (lane, address) in places {
        machine.memory.store(address, &shape, 1, &lanes[lane..=lane])?;
    }
    Ok(Reply::NOTHING)
}
