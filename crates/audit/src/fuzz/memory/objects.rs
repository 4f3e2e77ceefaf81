//! Objects that come and go, and other ways to reach one: casts and parameters.

use super::{BYTES, CELLS, Function, MAX_DEPTH, Object, Writer};

impl Writer {
    /// Lets the program work on a new object for a while, and look at it at the end.
    fn work_on(&mut self, object: &Object) {
        self.function.objects.push(object.clone());
        self.perhaps_give_type(object);
        if !self.one_in(4) {
            self.actions(3);
        }
        (0..self.rng.u8(1..=3)).for_each(|_| self.read(object));
    }

    /// The object can still be named, by code that never runs.
    fn mark_dead(&mut self, dead: &Object) {
        let ways = self.function.objects.iter_mut().filter(|object| object.identity == dead.identity);
        ways.for_each(|object| object.is_alive = false);
    }

    pub(super) fn slot(&mut self) {
        let name = self.fresh("%slot");
        self.function.slots += &format!("  {name} = alloca [{CELLS} x i32]\n");
        let has_markers = !self.one_in(3);
        if has_markers {
            self.line(format!("call void @llvm.lifetime.start.p0(ptr {name})"));
        }
        let mut object = self.object(name.clone());
        self.overwrite(&object, BYTES);
        object.is_writable = !self.one_in(3);
        self.work_on(&object);
        if has_markers {
            self.line(format!("call void @llvm.lifetime.end.p0(ptr {name})"));
            self.mark_dead(&object);
        }
    }

    pub(super) fn allocation(&mut self) {
        let pointer = self.define(format!("call ptr @calloc(i64 {CELLS}, i64 4)"));
        let object = self.object(pointer);
        self.work_on(&object);
        if self.rng.bool() {
            self.call_helper(Some(&object))
        } else {
            self.free(&object)
        }
        self.mark_dead(&object);
    }

    fn free(&mut self, object: &Object) {
        let function = self.pick(&["free", "release"]);
        self.line(format!("call void @{function}(ptr {})", object.pointer));
    }

    /// The product of the sizes overflows, so the allocation must fail.
    pub(super) fn ask_for_too_much(&mut self) {
        let pointer = self.define(format!("call ptr @calloc(i64 {}, i64 4)", i64::MAX));
        let has_failed = self.define(format!("icmp eq ptr {pointer}, null"));
        let number = self.define(format!("zext i1 {has_failed} to i32"));
        self.add_to_sum(&number);
        self.line(format!("call void @free(ptr {pointer})"));
    }

    /// Reaches an object from another address space, or by way of a pointer that equals null and still belongs to it.
    pub(super) fn alias(&mut self) {
        let Some(object) = self.choose(|object| object.is_alive && object.ty == "ptr") else { return };
        if self.rng.bool() {
            let ty = "ptr addrspace(256)";
            let pointer = self.define(format!("addrspacecast ptr {} to {ty}", object.pointer));
            self.function.objects.push(Object { pointer, ty, ..object });
            return self.fill_loop();
        }
        let address = self.define(format!("ptrtoint ptr {} to i64", object.pointer));
        let distance = self.define(format!("sub i64 0, {address}"));
        let relative = self.define(format!("getelementptr i8, ptr {}, i64 {distance}", object.pointer));
        let is_null = self.define(format!("icmp eq ptr {relative}, null"));
        self.only_if(&is_null, |writer| {
            let pointer = writer.define(format!("getelementptr i8, ptr {relative}, i64 {address}"));
            writer.work_on(&Object { pointer, ..object });
        });
    }

    /// Writes a function for this one call, with attributes that hold for its arguments. It starts by freeing `consumed`.
    pub(super) fn call_helper(&mut self, consumed: Option<&Object>) {
        let mut arguments: Vec<Object> = consumed.into_iter().cloned().collect();
        for _ in arguments.len()..self.rng.usize(1..=2) {
            arguments.extend(self.choose(|object| object.is_alive && object.ty == "ptr"));
        }
        let mut helper = Function::default();
        let mut declared = String::from("i32 %a, i32 %b");
        let mut passed = String::from(self.pick(&["i32 %a, i32 %b", "i32 %b, i32 %a", "i32 3, i32 %b"]));
        for (index, argument) in arguments.iter().enumerate() {
            let is_alone = arguments.iter().filter(|other| other.identity == argument.identity).count() == 1;
            let is_consumed = index == 0 && consumed.is_some();
            let mut param = Object { pointer: format!("%p{index}"), ..argument.clone() };
            let mut attributes = String::from("align 4");
            if !is_consumed && self.one_in(4) {
                attributes += &format!(" byval([{CELLS} x i32])");
                param = self.object(param.pointer);
            } else {
                if is_alone && !self.one_in(3) {
                    attributes += " noalias";
                }
                if !self.one_in(3) {
                    attributes += &format!(" dereferenceable({BYTES})");
                }
                if !is_consumed && self.rng.bool() {
                    attributes += " readonly";
                    param.is_writable = false;
                }
            }
            declared += &format!(", ptr {attributes} {}", param.pointer);
            passed += &format!(", ptr {attributes} {}", argument.pointer);
            helper.objects.push(param);
        }

        let name = self.fresh("@helper");
        let linkage = self.pick(&["", "internal"]);
        let inlining = self.pick(&["", "noinline", "noinline", "alwaysinline"]);
        self.function(&format!("{linkage} i32 {name}({declared}) {inlining}"), helper, |writer| {
            if consumed.is_some() {
                let object = writer.function.objects[0].clone();
                writer.free(&object);
                writer.mark_dead(&object);
            }
            // What the attributes allow shows best in loops and in copies.
            match writer.rng.u8(..4) {
                0 if writer.depth < MAX_DEPTH => writer.counted_loop(|writer| writer.actions(3)),
                1 if writer.depth < MAX_DEPTH => writer.slot(),
                _ => writer.actions(3),
            }
        });
        // A pad that looked at the consumed object would find it freed.
        consumed.inspect(|object| self.mark_dead(object));
        self.call_or_invoke(&format!("i32 {name}({passed})"), true);
    }
}
