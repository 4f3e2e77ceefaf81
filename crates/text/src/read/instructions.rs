//! Instructions other than calls. The reader works out each result's type; the verifier checks the operands.

use phinery_ir::{
    Access, Align, Flags, FloatPredicate, IntPredicate, Opcode, Ordering, RmwOp, Row, StackSlot, TailKind, Type, Value,
};
use phinery_reader::phis::PhiInput;
use smallvec::SmallVec;

use super::Parser;
use crate::Result;
use crate::keywords::FLAGS;

macro_rules! opcode_names {
    ($($name:literal $op:ident)*) => {
        /// The instruction that LLVM's keyword starts. `br` counts as a jump.
        #[inline]
        pub fn opcode_named(word: &[u8]) -> Option<Opcode> {
            match word {
                $($name => Some(Opcode::$op),)*
                _ => None,
            }
        }
    };
}

opcode_names! {
    b"add" Add b"sub" Sub b"mul" Mul b"udiv" UDiv b"sdiv" SDiv b"urem" URem b"srem" SRem b"shl" Shl b"lshr" LShr
    b"ashr" AShr b"and" And b"or" Or b"xor" Xor b"fadd" FAdd b"fsub" FSub b"fmul" FMul b"fdiv" FDiv b"frem" FRem
    b"fneg" FNeg b"trunc" Trunc b"zext" ZExt b"sext" SExt b"fptrunc" FpTrunc b"fpext" FpExt b"fptoui" FpToUi
    b"fptosi" FpToSi b"uitofp" UiToFp b"sitofp" SiToFp b"ptrtoint" PtrToInt b"ptrtoaddr" PtrToAddr b"inttoptr" IntToPtr
    b"bitcast" BitCast b"addrspacecast" AddrSpaceCast b"icmp" ICmp b"fcmp" FCmp b"select" Select b"freeze" Freeze
    b"getelementptr" Gep b"extractvalue" ExtractValue b"insertvalue" InsertValue b"extractelement" ExtractElement
    b"insertelement" InsertElement b"shufflevector" ShuffleVector b"phi" Phi b"alloca" Alloca b"load" Load
    b"store" Store b"cmpxchg" CmpXchg b"atomicrmw" AtomicRmw b"fence" Fence b"va_arg" VaArg b"call" Call
    b"landingpad" LandingPad b"catchpad" CatchPad b"cleanuppad" CleanupPad b"ret" Ret b"br" Jump b"switch" Switch
    b"indirectbr" IndirectBr b"invoke" Invoke b"callbr" CallBr b"resume" Resume b"catchswitch" CatchSwitch
    b"catchret" CatchRet b"cleanupret" CleanupRet b"unreachable" Unreachable
}

impl Parser<'_, '_> {
    /// An instruction from its keyword to its attachments, or nothing for a call that has become a debug record.
    #[inline]
    pub fn instruction(&mut self) -> Result<Option<Row>> {
        use Opcode::*;
        let word = self.word();
        let Some(op) = opcode_named(word) else { return self.tail_call() };
        self.advance(word.len());
        let row = match op {
            Load => self.load(),
            Store => self.store(),
            Gep => self.get_element_ptr(),
            Call | Invoke | CallBr => return self.call(op, TailKind::None),
            Alloca => self.alloca(),
            Jump => self.branch(),
            ICmp | FCmp => self.compare(op),
            Phi => self.phi(),
            ExtractValue | InsertValue => self.member_access(op),
            CmpXchg | AtomicRmw | Fence => self.atomic(op),
            LandingPad => self.landing_pad(),
            CatchPad | CleanupPad | CatchSwitch | CatchRet | CleanupRet => self.funclet(op),
            _ if op.is_binary() => self.binary(op),
            _ if op.is_cast() => self.cast(op),
            _ if op.is_terminator() => self.terminator(op),
            _ => self.fixed_operands(op),
        };
        row.map(Some)
    }

    fn tail_call(&mut self) -> Result<Option<Row>> {
        let tail = self.keyword(TailKind::from_name).filter(|&tail| tail != TailKind::None);
        let tail = tail.ok_or_else(|| match self.peek() {
            b'}' => self.error("the block ends without a terminator, such as `ret` or `br`"),
            _ if self.peek_at(self.name_bytes().len()) == b':' => self.error("the block before this has no terminator"),
            _ => self.expected("an instruction"),
        })?;
        self.expect_word("call")?;
        self.call(Opcode::Call, tail)
    }

