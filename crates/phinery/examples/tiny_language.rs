//! Compiles a small language to a native program.
//!
//! `cargo run --example tiny_language` compiles the program below, links it with clang, and runs it. The front end only
//! says what is assigned to each variable; the builder puts in the phis.

use std::collections::HashMap;
use std::error::Error;
use std::iter::Peekable;
use std::process::Command;
use std::str::SplitWhitespace;

use phinery::{Builder, ErrorKind, Global, Level, Module, Opcode, Predicate, Result, Type, Value, Variable};

/// How many steps the Collatz sequence takes from 27, and its peak. Spaces separate all tokens.
const PROGRAM: &str = "
    n = 27 ; steps = 0 ; peak = n ;
    while n > 1 {
        if n % 2 == 0 { n = n / 2 ; } else { n = 3 * n + 1 ; }
        if n > peak { peak = n ; }
        steps = steps + 1 ;
    }
    print steps ; print peak ;
";

#[derive(Clone, Copy)]
enum Operator {
    Arithmetic(Opcode),
    Comparison(Predicate),
}

/// From the loosest to the tightest.
const OPERATORS: [&[(&str, Operator)]; 3] = {
    use Operator::*;
    [
        &[("==", Comparison(Predicate::Eq)), ("<", Comparison(Predicate::Slt)), (">", Comparison(Predicate::Sgt))],
        &[("+", Arithmetic(Opcode::Add)), ("-", Arithmetic(Opcode::Sub))],
        &[("*", Arithmetic(Opcode::Mul)), ("/", Arithmetic(Opcode::SDiv)), ("%", Arithmetic(Opcode::SRem))],
    ]
};

struct Compiler<'s, 'b, 'm> {
    tokens: Peekable<SplitWhitespace<'s>>,
    builder: &'b mut Builder<'m>,
    variables: HashMap<&'s str, Variable>,
    printf: Global,
    format: Global,
}

fn syntax_error(message: String) -> phinery::Error {
    phinery::Error::new(ErrorKind::Invalid, message)
}

impl Compiler<'_, '_, '_> {
    fn eat(&mut self, token: &str) -> bool {
        self.tokens.next_if_eq(&token).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(syntax_error(format!("expected `{token}`"))) }
    }

    fn statements(&mut self) -> Result<()> {
        while let Some(first) = self.tokens.next_if(|&token| token != "}") {
            match first {
                "if" => self.conditional()?,
                "while" => self.repetition()?,
                "print" => {
                    let arguments = [self.builder.address_of(self.format), self.expression(0)?];
                    self.builder.call(self.printf, &arguments)?;
                    self.expect(";")?;
                }
                name => {
                    self.expect("=")?;
                    let value = self.expression(0)?;
                    if !self.variables.contains_key(name) {
                        self.variables.insert(name, self.builder.variable(name, Type::I64)?);
                    }
                    self.builder.assign(self.variables[name], value)?;
                    self.expect(";")?;
                }
            }
        }
        Ok(())
    }

    fn braces(&mut self) -> Result<()> {
        self.expect("{")?;
        self.statements()?;
        self.expect("}")
    }

    fn conditional(&mut self) -> Result<()> {
        let [then, otherwise, after] = ["then", "else", "after"].map(|name| self.builder.block(name));
        let condition = self.expression(0)?;
        self.builder.branch(condition, (then, &[]), (otherwise, &[]))?;
        self.builder.switch_to(then);
        self.braces()?;
        self.builder.jump(after, &[])?;
        self.builder.switch_to(otherwise);
        if self.eat("else") {
            self.braces()?;
        }
        self.builder.jump(after, &[])?;
        self.builder.switch_to(after);
        Ok(())
    }

    fn repetition(&mut self) -> Result<()> {
        let [test, body, after] = ["test", "body", "after"].map(|name| self.builder.block(name));
        self.builder.jump(test, &[])?;
        self.builder.switch_to(test);
        let condition = self.expression(0)?;
        self.builder.branch(condition, (body, &[]), (after, &[]))?;
        self.builder.switch_to(body);
        self.braces()?;
        self.builder.jump(test, &[])?;
        self.builder.switch_to(after);
        Ok(())
    }

    fn expression(&mut self, level: usize) -> Result<Value> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand() };
        let mut left = self.expression(level + 1)?;
        while let Some(&(_, operator)) = operators.iter().find(|(symbol, _)| self.eat(symbol)) {
            let right = self.expression(level + 1)?;
            left = match operator {
                Operator::Arithmetic(op) => self.builder.binary(op, left, right)?,
                Operator::Comparison(predicate) => self.builder.compare(predicate, left, right)?,
            };
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Value> {
        let token = self.tokens.next().unwrap_or_default();
        match (token.parse(), self.variables.get(token)) {
            (Ok(number), _) => self.builder.int(Type::I64, number),
            (_, Some(&variable)) => self.builder.read(variable),
            _ => Err(syntax_error(format!("`{token}` is not a number or a variable"))),
        }
    }
}

fn compile(source: &str) -> Result<Module> {
    let mut module = Module::new();
    let printf = module.declare_variadic("printf", &[Type::PTR], Type::I32)?;
    let format = module.add_bytes("format", b"%lld\n\0")?;
    module.define("main", &[], Type::I32, |builder| {
        Compiler { tokens: source.split_whitespace().peekable(), builder, variables: HashMap::new(), printf, format }
            .statements()?;
        let success = builder.int(Type::I32, 0)?;
        builder.ret(Some(success))
    })?;
    module.optimize(Level::O2)?;
    Ok(module)
}

/// Has clang generate the machine code, and returns what the program prints.
fn run_natively(module: &Module) -> Result<String, Box<dyn Error>> {
    let directory = tempfile::tempdir()?;
    let (source, program) = (directory.path().join("program.ll"), directory.path().join("program"));
    module.write_to(std::fs::File::create(&source)?)?;
    let clang = std::env::var("CLANG").unwrap_or("clang-22".into());
    let status = Command::new(&clang).arg("-w").arg(&source).arg("-o").arg(&program).status();
    if !status.map_err(|error| format!("cannot run {clang} (set CLANG to another): {error}"))?.success() {
        return Err("clang failed".into());
    }
    Ok(String::from_utf8(Command::new(program).output()?.stdout)?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let module = compile(PROGRAM)?;
    print!("{module}\n{}", run_natively(&module)?);
    Ok(())
}

#[test]
fn the_native_program_and_the_interpreter_agree() {
    let module = compile(PROGRAM).unwrap();
    assert_eq!(run_natively(&module).unwrap(), "111\n9232\n");
    assert_eq!(module.run("main", &[]).unwrap().output, b"111\n9232\n");
}

#[test]
fn the_builder_catches_what_the_front_end_does_not() {
    let error = compile("if 1 + 2 { }").unwrap_err();
    assert_eq!(error.message(), "cannot build `br` of (i64): a branch's condition must be an `i1`");
}
