//! One function in the hands of the passes, with all that they may look at.

use std::rc::Rc;

use phinery_analysis::{Aliases, Analyses, Dominators, Loops, Program};
use phinery_ir::{Attr, AttrList, Attrs, Body, Context, GlobalId};

use crate::float::Survey;
use crate::remarks::Remarks;
use crate::schedule::Finished;
use crate::tools::{Intrinsics, SsaBuilder};
use crate::{Level, simplify};

/// Buffers that a thread reuses from one function to the next.
#[derive(Default)]
pub(crate) struct Scratch {
    pub intrinsics: Intrinsics,
    pub simplify: simplify::Scratch,
    pub ssa: SsaBuilder,
}

pub(crate) struct Unit<'a> {
    pub program: Program<'a>,
    pub id: GlobalId,
    pub attrs: AttrList,
    pub personality: Option<phinery_ir::Const>,
    pub body: &'a mut Body,
    pub level: Level,
    /// The callees that are done, in a bottom-up stage.
    pub finished: Option<Finished<'a>>,
    /// Whether the function calls one that returns twice, and so has edges that its blocks do not show.
    pub is_reentrant: bool,
    pub floats: &'a Survey,
    pub remarks: Remarks<'a>,
    pub scratch: &'a mut Scratch,
    pub analyses: Analyses,
    /// Whether there was a cycle, at this version of the control flow.
    cycle: Option<(u64, bool)>,
}

impl<'a> Unit<'a> {
    pub fn new(program: Program<'a>, id: GlobalId, body: &'a mut Body, level: Level, scratch: &'a mut Scratch) -> Self {
        let (attrs, is_reentrant) = (program.function_attrs(id), calls_returns_twice(program, body));
        let personality = program.module.global(id).as_function().and_then(|function| function.personality);
        Self {
            program,
            id,
            attrs,
            personality,
            body,
            level,
            finished: None,
            is_reentrant,
            floats: Survey::NONE,
            remarks: Remarks::default(),
            scratch,
            analyses: Analyses::default(),
            cycle: None,
        }
    }

    #[inline]
    pub fn cx(&self) -> &'a Context {
        self.program.cx()
    }

    pub fn function_attrs(&self) -> &'a Attrs {
        self.cx().attributes.function(self.attrs)
    }

    /// The level, lowered to a size level where the function's attributes ask for one.
    pub fn goal(&self) -> Level {
        match self.function_attrs() {
            attrs if attrs.has(Attr::MinSize) => Level::Oz,
            attrs if attrs.has(Attr::OptSize) && self.level != Level::Oz => Level::Os,
            _ => self.level,
        }
    }

    pub fn verify(&self) -> Result<(), String> {
        phinery_analysis::verify_with_personality(self.program.module, self.id, self.body, self.personality)
            .map_err(|error| error.to_string())
    }

    pub fn aliases(&self) -> Aliases<'a> {
        let aliases = Aliases::new(self.program, self.attrs);
        if self.is_reentrant { aliases.assume_all_escape() } else { aliases }
    }

    /// The dominator tree, once the blocks that nothing reaches are gone.
    pub fn dominators(&mut self) -> Rc<Dominators> {
        let dominators = self.analyses.dominators(self.body);
        if dominators.rpo(self.body).len() == self.body.blocks().len() {
            return dominators;
        }
        let blocks = self.body.blocks().iter().copied();
        let unreachable: Vec<_> = blocks.filter(|&block| !dominators.is_reachable(self.body, block)).collect();
        unreachable.into_iter().for_each(|block| self.body.remove_block(block));
        self.body.tidy();
        self.analyses.dominators(self.body)
    }

    /// Is there a cycle at all? This is far cheaper than finding the loops.
    pub fn has_cycle(&mut self) -> bool {
        let (body, version) = (&*self.body, self.body.cfg_version());
        let known = self.cycle.filter(|&(at, _)| at == version).map(|(_, answer)| answer);
        let answer =
            known.unwrap_or_else(|| body.blocks().len() > 1 && crate::cfg::Order::of(body).is_header.contains(&true));
        self.cycle = Some((version, answer));
        answer
    }

    pub fn loops(&mut self) -> Rc<Loops> {
        self.dominators();
        self.analyses.loops(self.body)
    }
}

fn calls_returns_twice(program: Program<'_>, body: &Body) -> bool {
    body.all_insts().any(|inst| {
        let row = &body[inst];
        row.op.is_call() && !row.intrinsic().is_lifetime() && program.call(body, inst).has(Attr::ReturnsTwice)
    })
}