    /// The flags that are next, of those that `op` can have.
    #[inline]
    pub fn flags(&mut self, op: Opcode) -> Flags {
        let mut flags = Flags::NONE;
        // Most of the time an integer or a pointer type is next.
        while !matches!(self.peek(), b'i' | b'p' | b'v' | b'%' | b'<') {
            let word = self.letters();
            match FLAGS.iter().rev().find(|(name, flag)| name.as_bytes() == word && op.allowed_flags().contains(*flag))
            {
                Some(&(_, flag)) => flags |= flag,
                None => break,
            }
            self.advance(word.len());
        }
        flags
    }

    /// `, type value`
    #[inline]
    fn next_operand(&mut self) -> Result<Value> {
        self.expect(b',')?;
        self.typed_value()
    }

    /// `type left, right`
    #[inline]
    fn operand_pair(&mut self) -> Result<(Type, [Value; 2])> {
        let ty = self.ty()?;
        let left = self.value(ty)?;
        self.expect(b',')?;
        Ok((ty, [left, self.value(ty)?]))
    }

    fn binary(&mut self, op: Opcode) -> Result<Row> {
        let flags = self.flags(op);
        let (ty, operands) = self.operand_pair()?;
        Ok(Row::new(op, ty, &operands).with_flags(flags))
    }

    fn cast(&mut self, op: Opcode) -> Result<Row> {
        let flags = self.flags(op);
        let source = self.typed_value()?;
        self.expect_word("to")?;
        Ok(Row::new(op, self.ty()?, &[source]).with_flags(flags))
    }

    fn compare(&mut self, op: Opcode) -> Result<Row> {
        let flags = self.flags(op);
        let no_predicate = |parser: &Self| parser.expected("a predicate");
        let row = if op == Opcode::ICmp {
            let predicate = self.keyword(IntPredicate::from_name).ok_or_else(|| no_predicate(self))?;
            let (ty, [left, right]) = self.operand_pair()?;
            Row::icmp(predicate, self.cx.with_lane_type(ty, Type::I1), left, right)
        } else {
            let predicate = self.keyword(FloatPredicate::from_name).ok_or_else(|| no_predicate(self))?;
            let (ty, [left, right]) = self.operand_pair()?;
            Row::fcmp(predicate, self.cx.with_lane_type(ty, Type::I1), left, right)
        };
        Ok(row.with_flags(flags))
    }

    /// The instructions that are a fixed number of typed operands.
    fn fixed_operands(&mut self, op: Opcode) -> Result<Row> {
        let flags = self.flags(op);
        let first = self.typed_value()?;
        let first_type = self.body.ty(first);
        let row = match op {
            Opcode::FNeg | Opcode::Freeze => Row::new(op, first_type, &[first]),
            Opcode::VaArg => {
                self.expect(b',')?;
                Row::new(op, self.ty()?, &[first])
            }
            Opcode::ExtractElement => Row::new(op, self.cx.lane_type(first_type), &[first, self.next_operand()?]),
            _ => {
                let second = self.next_operand()?;
                let third = self.next_operand()?;
                let ty = match op {
                    Opcode::Select => self.body.ty(second),
                    Opcode::ShuffleVector if first_type.is_vector() => {
                        self.cx.with_lane_type(self.body.ty(third), self.cx.lane_type(first_type))
                    }
                    _ => first_type,
                };
                Row::new(op, ty, &[first, second, third])
            }
        };
        Ok(row.with_flags(flags))
    }

    fn member_access(&mut self, op: Opcode) -> Result<Row> {
        let aggregate = self.typed_value()?;
        let inserted = if op == Opcode::InsertValue { Some(self.next_operand()?) } else { None };
        let mut member = self.body.ty(aggregate);
        let mut indices = SmallVec::<[u32; 4]>::new();
        while self.eat_operand_comma() {
            let start = self.offset();
            let index = self.number::<u32>()?;
            let is_inside = member.is_aggregate() && self.cx.member_count(member).is_some_and(|n| u64::from(index) < n);
            member =
                self.cx.member_type(member, index.into()).filter(|_| is_inside).ok_or_else(|| {
                    self.error_at(start, format!("`{}` has no member {index}", self.type_name(member)))
                })?;
            indices.push(index);
        }
        match inserted {
            _ if indices.is_empty() => Err(self.expected("an index")),
            Some(value) => Ok(Row::member(self.cx, op, self.body.ty(aggregate), &[aggregate, value], &indices)),
            None => Ok(Row::member(self.cx, op, member, &[aggregate], &indices)),
        }
    }

    fn phi(&mut self) -> Result<Row> {
        let flags = self.flags(Opcode::Phi);
        let ty = self.ty()?;
        let mut has_input = self.peek() == b'[';
        while has_input {
            self.expect(b'[')?;
            let value = self.value(ty)?;
            self.expect(b',')?;
            let input = PhiInput { start: self.offset(), from: self.block()?, value };
            self.state.phi_inputs.push(input);
            self.expect(b']')?;
            has_input = self.eat_operand_comma();
        }
        Ok(Row::new(Opcode::Phi, ty, &[]).with_flags(flags))
    }

