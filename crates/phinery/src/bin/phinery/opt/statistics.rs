//! `phinery opt -stats`: what a module holds before and after.

use std::collections::{BTreeMap, BTreeSet};

use phinery::Module;

pub struct Census {
    totals: [(&'static str, usize); 4],
    /// By the instructions' keywords.
    instructions: BTreeMap<&'static str, usize>,
}

impl Census {
    pub fn of(module: &Module) -> Self {
        let mut instructions = BTreeMap::new();
        for function in module.functions() {
            function.all_insts().for_each(|inst| *instructions.entry(function.opcode(inst).name()).or_default() += 1);
        }
        let totals = [
            ("globals", module.globals().count()),
            ("function bodies", module.functions().count()),
            ("blocks", module.functions().map(|function| function.blocks().count()).sum()),
            ("instructions", instructions.values().sum()),
        ];
        Self { totals, instructions }
    }

    /// A table of this census and a later one.
    pub fn beside(&self, after: &Self) -> String {
        let totals =
            self.totals.iter().zip(&after.totals).map(|((name, old), (_, new))| format!("{old:10}{new:10}  {name}\n"));
        let keywords: BTreeSet<&str> = self.instructions.keys().chain(after.instructions.keys()).copied().collect();
        let by_keyword = keywords.into_iter().map(|keyword| {
            let [old, new] = [self, after].map(|census| census.instructions.get(keyword).copied().unwrap_or(0));
            format!("{old:10}{new:10}    {keyword}\n")
        });
        format!("{:>10}{:>10}\n{}", "before", "after", totals.chain(by_keyword).collect::<String>())
    }
}
