//! Writes counted loops over arrays, in SSA form, for scalar evolution and the loop passes to work on.
//!
//! A loop either counts up by one to a bound that fits its arrays, or has any start, step and test, and a bounds check
//! that ends it if nothing else does.

use super::{ROOM, Writer};

impl Writer {
    pub(super) fn counted_loop(&mut self) {
        let [before, head, body, latch, back, after] =
            ["before", "head", "body", "latch", "back", "after"].map(|name| self.fresh(name));
        let [counter, next, total, sum] = ["%i", "%next", "%total", "%sum"].map(|name| self.fresh(name));
        let (ty, is_tame, is_rotated) = (self.ty(), self.rng.bool(), self.rng.bool());
        let (start, bound) = (self.small(ty, if is_tame { 3 } else { ROOM - 1 }), self.small(ty, ROOM - 1));
        let (step, predicate) = match is_tame {
            true => ("1".into(), self.pick("ult slt ule sle")),
            false => (self.pick("1 1 2 3 4 -1 -1 -2"), self.pick("ne ne ult slt ule sle ugt sgt uge sge")),
        };
        let (from, to, invariant, seed) = (self.pointer(), self.pointer(), self.condition(), self.operand("i32"));
        let known_before = self.values.len();
        self.line(format!("br label %{before}"));
        self.label(&before);
        self.line(format!("br label %{head}"));

        self.label(&head);
        self.line(format!("{counter} = phi {ty} [ {start}, %{before} ], [ {next}, %{back} ]"));
        self.line(format!("{total} = phi i32 [ {seed}, %{before} ], [ {sum}, %{back} ]"));
        if !is_rotated {
            self.leave_unless(&format!("{predicate} {ty} {counter}, {bound}"), &after);
        }
        if !is_tame {
            let length = self.rng.u32(ROOM / 2..=ROOM);
            self.leave_unless(&format!("ult {ty} {counter}, {length}"), &after);
        }
        self.values.extend([(ty, counter.clone()), ("i32", total.clone())]);
        match self.rng.u8(..4) {
            0 => self.line(format!("br i1 {invariant}, label %{body}, label %{latch}")),
            _ => self.line(format!("br label %{body}")),
        }

        self.label(&body);
        let known_at_latch = self.values.len();
        self.visit_elements(ty, &counter, &from, &to);
        self.values.truncate(known_at_latch);
        self.line(format!("br label %{latch}"));

        self.label(&latch);
        let (operation, addend, flags) = (self.pick("add add sub xor mul"), self.operand("i32"), self.pick("_ nsw"));
        self.line(format!("{sum} = {operation} i32 {total}, {addend}"));
        self.line(format!("{next} = add {flags} {ty} {counter}, {step}"));
        if is_rotated {
            self.leave_unless(&format!("{predicate} {ty} {next}, {bound}"), &after);
        }
        self.line(format!("br label %{back}"));
        self.label(&back);
        let hints = self.hints.any(&mut self.rng);
        self.line(format!("br label %{head}{hints}"));

        self.label(&after);
        self.values.truncate(known_before);
        self.line(format!("store {ty} {counter}, ptr %{ty}.0\n  store i32 {total}, ptr %i32.1"));
    }

    fn leave_unless(&mut self, comparison: &str, exit: &str) {
        let (holds, stay) = (self.define("test", format!("icmp {comparison}")), self.fresh("stay"));
        self.line(format!("br i1 {holds}, label %{stay}, label %{exit}"));
        self.label(&stay);
    }

    /// Fills an element, copies one, or does neither, and then perhaps anything at all.
    fn visit_elements(&mut self, ty: &str, index: &str, from: &str, to: &str) {
        let [from, to] = [from, to]
            .map(|array| self.define("address", format!("getelementptr inbounds i8, ptr {array}, {ty} {index}")));
        let byte = match self.rng.u8(..4) {
            0 => None,
            1 => Some(self.operand("i8")),
            _ => Some(self.define("i8", format!("load i8, ptr {from}"))),
        };
        byte.inspect(|byte| self.line(format!("store i8 {byte}, ptr {to}")));
        (0..self.rng.choice([0, 0, 1, 2]).unwrap_or(0)).for_each(|_| self.statement());
    }
}
