//! Branches, switches and loops. Each is an expression, whose value is a phi.

use std::collections::BTreeSet;

use super::builder::{Incoming, Value};
use super::constants::{self, boundary_integer};
use super::types::{Lane, Type};
use super::{MAX_DEPTH, Operation, Writer};

pub const OPERATIONS: &[Operation] =
    &[Writer::diamond, Writer::diamond, Writer::triangle, Writer::switch, Writer::switch, Writer::counted_loop];

const TRUTH: Type = Type::int(1);
const COUNTER: Type = Type::int(32);

impl Writer {
    /// A block that computes a value and goes on to `join`.
    fn arm(&mut self, label: &str, ty: Type, join: &str) -> Incoming {
        let known_before = self.known.len();
        self.code.start_block(label);
        if self.depth < MAX_DEPTH && self.one_in(4) {
            self.statement();
        }
        let value = self.value_or_constant(ty);
        self.known.truncate(known_before);
        (value, self.code.jump(join))
    }

    fn join(&mut self, label: &str, ty: Type, inputs: &[Incoming]) -> Value {
        self.code.start_block(label);
        let phi = self.code.open_phi(ty);
        self.code.close_phi(phi, inputs)
    }

    fn diamond(&mut self, ty: Type) -> Value {
        let [then, otherwise, join] = ["then", "else", "join"].map(|name| self.code.fresh(name));
        let condition = self.condition(TRUTH);
        self.code.branch(&condition, &then, &otherwise);
        // The arms may use it again, while the flags still hold it.
        self.known.push(condition);
        let inputs = [then, otherwise].map(|label| self.arm(&label, ty, &join));
        self.join(&join, ty, &inputs)
    }

    /// The way around its one arm is a critical edge.
    fn triangle(&mut self, ty: Type) -> Value {
        let [then, join] = ["then", "join"].map(|name| self.code.fresh(name));
        let default = self.value_or_constant(ty);
        let condition = self.condition(TRUTH);
        let around = (default, self.code.branch(&condition, &then, &join));
        let through = self.arm(&then, ty, &join);
        self.join(&join, ty, &[around, through])
    }

    fn switch(&mut self, ty: Type) -> Value {
        let key_type = self.type_beside(TRUTH, Lane::is_int);
        let key = if self.rng.bool() { self.position(key_type) } else { self.value(key_type) };
        let [default, join] = ["default", "join"].map(|name| self.code.fresh(name));
        let targets: Vec<String> = (0..self.rng.u8(1..=4)).map(|_| self.code.fresh("case")).collect();
        let mut cases = String::new();
        for number in self.case_numbers(key_type.width()) {
            cases += &format!(" {key_type} {number}, label %{}", targets[self.rng.usize(..targets.len())]);
        }
        self.code.line(format!("switch {key}, label %{default} [{cases} ]"));
        let inputs: Vec<Incoming> = targets.iter().chain([&default]).map(|label| self.arm(label, ty, &join)).collect();
        self.join(&join, ty, &inputs)
    }

    /// A cluster, for a table or a test of bits, and perhaps some strays.
    fn case_numbers(&mut self, width: u32) -> BTreeSet<i128> {
        let anywhere = boundary_integer(&mut self.rng, width);
        let start = self.pick(&[0, 0, -3, anywhere]);
        let span = self.pick(&[8, 32, 64, 70]);
        let mut numbers = BTreeSet::new();
        for _ in 0..self.rng.u8(1..=16) {
            numbers.insert(constants::wrap(start.wrapping_add(self.rng.i128(0..span)), width));
        }
        for _ in 0..self.pick(&[0, 0, 1, 3]) {
            numbers.insert(boundary_integer(&mut self.rng, width));
        }
        numbers
    }

    /// A few rounds, each of which may use the value of the one before.
    fn counted_loop(&mut self, ty: Type) -> Value {
        let [head, exit] = ["loop", "exit"].map(|name| self.code.fresh(name));
        let first = self.value_or_constant(ty);
        let rounds = constants::integer(COUNTER, self.rng.u8(1..=4));
        let preheader = self.code.jump(&head);

        self.code.start_block(&head);
        let carried = self.code.open_phi(ty);
        let counter = self.code.open_phi(COUNTER);
        self.known.extend([carried.value.clone(), counter.value.clone()]);
        let operand = self.value(ty);
        let opcode = if ty.lane.is_int() { self.pick(&["add", "sub", "xor"]) } else { "fadd" };
        let next = self.code.binary(opcode, &operand, &carried.value);
        let left = self.code.with_number("add", &counter.value, -1);
        let goes_on = self.code.compare("ne", &left, &constants::zero(COUNTER));
        let latch = self.code.branch(&goes_on, &head, &exit);
        self.code.close_phi(carried, &[(first, preheader.clone()), (next.clone(), latch.clone())]);
        self.code.close_phi(counter, &[(rounds, preheader), (left, latch)]);

        self.code.start_block(&exit);
        next
    }
}
