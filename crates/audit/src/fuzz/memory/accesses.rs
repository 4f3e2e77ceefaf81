//! Loads, stores, atomic operations and copies.

use super::{BYTES, CELLS, Object, Writer};
use crate::fuzz::annotations::Content;

/// One cell of an object.
struct Cell {
    /// With its type, as an instruction spells it.
    address: String,
    content: Content,
}

impl Writer {
    /// A small number, so that equal ones meet.
    fn value(&mut self) -> String {
        let counter = self.function.counters.last().cloned();
        match self.rng.u8(..6) {
            0 => self.pick(&["%a", "%b"]).into(),
            1 => self.define("load i32, ptr %sum".into()),
            2 | 3 if let Some(counter) = counter => counter,
            _ => self.rng.u8(..3).to_string(),
        }
    }

    fn cell(&mut self, object: &Object) -> Cell {
        let counter = self.function.counters.last().cloned();
        let varies = self.rng.u8(..8) < self.taste.varying_indices;
        let index = match counter {
            _ if !varies => self.pick(&["0", "0", "0", "1", "1", "7"]).into(),
            Some(counter) if !self.one_in(3) => counter,
            _ => self.define(format!("and i32 %a, {}", CELLS - 1)),
        };
        let Object { pointer, ty, .. } = object;
        let address = self.define(format!("getelementptr i32, {ty} {pointer}, i32 {index}"));
        Cell { address: format!("{ty} {address}"), content: object.content }
    }

    pub(super) fn add_to_sum(&mut self, value: &str) {
        let old = self.define("load i32, ptr %sum".into());
        let scaled = self.define(format!("mul i32 {old}, 31"));
        let new = self.define(format!("add i32 {scaled}, {value}"));
        self.line(format!("store i32 {new}, ptr %sum"));
    }

    /// The words before and after the operands of a load or a store.
    fn manner(&mut self, one_way_ordering: &'static str) -> (&'static str, &'static str) {
        match self.rng.u8(..10) {
            _ if !self.taste.has_ordered_accesses => ("", ""),
            0 => ("volatile", ""),
            1 => ("atomic", self.pick(&["unordered", "monotonic", one_way_ordering, "seq_cst"])),
            _ => ("", ""),
        }
    }

    fn load(&mut self, cell: &Cell) -> String {
        let (manner, ordering) = self.manner("acquire");
        let tag = cell.content.tag(&mut self.rng);
        self.define(format!("load {manner} i32, {} {ordering}, align 4{tag}", cell.address))
    }

    fn store(&mut self, cell: &Cell, value: &str) {
        let (manner, ordering) = self.manner("release");
        let tag = cell.content.tag(&mut self.rng);
        self.line(format!("store {manner} i32 {value}, {} {ordering}, align 4{tag}", cell.address));
    }

    pub(super) fn read(&mut self, object: &Object) {
        let cell = self.cell(object);
        let value = self.load(&cell);
        self.add_to_sum(&value);
    }

    pub(super) fn write(&mut self, object: &Object) {
        let cell = self.cell(object);
        let mut value = self.value();
        if self.rng.bool() {
            let old = self.load(&cell);
            value = self.define(format!("add i32 {old}, {value}"));
        }
        self.store(&cell, &value);
    }

    /// Memory has a type only where it was written with one, and only there can a read break it.
    pub(super) fn perhaps_give_type(&mut self, object: &Object) {
        if object.is_writable && object.ty == "ptr" && self.rng.bool() {
            let tag = object.content.tag(&mut self.rng);
            self.line(format!("store <{CELLS} x i32> splat (i32 5), ptr {}, align 4{tag}", object.pointer));
        }
    }

    fn access(&mut self, object: &Object) {
        if object.is_writable && !self.one_in(3) { self.write(object) } else { self.read(object) }
    }

    pub(super) fn proper_access(&mut self) {
        if let Some(object) = self.choose(|object| object.is_alive) {
            self.access(&object);
        }
    }