    fn get_element_ptr(&mut self) -> Result<Row> {
        let flags = self.gep_flags();
        let element = self.ty()?;
        let mut operands = SmallVec::<[Value; 8]>::new();
        operands.push(self.next_operand()?);
        while self.eat_operand_comma() {
            operands.push(self.typed_value()?);
        }
        let ty = self.gep_type(self.body.ty(operands[0]), operands[1..].iter().map(|&index| self.body.ty(index)));
        Ok(self.body.with_operands(Row::gep(ty, element, &[]).with_flags(flags), &operands))
    }

    fn alloca(&mut self) -> Result<Row> {
        let inalloca = self.eat_word("inalloca");
        let swifterror = self.eat_word("swifterror");
        let element = self.ty()?;
        let mut count = None;
        let mut align = None;
        let mut space = None;
        while space.is_none() && self.eat_operand_comma() {
            if align.is_none() && self.eat_word("align") {
                align = Some(self.alignment()?);
            } else if self.is_word("addrspace") {
                space = self.address_space()?;
            } else if count.is_none() && align.is_none() {
                count = Some(self.typed_value()?);
            } else {
                return Err(self.expected("`align`, `addrspace` or metadata"));
            }
        }
        let count = count.unwrap_or_else(|| self.body.int(Type::I32, 1));
        let align = align.unwrap_or_else(|| self.cx.preferred_align(element));
        Ok(Row::alloca(Type::pointer(space.unwrap_or(0)), element, count, StackSlot { align, inalloca, swifterror }))
    }

    /// `, align N`, if that is next.
    #[inline]
    fn trailing_alignment(&mut self) -> Result<Option<Align>> {
        if self.eat_symbol(", align ") {
            return self.alignment().map(Some);
        }
        if !self.eat_operand_comma() {
            return Ok(None);
        }
        self.expect_word("align")?;
        self.alignment().map(Some)
    }

    fn ordering(&mut self) -> Result<Ordering> {
        let ordering = self.keyword(Ordering::from_name).filter(|&ordering| ordering != Ordering::NotAtomic);
        ordering.ok_or_else(|| self.expected("an ordering, such as `seq_cst`"))
    }

    /// `[syncscope("name")] ordering`
    fn atomicity(&mut self, access: &mut Access) -> Result<()> {
        let start = self.offset();
        if self.eat_word("syncscope") {
            let name = self.cx.symbol(self.in_parens(|parser| parser.string())?);
            access.scope =
                self.cx.sync_scope(name).ok_or_else(|| self.error_at(start, "too many synchronization scopes"))?;
        }
        access.ordering = self.ordering()?;
        Ok(())
    }

    /// What follows the address of a load or a store of a `ty`.
    #[inline]
    fn access(&mut self, ty: Type, is_atomic: bool, volatile: bool) -> Result<Access> {
        let mut access = Access { volatile, ..Access::plain(Align::ONE) };
        if is_atomic {
            self.atomicity(&mut access)?;
        }
        access.align = match self.trailing_alignment()? {
            Some(align) => align,
            None if is_atomic => return Err(self.expected("`, align`, which an atomic access must have")),
            None => self.cx.abi_align(ty),
        };
        Ok(access)
    }

    fn load(&mut self) -> Result<Row> {
        let is_atomic = self.eat_word("atomic");
        let volatile = self.eat_word("volatile");
        let ty = self.ty()?;
        let address = self.next_operand()?;
        Ok(Row::memory(Opcode::Load, ty, self.access(ty, is_atomic, volatile)?, &[address]))
    }

    fn store(&mut self) -> Result<Row> {
        let is_atomic = self.eat_word("atomic");
        let volatile = self.eat_word("volatile");
        let value = self.typed_value()?;
        let address = self.next_operand()?;
        let access = self.access(self.body.ty(value), is_atomic, volatile)?;
        Ok(Row::memory(Opcode::Store, Type::VOID, access, &[address, value]))
    }

