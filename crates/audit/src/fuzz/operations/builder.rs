//! Spells the instructions of one function. Nothing here is random.

use std::cmp::Ordering;
use std::fmt::{self, Display};

use super::constants;
use super::types::Type;

/// A register or a constant. It is displayed with its type.
#[derive(Clone)]
pub struct Value {
    pub ty: Type,
    pub name: String,
}

impl Value {
    pub fn new(ty: Type, name: impl Into<String>) -> Self {
        Self { ty, name: name.into() }
    }

    pub fn poison(ty: Type) -> Self {
        Self::new(ty, "poison")
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

/// With commas between.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// A phi's input, with the label of the block that it comes from.
pub type Incoming = (Value, String);

/// A phi whose inputs are still to come.
pub struct Phi {
    pub value: Value,
    line: usize,
}

pub struct Builder {
    lines: Vec<String>,
    /// The label of the current block.
    block: String,
    names: usize,
}

impl Builder {
    pub fn new() -> Self {
        Self { lines: vec!["entry:".into()], block: "entry".into(), names: 0 }
    }

    pub fn finish(self, signature: &str) -> String {
        format!("define {signature} {{\n{}\n}}\n", self.lines.join("\n"))
    }

    pub fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    pub fn line(&mut self, text: impl Display) {
        self.lines.push(format!("  {text}"));
    }

    /// Returns the name of the result.
    pub fn assign(&mut self, instruction: String) -> String {
        let name = self.fresh("%v");
        self.line(format!("{name} = {instruction}"));
        name
    }

    pub fn define(&mut self, ty: Type, instruction: String) -> Value {
        Value::new(ty, self.assign(instruction))
    }

    pub fn start_block(&mut self, label: &str) {
        self.lines.push(format!("{label}:"));
        self.block = label.into();
    }

    /// Returns the label of the block that has ended.
    pub fn jump(&mut self, target: &str) -> String {
        self.line(format!("br label %{target}"));
        self.block.clone()
    }

    /// Returns the label of the block that has ended.
    pub fn branch(&mut self, condition: &Value, if_true: &str, if_false: &str) -> String {
        self.line(format!("br {condition}, label %{if_true}, label %{if_false}"));
        self.block.clone()
    }

    pub fn open_phi(&mut self, ty: Type) -> Phi {
        Phi { line: self.lines.len(), value: self.define(ty, format!("phi {ty} ")) }
    }

    pub fn close_phi(&mut self, phi: Phi, inputs: &[Incoming]) -> Value {
        self.lines[phi.line] += &list(inputs.iter().map(|(value, block)| format!("[ {}, %{block} ]", value.name)));
        phi.value
    }

    pub fn binary(&mut self, opcode: &str, left: &Value, right: &Value) -> Value {
        self.define(left.ty, format!("{opcode} {left}, {}", right.name))
    }

    pub fn with_number(&mut self, opcode: &str, left: &Value, number: impl Into<i128>) -> Value {
        self.binary(opcode, left, &constants::integer(left.ty, number))
    }

    pub fn compare(&mut self, predicate: &str, left: &Value, right: &Value) -> Value {
        let opcode = if left.ty.lane.is_int() { "icmp" } else { "fcmp" };
        self.define(left.ty.with_width(1), format!("{opcode} {predicate} {left}, {}", right.name))
    }

    pub fn select(&mut self, condition: &Value, if_true: &Value, if_false: &Value) -> Value {
        self.define(if_true.ty, format!("select {condition}, {if_true}, {if_false}"))
    }

    pub fn cast(&mut self, opcode: &str, value: &Value, ty: Type) -> Value {
        self.define(ty, format!("{opcode} {value} to {ty}"))
    }

    /// `extension` is for integers that grow.
    pub fn resize(&mut self, extension: &str, value: &Value, ty: Type) -> Value {
        let opcode = match ty.width().cmp(&value.ty.width()) {
            Ordering::Equal => return value.clone(),
            Ordering::Less if ty.lane.is_int() => "trunc",
            Ordering::Less => "fptrunc",
            Ordering::Greater if ty.lane.is_int() => extension,
            Ordering::Greater => "fpext",
        };
        self.cast(opcode, value, ty)
    }

    pub fn intrinsic(&mut self, name: &str, ty: Type, arguments: &[&Value]) -> Value {
        self.define(ty, format!("call {ty} @llvm.{name}({})", list(arguments)))
    }

    /// The result and the overflow of an operation such as `sadd`.
    pub fn with_overflow(&mut self, name: &str, left: &Value, right: &Value) -> [Value; 2] {
        let members = [left.ty, left.ty.with_width(1)];
        let pair_type = format!("{{ {} }}", list(members));
        let pair = self.assign(format!("call {pair_type} @llvm.{name}.with.overflow({left}, {right})"));
        [0, 1].map(|index| self.define(members[index], format!("extractvalue {pair_type} {pair}, {index}")))
    }

    pub fn insert(&mut self, vector: &Value, lane: &Value, index: &Value) -> Value {
        self.define(vector.ty, format!("insertelement {vector}, {lane}, {index}"))
    }

    /// A lane for which the mask has `None` is poison.
    pub fn shuffle(&mut self, first: &Value, second: &Value, mask: &[Option<u32>]) -> Value {
        let length = mask.len() as u32;
        let lanes = list(mask.iter().map(|lane| lane.map_or("i32 poison".into(), |lane| format!("i32 {lane}"))));
        let instruction = format!("shufflevector {first}, {second}, <{length} x i32> <{lanes}>");
        self.define(first.ty.with_length(length), instruction)
    }

    pub fn splat(&mut self, lane: &Value, ty: Type) -> Value {
        let vector = self.insert(&Value::poison(ty), lane, &constants::integer(Type::int(32), 0));
        self.shuffle(&vector, &Value::poison(ty), &vec![Some(0); ty.lane_count() as usize])
    }

    pub fn offset(&mut self, pointer: &str, bytes: u32) -> String {
        self.assign(format!("getelementptr inbounds i8, ptr {pointer}, i64 {bytes}"))
    }

    /// The same value, with one particular NaN in place of any.
    pub fn settle_nan(&mut self, value: &Value) -> Value {
        if value.ty.lane.is_int() {
            return value.clone();
        }
        let is_nan = self.compare("uno", value, value);
        self.select(&is_nan, &constants::quiet_nan(value.ty), value)
    }

    /// Every bit that it writes is determined.
    pub fn store(&mut self, value: &Value, pointer: &str, align: u32) {
        let settled = self.settle_nan(value);
        let stored = self.resize("zext", &settled, value.ty.stored());
        self.line(format!("store {stored}, ptr {pointer}, align {align}"));
    }
}