    /// An access that would be undefined if it ran: to a dead object, or as another type.
    pub(super) fn unrun_access(&mut self) {
        let dead = self.choose(|object| !object.is_alive).filter(|_| !self.one_in(4));
        let Some(mut object) = dead.or_else(|| self.choose(|_| true)) else { return };
        if object.is_alive {
            object.content = object.content.other(&mut self.rng);
        }
        let varying = self.function.counters.last().cloned().unwrap_or("%a".into());
        let never = self.define(format!("icmp eq i32 {varying}, %never"));
        self.only_if(&never, |writer| writer.access(&object));
    }

    /// Stores into a cell as another type, as a pool does with a block that it has got back, and then gives it its own again.
    pub(super) fn borrow_as_another_type(&mut self) {
        let Some(object) = self.choose(|object| object.is_alive && object.is_writable) else { return };
        let own = self.cell(&object);
        let borrowed = Cell { address: own.address.clone(), content: own.content.other(&mut self.rng) };
        let value = if self.rng.bool() { self.load(&own) } else { self.value() };
        self.store(&borrowed, &value);
        if self.rng.bool() {
            let seen = self.load(&borrowed);
            self.add_to_sum(&seen);
        }
        let value = if self.rng.bool() { value } else { self.value() };
        self.store(&own, &value);
    }

    pub(super) fn atomic(&mut self) {
        let Some(object) = self.choose(|object| object.is_alive && object.is_writable) else { return };
        let Cell { address, content } = self.cell(&object);
        let [value, other] = [(); 2].map(|()| self.value());
        let tag = content.tag(&mut self.rng);
        let ordering = self.pick(&["monotonic", "acq_rel", "seq_cst"]);
        let old = match self.pick(&["add", "xchg", "or", "umax", "cmpxchg", "fence"]) {
            "fence" => return self.line("fence seq_cst"),
            "cmpxchg" => {
                let pair =
                    self.define(format!("cmpxchg {address}, i32 {value}, i32 {other} {ordering} monotonic{tag}"));
                self.define(format!("extractvalue {{ i32, i1 }} {pair}, 0"))
            }
            operation => self.define(format!("atomicrmw {operation} {address}, i32 {value} {ordering}{tag}")),
        };
        self.add_to_sum(&old);
    }

    pub(super) fn copy(&mut self) {
        if let Some(object) = self.choose(|object| object.is_alive && object.is_writable) {
            let len = self.pick(&[4, 8, BYTES, BYTES]);
            self.overwrite(&object, len);
        }
    }

    /// Fills the start of an object, or copies to it from one of any type: a copy carries no tag.
    pub(super) fn overwrite(&mut self, object: &Object, len: u32) {
        if object.ty != "ptr" {
            return self.write(object);
        }
        let source = self.choose(|source| source.is_alive && source.ty == "ptr").filter(|_| !self.one_in(3));
        let operands = match source {
            Some(source) => {
                let name = self.pick(&["memcpy", "memcpy", "memmove"]);
                format!("{name}.p0.p0.i64(ptr align 4 {}, ptr align 4 {}", object.pointer, source.pointer)
            }
            None => format!("memset.p0.i64(ptr align 4 {}, i8 {}", object.pointer, self.rng.u8(..2)),
        };
        let is_volatile = self.one_in(6);
        self.line(format!("call void @llvm.{operands}, i64 {len}, i1 {is_volatile})"));
    }

    /// A loop that a library call could stand for.
    pub(super) fn fill_loop(&mut self) {
        let Some(to) = self.choose(|object| object.is_alive && object.is_writable) else { return };
        let from = self.choose(|object| object.is_alive).filter(|_| self.rng.bool());
        self.counted_loop(|writer| {
            let counter = writer.function.counters.last().cloned().expect("this is a loop");
            let element = |writer: &mut Self, Object { pointer, ty, content, .. }: &Object| {
                let address = writer.define(format!("getelementptr inbounds i32, {ty} {pointer}, i32 {counter}"));
                Cell { address: format!("{ty} {address}"), content: *content }
            };
            let value = from.map_or("0".into(), |from| {
                let cell = element(writer, &from);
                writer.load(&cell)
            });
            let cell = element(writer, &to);
            writer.store(&cell, &value);
        });
    }
}