    fn atomic(&mut self, op: Opcode) -> Result<Row> {
        let mut access = Access::plain(Align::ONE);
        if op == Opcode::Fence {
            self.atomicity(&mut access)?;
            return Ok(Row::memory(op, Type::VOID, access, &[]));
        }
        access.weak = op == Opcode::CmpXchg && self.eat_word("weak");
        access.volatile = self.eat_word("volatile");
        if op == Opcode::AtomicRmw {
            access.rmw = self.keyword(RmwOp::from_name).ok_or_else(|| self.expected("an operation, such as `xchg`"))?;
        }
        let address = self.typed_value()?;
        let value = self.next_operand()?;
        let replacement = if op == Opcode::CmpXchg { Some(self.next_operand()?) } else { None };
        self.atomicity(&mut access)?;
        if op == Opcode::CmpXchg {
            access.failure_ordering = self.ordering()?;
        }
        let ty = self.body.ty(value);
        access.align = self.trailing_alignment()?.or_else(|| Align::new(self.cx.store_size(ty)?)).unwrap_or(Align::ONE);
        Ok(match replacement {
            Some(new) => Row::memory(op, self.cx.struct_type(&[ty, Type::I1], false), access, &[address, value, new]),
            None => Row::memory(op, ty, access, &[address, value]),
        })
    }

    /// `label %block`, as the next successor.
    #[inline]
    pub(super) fn successor(&mut self) -> Result<()> {
        self.expect_word("label")?;
        let start = self.offset();
        let block = self.block()?;
        self.state.successors.push(block);
        if let Some(places) = &mut self.state.edge_places {
            places.push(start);
            if self.peek() == b'(' {
                self.skip_group();
            }
        }
        Ok(())
    }

    /// `[label %a, label %b]`
    pub(super) fn successor_list(&mut self) -> Result<()> {
        self.expect(b'[')?;
        self.list(b']', Self::successor)
    }

    fn branch(&mut self) -> Result<Row> {
        if self.is_word("label") {
            self.successor()?;
            return Ok(Row::new(Opcode::Jump, Type::VOID, &[]));
        }
        let condition = self.typed_value()?;
        for _ in 0..2 {
            self.expect(b',')?;
            self.successor()?;
        }
        Ok(Row::new(Opcode::Branch, Type::VOID, &[condition]))
    }

    fn terminator(&mut self, op: Opcode) -> Result<Row> {
        let row = Row::new(op, Type::VOID, &[]);
        if op == Opcode::Unreachable || op == Opcode::Ret && self.eat_word("void") {
            return Ok(row);
        }
        let mut operands = SmallVec::<[Value; 8]>::new();
        operands.push(self.typed_value()?);
        if op == Opcode::IndirectBr {
            self.expect(b',')?;
            self.successor_list()?;
        } else if op == Opcode::Switch {
            self.expect(b',')?;
            self.successor()?;
            self.expect(b'[')?;
            while !self.eat(b']') {
                operands.push(self.typed_value()?);
                self.expect(b',')?;
                self.successor()?;
            }
        }
        Ok(self.body.with_operands(row, &operands))
    }

    /// `unwind to caller` or `unwind label %block`. Returns whether it was the latter.
    fn unwind_destination(&mut self) -> Result<bool> {
        self.expect_word("unwind")?;
        if self.eat_word("to") { self.expect_word("caller").map(|()| false) } else { self.successor().map(|()| true) }
    }

    fn landing_pad(&mut self) -> Result<Row> {
        let row = Row::landing_pad(self.ty()?, self.eat_word("cleanup"));
        let mut clauses = SmallVec::<[Value; 4]>::new();
        while let Some(is_filter) = self.one_of(&[("catch", false), ("filter", true)]) {
            let start = self.offset();
            let clause = self.typed_value()?;
            if self.body.ty(clause).is_array() != is_filter {
                return Err(self.error_at(start, "a `filter` takes an array, and a `catch` does not"));
            }
            clauses.push(clause);
        }
        Ok(self.body.with_operands(row, &clauses))
    }

    /// The pads and the terminators of Windows's exceptions.
    fn funclet(&mut self, op: Opcode) -> Result<Row> {
        self.expect_word(if op.is_pad() { "within" } else { "from" })?;
        let pad = self.value(Type::TOKEN)?;
        match op {
            Opcode::CatchRet => {
                self.expect_word("to")?;
                self.successor()?;
            }
            Opcode::CleanupRet => drop(self.unwind_destination()?),
            Opcode::CatchSwitch => {
                self.successor_list()?;
                return Ok(Row::catch_switch(pad, self.unwind_destination()?));
            }
            _ => {
                let mut operands = SmallVec::<[Value; 4]>::from_slice(&[pad]);
                self.expect(b'[')?;
                self.list(b']', |parser| parser.ty().and_then(|ty| parser.argument(ty)).map(|arg| operands.push(arg)))?;
                return Ok(self.body.with_operands(Row::new(op, Type::TOKEN, &[]), &operands));
            }
        }
        Ok(Row::new(op, Type::VOID, &[pad]))
    }
}
