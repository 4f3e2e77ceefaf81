//! Checks `noalias` parameters and alias scopes.
//!
//! Both divide some accesses of one call into those inside and those outside, and a byte that either side writes must not
//! be touched by the other. Pointers do not remember which parameter they came from, so a parameter divides only the loads
//! and stores of its own function whose addresses are steps from a parameter or a global.

use phinery_ir::{Attr, AttrList, Body, Context, Inst, Intrinsic, Md, MdKind, Opcode, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::outcome::Stop;

/// A call remembers accesses to so many words, and checks the others only against those.
const MAX_WORDS: usize = 1 << 14;
const WORD: u64 = 8;
/// How many steps an address is followed back.
const MAX_STEPS: usize = 16;

/// One bit for each promise of a function. Any beyond these go unchecked.
type Promises = u32;

#[derive(Clone, Copy, Default)]
pub struct Sides {
    inside: Promises,
    outside: Promises,
}

impl Sides {
    fn add(&mut self, other: Self) {
        self.inside |= other.inside;
        self.outside |= other.outside;
    }

    fn opposes(self, other: Self) -> bool {
        self.inside & other.outside | self.outside & other.inside != 0
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Promise {
    Parameter(Value),
    Scope(Md),
}

/// The sides of each load and store that has any.
pub fn divide(cx: &Context, attrs: AttrList, body: &Body) -> FxHashMap<Inst, Sides> {
    let accesses = || body.all_insts().filter(|&inst| matches!(body.op(inst), Opcode::Load | Opcode::Store));
    let listed = |list: Option<Md>| {
        list.and_then(|list| cx.metadata.as_tuple(list)).unwrap_or_default().iter().filter_map(|scope| scope.expand())
    };
    let scopes = |inst: Inst, kind: MdKind| listed(cx.metadata.attachment(body.attachments(inst), kind));
    let domain = |scope: Md| cx.metadata.operand(scope, 1);

    // A scope that is declared further in, or that belongs to a versioned loop, may hold for less than the whole call.
    let is_declaration =
        |&inst: &Inst| body[inst].intrinsic() == Intrinsic::NoAliasScopeDecl && body.block_of(inst) != body.entry();
    let declared = |inst: Inst| listed(body.operands(inst).get(1).and_then(|&list| body[list].as_metadata()));
    let shorter: FxHashSet<Md> = body.all_insts().filter(is_declaration).flat_map(declared).collect();
    let is_of_loop = |scope: Md| {
        domain(scope).and_then(|domain| cx.metadata.as_string(cx.metadata.operand(domain, 1)?)) == Some(b"LVerDomain")
    };

    let params = body.args().enumerate().filter(|&(index, _)| cx.attributes.param(attrs, index).has(Attr::NoAlias));
    let mut promises: Vec<Promise> = params.map(|(_, param)| Promise::Parameter(param)).collect();
    for scope in accesses().flat_map(|inst| scopes(inst, MdKind::ALIAS_SCOPE)) {
        let has_room = promises.len() < Promises::BITS as usize;
        if has_room && !shorter.contains(&scope) && !is_of_loop(scope) && !promises.contains(&Promise::Scope(scope)) {
            promises.push(Promise::Scope(scope));
        }
    }

    let mut all = Sides::default();
    let mut divided = FxHashMap::default();
    for inst in accesses().filter(|_| !promises.is_empty()) {
        let root = root(body, body[inst].address());
        let sides: &mut Sides = divided.entry(inst).or_default();
        for (bit, &promise) in (0..Promises::BITS).zip(&promises) {
            let (is_inside, is_outside) = match promise {
                Promise::Parameter(param) => {
                    (root == param, root != param && matches!(body.op(root), Opcode::Arg | Opcode::Global))
                }
                Promise::Scope(scope) => {
                    // Several scopes of one domain say only that the access is in one of them.
                    let of_domain = scopes(inst, MdKind::ALIAS_SCOPE).filter(|&own| domain(own) == domain(scope));
                    (of_domain.eq([scope]), scopes(inst, MdKind::NOALIAS).any(|other| other == scope))
                }
            };
            sides.add(Sides { inside: Promises::from(is_inside) << bit, outside: Promises::from(is_outside) << bit });
        }
        all.add(*sides);
    }
    divided.retain(|_, sides| sides.opposes(all));
    divided
}

fn root(body: &Body, pointer: Value) -> Value {
    let base =
        |&pointer: &Value| (body.op(pointer) == Opcode::Gep).then(|| body.resolve(body.operands_of(&body[pointer])[0]));
    std::iter::successors(Some(body.resolve(pointer)), base).take(MAX_STEPS).last().unwrap_or(pointer)
}

#[derive(Clone, Copy, Default)]
struct Byte {
    touched: Sides,
    written: Sides,
}

/// What the sides of one call have done so far.
#[derive(Default)]
pub struct Footprints(FxHashMap<u64, [Byte; WORD as usize]>);

impl Footprints {
    pub fn note(&mut self, address: u64, size: u64, writes: bool, sides: Sides) -> Result<(), Stop> {
        let end = address.saturating_add(size);
        for word in address / WORD..end.div_ceil(WORD) {
            if self.0.len() == MAX_WORDS && !self.0.contains_key(&word) {
                continue;
            }
            let start = word * WORD;
            let part = address.saturating_sub(start) as usize..(end - start).min(WORD) as usize;
            for byte in &mut self.0.entry(word).or_default()[part] {
                if sides.opposes(if writes { byte.touched } else { byte.written }) {
                    return Err(Stop::undefined(
                        "two accesses that `noalias` keeps apart share a byte that is written",
                    ));
                }
                byte.touched.add(sides);
                if writes {
                    byte.written.add(sides);
                }
            }
        }
        Ok(())
    }
}
