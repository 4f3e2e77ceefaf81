//! Statements. The compiler only says what is assigned to each variable, and phinery puts in the phis.

use phinery::{Block, Predicate, Result, Type, Value};

use crate::items::Body;
use crate::types::Ty;

impl Body<'_, '_, '_> {
    pub fn block(&mut self) -> Result<()> {
        self.unit.tokens.expect("{")?;
        let outer_variables = self.variables.len();
        self.builder.enter_scope()?;
        while !self.unit.tokens.eat("}") {
            self.statement()?;
        }
        self.variables.truncate(outer_variables);
        self.builder.leave_scope()
    }

    fn statement(&mut self) -> Result<()> {
        let (line, column) = self.unit.tokens.place();
        self.builder.set_position(line, column)?;
        if self.unit.tokens.second() == "=" {
            return self.assignment();
        }
        match self.unit.tokens.name()? {
            "if" => return self.choice(),
            "while" => return self.repetition(),
            "try" => return self.attempt(),
            "let" => {
                let name = self.unit.tokens.name()?;
                self.unit.tokens.expect("=")?;
                let (ty, value) = self.expression()?;
                self.declare(name, ty, value)?;
            }
            "print" => match self.expression()? {
                (Ty::Int, value) => self.unit.runtime.print(self.builder, "%ld\n", (Ty::Int.in_c(), value))?,
                (Ty::Str, value) => self.unit.runtime.print(self.builder, "%s\n", (Ty::Str.in_c(), value))?,
                _ => return Err(self.unit.tokens.error("only numbers and strings are printed")),
            },
            "return" => {
                let value = self.expression_of(&self.result.clone())?;
                self.builder.ret(Some(value))?;
                self.start_dead_code();
            }
            "fail" => {
                let message = self.expression_of(&Ty::Str)?;
                self.fail(message)?;
                self.start_dead_code();
            }
            word => return Err(self.unit.tokens.error(format!("no statement starts with `{word}`"))),
        }
        self.unit.tokens.expect(";")
    }

    /// What follows needs a block, though nothing leads there.
    fn start_dead_code(&mut self) {
        let block = self.builder.block("");
        self.builder.switch_to(block);
    }

    pub fn fail(&mut self, message: Value) -> Result<()> {
        let address = self.builder.address_of(self.unit.runtime.error);
        self.builder.store(address, message)?;
        self.builder.jump(self.handler, &[])
    }

    fn assignment(&mut self) -> Result<()> {
        let name = self.unit.tokens.name()?;
        let (ty, variable) = self.variable(name)?;
        self.unit.tokens.expect("=")?;
        let value = self.expression_of(&ty)?;
        self.builder.assign(variable, value)?;
        self.unit.tokens.expect(";")
    }

    fn condition(&mut self, if_true: Block, if_false: Block) -> Result<()> {
        let number = self.expression_of(&Ty::Int)?;
        let zero = self.builder.int(Type::I64, 0)?;
        let holds = self.builder.compare(Predicate::Ne, number, zero)?;
        self.builder.branch(holds, (if_true, &[]), (if_false, &[]))?;
        self.builder.switch_to(if_true);
        Ok(())
    }

    /// Ends the current block with a jump to `target`, and goes on building in `next`.
    fn leave(&mut self, target: Block, next: Block) -> Result<()> {
        self.builder.jump(target, &[])?;
        self.builder.switch_to(next);
        Ok(())
    }

    fn choice(&mut self) -> Result<()> {
        let [then, otherwise, after] = ["then", "else", "after"].map(|name| self.builder.block(name));
        self.condition(then, otherwise)?;
        self.block()?;
        self.leave(after, otherwise)?;
        if self.unit.tokens.eat("else") {
            self.block()?;
        }
        self.leave(after, after)
    }

    fn repetition(&mut self) -> Result<()> {
        let [test, round, after] = ["test", "round", "after"].map(|name| self.builder.block(name));
        self.leave(test, test)?;
        self.condition(round, after)?;
        self.block()?;
        self.leave(test, after)
    }

    fn attempt(&mut self) -> Result<()> {
        let [catch, after] = ["catch", "after"].map(|name| self.builder.block(name));
        let outer_handler = std::mem::replace(&mut self.handler, catch);
        self.block()?;
        self.handler = outer_handler;
        self.leave(after, catch)?;

        self.unit.tokens.expect("catch")?;
        let name = self.unit.tokens.name()?;
        self.builder.enter_scope()?;
        let message = self.unit.runtime.take_error(self.builder)?;
        self.declare(name, Ty::Str, message)?;
        self.block()?;
        self.variables.pop();
        self.builder.leave_scope()?;
        self.leave(after, after)
    }
}
