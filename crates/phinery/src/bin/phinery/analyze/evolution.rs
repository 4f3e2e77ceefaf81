//! The rows of `phinery analyze scev`.

use phinery_analysis::{Dominators, Loop, Loops, Program};
use phinery_ir::{Block, Inst, Opcode, Value};
use phinery_scev::{Evolution, Expr, Place};
use serde_json::{Value as Json, json};

use super::Subject;
use crate::place::{line_of, line_of_block};

impl Subject<'_> {
    fn value(&self, value: Value) -> String {
        match self.body[value].as_global() {
            Some(id) => format!("@{}", String::from_utf8_lossy(self.module.name(id))),
            None if self.body.is_constant(value) => self.body.op(value).name().into(),
            None => String::from_utf8_lossy(self.labels.value(value)).into_owned(),
        }
    }

    /// Adds a row for each loop, and for each value that has an expression.
    pub fn evolution(&self, with_compares: bool, loop_rows: &mut Vec<Json>, value_rows: &mut Vec<Json>) {
        let body = self.body;
        let program = Program::new(self.module);
        let dominators = Dominators::new(body);
        let loops = Loops::new(body, &dominators);
        let mut evolution = Evolution::new(program, program.function_attrs(self.id), body, &dominators, &loops);
        loop_rows.extend(loops.all(body).map(|id| self.loop_row(&mut evolution, id, loops.header(body, id))));
        for &block in dominators.rpo(body) {
            let shown = body.insts(block).iter().filter(|&&inst| with_compares || body.op(inst) != Opcode::ICmp);
            value_rows.extend(shown.filter_map(|&inst| self.value_row(&mut evolution, block, inst)));
        }
    }

    fn show(&self, evolution: &Evolution<'_, '_>, expr: Expr) -> String {
        evolution.exprs.display(expr, &|value| self.value(value), &|block| format!("%{}", self.block(block)))
    }

    fn loop_row(&self, evolution: &mut Evolution<'_, '_>, id: Loop, header: Block) -> Json {
        let count = evolution.count(id);
        let show = |expr| self.show(evolution, expr);
        let unless_true = |expr| (!evolution.exprs.is_true(expr)).then(|| show(expr));
        let limits = count.exits.iter().flat_map(|exit| exit.limits.iter().map(move |limit| (exit.edge.from, limit)));
        let exits = limits.map(|(from, limit)| {
            json!({
                "from": self.block(from),
                "count": show(limit.count),
                "if": unless_true(limit.assumption),
                "taken if": unless_true(limit.is_reached),
            })
        });
        let exact = count.exact.map(show);
        let max = count.max.map(|max| evolution.exprs.unsigned_bounds(max).1.to_string());
        let predicated = count.predicated.map(|(count, predicate)| (show(count), show(predicate)));
        let described =
            exact.clone().or(predicated.as_ref().map(|(count, predicate)| format!("{count} if {predicate}")));
        let text = format!(
            "loop takes {} back edges{}",
            described.as_deref().unwrap_or("an unknown number of"),
            max.as_ref().map_or(String::new(), |max| format!(", at most {max}"))
        );
        json!({
            "function": self.name,
            "header": self.block(header),
            "block": self.block(header),
            "exact": exact,
            "max": max,
            "text": text,
            "predicated": predicated.map(|(count, predicate)| json!({ "count": count, "predicate": predicate })),
            "exits": exits.collect::<Vec<_>>(),
            "line": line_of_block(self.module, self.body, header),
        })
    }

    /// `None` if nothing is known of the value but its name.
    fn value_row(&self, evolution: &mut Evolution<'_, '_>, block: Block, inst: Inst) -> Option<Json> {
        let expr = evolution.of(inst.value())?;
        let name = self.value(inst.value());
        let expression = self.show(evolution, expr);
        let is_sum = matches!(self.body.op(inst), Opcode::Add | Opcode::Sub);
        let here = is_sum.then(|| evolution.of_at(inst.value(), Place::In(block))).flatten();
        let here = here.filter(|&here| here != expr).map(|here| self.show(evolution, here));
        if expression == name && here.is_none() {
            return None;
        }
        let text =
            format!("{name} = {expression}{}", here.as_ref().map_or(String::new(), |here| format!(", here {here}")));
        Some(json!({
            "function": self.name,
            "block": self.block(block),
            "name": name,
            "expression": expression,
            "here": here,
            "line": line_of(self.module, self.body, inst),
            "text": text,
        }))
    }
}
