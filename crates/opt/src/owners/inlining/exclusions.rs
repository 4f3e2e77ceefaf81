//! What a callee's `noalias` parameters promise about its own accesses, which is what outlives inlining.
//!
//! LangRef: while the function runs, memory that is written, and accessed through a pointer based on such a parameter, is
//! accessed through no other pointer.

use phinery_analysis::{Aliases, Base, Program, Transfer};
use phinery_ir::{Attr, AttrList, Body, EntityRef, Inst, Intrinsic, Opcode, Value};
use smallvec::SmallVec;

/// A set of parameters, by their positions. Those beyond its width promise nothing.
pub(crate) type Parameters = u8;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Role {
    pub based_on: Parameters,
    pub apart_from: Parameters,
}

#[derive(Default)]
pub(crate) struct Exclusions {
    /// Those that keep some access from some write.
    pub useful: Parameters,
    /// By instruction.
    roles: Vec<Role>,
}

/// The parameters that are `noalias`.
pub(crate) fn exclusive_parameters(program: Program<'_>, attrs: AttrList) -> Parameters {
    let store = &program.cx().attributes;
    let sets = (0..Parameters::BITS).zip(store.param_sets(attrs));
    let exclusive = sets.filter(|&(_, &set)| store.get(set).has(Attr::NoAlias) && !store.get(set).has(Attr::ByVal));
    exclusive.fold(0, |all, (position, _)| all | 1 << position)
}

impl Exclusions {
    pub fn of(program: Program<'_>, attrs: AttrList, body: &Body) -> Self {
        let exclusive = exclusive_parameters(program, attrs);
        let params = (0..Parameters::BITS).map(|position| 1 << position).zip(body.args());
        let finder = Finder {
            program,
            body,
            aliases: Aliases::new(program, attrs),
            params: params.filter(|&(bit, _)| exclusive & bit != 0).collect(),
        };
        let mut roles = vec![Role::default(); body.value_bound()];
        let mut accessed = Role::default();
        let mut written = Role::default();
        for inst in body.all_insts() {
            let Some(role) = finder.role(inst) else { continue };
            roles[inst.index()] = role;
            accessed.add(role);
            if body.op(inst) != Opcode::Load {
                written.add(role);
            }
        }
        let useful = written.based_on & accessed.apart_from | accessed.based_on & written.apart_from;
        Self { useful, roles: if useful == 0 { Vec::new() } else { roles } }
    }

    /// As far as it concerns `params`.
    #[inline]
    pub fn role(&self, inst: Inst, params: Parameters) -> Role {
        let role = self.roles.get(inst.index()).copied().unwrap_or_default();
        Role { based_on: role.based_on & params, apart_from: role.apart_from & params }
    }
}

impl Role {
    fn add(&mut self, other: Self) {
        self.based_on |= other.based_on;
        self.apart_from |= other.apart_from;
    }
}

struct Finder<'a> {
    program: Program<'a>,
    body: &'a Body,
    aliases: Aliases<'a>,
    params: SmallVec<[(Parameters, Value); 8]>,
}

impl Finder<'_> {
    fn those(&self, holds: impl Fn(Base) -> bool) -> Parameters {
        self.params.iter().filter(|&&(_, param)| holds(Base::Value(param))).fold(0, |all, (bit, _)| all | bit)
    }

    fn role(&self, inst: Inst) -> Option<Role> {
        let Self { program, body, ref aliases, .. } = *self;
        let cx = program.cx();
        let row = &body[inst];
        match row.op {
            Opcode::Load | Opcode::Store if row.is_plain_access() => {
                let object = Base::under(cx, body, row.address());
                // The callee's slots are known to be apart from its arguments anyway.
                object.as_alloca(body).is_none().then(|| {
                    let objects = aliases.candidates(body, object);
                    Role {
                        based_on: self.those(|param| objects[..] == [param]),
                        apart_from: self.those(|param| aliases.objects_differ(body, object, param)),
                    }
                })
            }
            Opcode::Call | Opcode::Invoke
                if row.intrinsic() == Intrinsic::None || Transfer::of(body, inst).is_some() =>
            {
                let is_handed = |param: Base| {
                    let mut pointers = body.operands(inst).iter().filter(|&&arg| body.ty(arg).is_pointer());
                    pointers.any(|&arg| !aliases.objects_differ(body, Base::under(cx, body, arg), param))
                };
                let apart_from = self.those(|param| !is_handed(param) && aliases.is_private(body, param));
                Some(Role { based_on: 0, apart_from })
            }
            _ => None,
        }
    }
}
