//! Expressions. Each gives its type in the language, and its value in the IR.

use phinery::{Opcode, Predicate, Result, Type, Value, Variable};

use crate::items::{Body, type_of};
use crate::types::{Ty, types_of};

/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 3] = [&["==", "<", ">"], &["+", "-"], &["*", "/"]];

impl Body<'_, '_, '_> {
    pub fn expression(&mut self) -> Result<(Ty, Value)> {
        self.operation(0)
    }

    pub fn expression_of(&mut self, wanted: &Ty) -> Result<Value> {
        let (ty, value) = self.expression()?;
        if ty == *wanted { Ok(value) } else { Err(self.unit.tokens.error("the value before this has the wrong type")) }
    }

    pub fn variable(&self, name: &str) -> Result<(Ty, Variable)> {
        let found = self.variables.iter().rfind(|(known, ..)| known == name);
        let (_, ty, variable) = found.ok_or_else(|| self.unit.tokens.error(format!("`{name}` is not defined")))?;
        Ok((ty.clone(), *variable))
    }

    fn operation(&mut self, level: usize) -> Result<(Ty, Value)> {
        let Some(operators) = OPERATORS.get(level) else { return self.path() };
        let (ty, mut left) = self.operation(level + 1)?;
        while let Some(&operator) = operators.iter().find(|operator| self.unit.tokens.eat(operator)) {
            left = match (&ty, self.operation(level + 1)?) {
                (Ty::Int, (Ty::Int, right)) => self.arithmetic(operator, left, right)?,
                (Ty::Str, (Ty::Str, right)) if operator == "+" => {
                    self.unit.runtime.concatenate(self.builder, [left, right])?
                }
                _ => return Err(self.unit.tokens.error(format!("`{operator}` does not take these types"))),
            };
        }
        Ok((ty, left))
    }

    fn arithmetic(&mut self, operator: &str, left: Value, right: Value) -> Result<Value> {
        let predicate = match operator {
            "+" => return self.builder.binary(Opcode::Add, left, right),
            "-" => return self.builder.binary(Opcode::Sub, left, right),
            "*" => return self.builder.binary(Opcode::Mul, left, right),
            "/" => return self.quotient(left, right),
            "<" => Predicate::Slt,
            ">" => Predicate::Sgt,
            _ => Predicate::Eq,
        };
        let holds = self.builder.compare(predicate, left, right)?;
        self.builder.cast(Opcode::ZExt, holds, Type::I64)
    }

    /// In the IR, a division by zero or one that overflows is undefined. The language allows only positive divisors.
    fn quotient(&mut self, left: Value, right: Value) -> Result<Value> {
        let [fine, bad] = ["divide", "bad_divisor"].map(|name| self.builder.block(name));
        let zero = self.builder.int(Type::I64, 0)?;
        let is_positive = self.builder.compare(Predicate::Sgt, right, zero)?;
        self.builder.branch(is_positive, (fine, &[]), (bad, &[]))?;
        self.builder.switch_to(bad);
        let message = self.builder.string("a divisor is not positive")?;
        self.fail(message)?;
        self.builder.switch_to(fine);
        self.builder.binary(Opcode::SDiv, left, right)
    }

    /// An operand, with any fields and calls after it.
    fn path(&mut self) -> Result<(Ty, Value)> {
        let (mut ty, mut value) = self.operand()?;
        loop {
            (ty, value) = match (ty, self.unit.tokens.peek()) {
                (Ty::Struct(_, fields), ".") => {
                    self.unit.tokens.take();
                    let name = self.unit.tokens.name()?;
                    let index = fields.iter().position(|(known, _)| known == name);
                    let index = index.ok_or_else(|| self.unit.tokens.error(format!("there is no field `{name}`")))?;
                    (fields[index].1.clone(), self.builder.extract(value, index as u32)?)
                }
                (Ty::Closure(params, result), "(") => {
                    let mut arguments = self.arguments(&params)?;
                    let code = self.builder.extract(value, 0)?;
                    arguments.push(self.builder.extract(value, 1)?);
                    let result_type = type_of(self.builder.module(), &result)?;
                    let value = self.builder.call_indirect(code, &arguments, result_type)?;
                    self.unit.runtime.check(self.builder, self.handler)?;
                    (*result, value)
                }
                (ty, _) => return Ok((ty, value)),
            };
        }
    }

    fn operand(&mut self) -> Result<(Ty, Value)> {
        let token = self.unit.tokens.take();
        if let Ok(number) = token.parse::<i64>() {
            return Ok((Ty::Int, self.builder.int(Type::I64, number.into())?));
        }
        if let Some(text) = token.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            return Ok((Ty::Str, self.builder.string(text)?));
        }
        if let Some(ty @ Ty::Struct(_, fields)) = &self.unit.structs.get(token).cloned() {
            let members = self.arguments(&types_of(fields))?;
            return Ok((ty.clone(), self.aggregate(ty, &members)?));
        }
        if let Some((function, params, result)) = self.unit.functions.get(token).cloned() {
            let arguments = self.arguments(&params)?;
            let value = self.builder.call(function, &arguments)?;
            return self.unit.runtime.check(self.builder, self.handler).map(|()| (result, value));
        }
        match token {
            "fn" => self.closure(),
            "(" => self.expression().and_then(|inner| self.unit.tokens.expect(")").map(|()| inner)),
            name => self.variable(name).and_then(|(ty, variable)| Ok((ty, self.builder.read(variable)?))),
        }
    }

    fn arguments(&mut self, params: &[Ty]) -> Result<Vec<Value>> {
        self.unit.tokens.expect("(")?;
        let mut values = Vec::new();
        for ty in params {
            if !values.is_empty() {
                self.unit.tokens.expect(",")?;
            }
            values.push(self.expression_of(ty)?);
        }
        self.unit.tokens.expect(")").map(|()| values)
    }
}
