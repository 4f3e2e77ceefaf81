//! Branches, loops, and the calls and accesses after which control may not go on.

use super::{CELLS, Writer};

impl Writer {
    fn condition(&mut self) -> String {
        let number = match self.function.counters.last().cloned() {
            Some(counter) if !self.one_in(3) => counter,
            _ => self.pick(&["%a", "%b"]).into(),
        };
        let predicate = self.pick(&["eq", "ne", "slt", "ugt"]);
        let bound = self.pick(&[0, 1, 2, 7]);
        self.define(format!("icmp {predicate} i32 {number}, {bound}"))
    }

    /// What `write_block` names cannot be named after it.
    fn nested(&mut self, write_block: impl FnOnce(&mut Self)) {
        let named_before = self.function.objects.len();
        write_block(self);
        self.function.objects.truncate(named_before);
    }

    pub(super) fn only_if(&mut self, condition: &str, write_block: impl FnOnce(&mut Self)) {
        let [then, after] = ["then", "after"].map(|name| self.fresh(name));
        self.line(format!("br i1 {condition}, label %{then}, label %{after}"));
        self.label(&then);
        self.nested(write_block);
        self.line(format!("br label %{after}"));
        self.label(&after);
    }

    pub(super) fn branch(&mut self) {
        let condition = self.condition();
        self.only_if(&condition, |writer| writer.actions(2));
    }

    /// Its counter lives in a slot, as a front end would have it, and it may run no iteration at all.
    pub(super) fn counted_loop(&mut self, write_body: impl FnOnce(&mut Self)) {
        let [slot, head, body, after] = ["%counter", "head", "body", "after"].map(|name| self.fresh(name));
        self.function.slots += &format!("  {slot} = alloca i32\n");
        let bound = match self.pick(&["%a", "%b", "%b", ""]) {
            "" => self.rng.u32(1..=CELLS).to_string(),
            number => self.define(format!("and i32 {number}, {}", CELLS - 1)),
        };
        self.line(format!("store i32 0, ptr {slot}"));
        self.line(format!("br label %{head}"));
        self.label(&head);
        let counter = self.define(format!("load i32, ptr {slot}"));
        let goes_on = self.define(format!("icmp slt i32 {counter}, {bound}"));
        self.line(format!("br i1 {goes_on}, label %{body}, label %{after}"));
        self.label(&body);
        self.function.counters.push(counter.clone());
        self.nested(write_body);
        self.function.counters.pop();
        let next = self.define(format!("add nsw i32 {counter}, 1"));
        self.line(format!("store i32 {next}, ptr {slot}"));
        let hints = self.hints.any(&mut self.rng);
        self.line(format!("br label %{head}{hints}"));
        self.label(&after);
    }

    /// A call that touches no object, but may unwind or jump out of the program.
    pub(super) fn opaque_call(&mut self) {
        let throws = if self.rng.bool() { self.condition() } else { "false".into() };
        // Only opaque functions name what it does touch, so it may say so.
        let effects = self.pick(&["", "memory(inaccessiblemem: readwrite)"]);
        self.call_or_invoke(&format!("void @step(i1 {throws}) {effects}"), false);
    }

    /// A result goes into the sum. A pad goes on after the call, or cleans up and unwinds further.
    pub(super) fn call_or_invoke(&mut self, call: &str, has_result: bool) {
        let result = has_result.then(|| self.fresh("%v"));
        let assignment = result.as_ref().map_or(String::new(), |name| format!("{name} = "));
        let on_return = |writer: &mut Self| result.iter().for_each(|result| writer.add_to_sum(result));
        if self.one_in(3) {
            self.line(format!("{assignment}call {call}"));
            return on_return(self);
        }
        let [normal, pad, after] = ["normal", "pad", "after"].map(|name| self.fresh(name));
        self.line(format!("{assignment}invoke {call} to label %{normal} unwind label %{pad}"));
        self.label(&pad);
        let catches = !self.one_in(3);
        let clause = if catches { "catch ptr null" } else { "cleanup" };
        let exception = self.define(format!("landingpad {{ ptr, i32 }} {clause}"));
        if self.one_in(3) {
            self.proper_access();
        }
        self.line(if catches { format!("br label %{after}") } else { format!("resume {{ ptr, i32 }} {exception}") });
        self.label(&normal);
        on_return(self);
        self.line(format!("br label %{after}"));
        self.label(&after);
    }

    /// Leaves a note in a global and crashes on purpose, as a program does that wants a core dump.
    pub(super) fn trap(&mut self) {
        let condition = self.condition();
        self.only_if(&condition, |writer| {
            let note = writer.function.objects[0].clone();
            writer.write(&note);
            let nowhere = writer.define("inttoptr i32 %never to ptr".into());
            writer.line(format!("store volatile i32 0, ptr {nowhere}"));
            writer.line("unreachable");
            let unreached = writer.fresh("unreached");
            writer.label(&unreached);
        });
    }
}
