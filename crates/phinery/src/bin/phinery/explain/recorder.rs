//! Watches the pipeline, and keeps what the page shows of each pass that changes the function.

use std::sync::{Mutex, MutexGuard, PoisonError};

use phinery_analysis::{Dominators, Loops};
use phinery_codegen::Stage;
use phinery_forms::Form;
use phinery_ir::{Body, EntityRef, GlobalId, Module};
use phinery_opt::{Observer, PASSES, Remark};
use phinery_text::write::print_instruction;
use serde_json::{Value as Json, json};

use super::listing::{self, Lines};
use crate::analyze::Subject;
use crate::place::Place;

/// A function with more instructions is shown in the four forms only as it starts and as it ends.
const MAX_CONVERTED: usize = 2_000;
/// How many remarks of one pass are kept.
const MAX_REMARKS: usize = 300;

pub struct Recorder {
    id: GlobalId,
    name: String,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    lines: Lines,
    steps: Vec<Json>,
    /// The function's listing before the module pass that is running.
    before: Vec<usize>,
    idle_passes: usize,
    /// For each pass, what it said when it last ran.
    remarks: Vec<(String, Vec<Json>)>,
}

impl Recorder {
    pub fn new(module: &Module, id: GlobalId) -> Self {
        let this = Self { id, name: String::from_utf8_lossy(module.name(id)).into_owned(), record: Mutex::default() };
        this.add_whole("input", "The function as it was read", module);
        this
    }

    pub fn finish(self, module: &Module) -> Json {
        self.add_whole("result", "The function as the passes leave it", module);
        self.add_machine_code(module);
        let Record { lines, steps, idle_passes, remarks, .. } = std::mem::take(&mut *self.record());
        let remarks: Vec<_> = remarks.into_iter().flat_map(|(_, remarks)| remarks).collect();
        json!({ "function": self.name, "lines": lines.texts, "steps": steps, "idle": idle_passes, "remarks": remarks })
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn body<'m>(&self, module: &'m Module) -> Option<&'m Body> {
        (!module.is_removed(self.id)).then(|| module.body(self.id)).flatten()
    }

    fn list(&self, module: &Module, named: &Body) -> Vec<usize> {
        self.record().lines.add(&phinery_text::print_function(module, self.id, named))
    }

    fn add_whole(&self, title: &str, summary: &str, module: &Module) {
        let Some(body) = self.body(module).map(listing::named) else { return };
        let code = listing::unmarked(self.list(module, &body));
        let step = self.describe(module, &body, true);
        self.add_step(title, summary, code, step);
    }

    /// The way down to machine code, or why there is none.
    fn add_machine_code(&self, module: &Module) {
        let Some(body) = self.body(module) else { return };
        let options = phinery_codegen::Options { optimizes: true, printed: &Stage::ALL, ..Default::default() };
        let add = |title: &str, summary: &str, text: &str| {
            let code = listing::unmarked(self.record().lines.add(text.as_bytes()));
            let size = text.lines().filter(|line| line.starts_with(' ')).count();
            self.add_step(title, summary, code, json!({ "size": size, "blocks": [], "loops": [], "isLowered": true }));
        };
        match phinery_codegen::listings(module, self.id, body, &options) {
            Ok(listings) => listings.iter().for_each(|each| add(each.stage.name(), each.stage.summary(), &each.text)),
            Err(refusal) => add("no machine code", &format!("phinery {refusal}"), ""),
        }
    }

    fn add_change(&self, pass: &str, module: &Module, before: &[usize], after: Option<&Body>) {
        let after = after.map(listing::named);
        let lines = after.as_ref().map_or(Vec::new(), |body| self.list(module, body));
        if lines == before {
            self.record().idle_passes += usize::from(!lines.is_empty());
            return;
        }
        let gone = || json!({ "size": 0, "blocks": [], "loops": [] });
        let step = after.map_or_else(gone, |body| self.describe(module, &body, body.inst_count() <= MAX_CONVERTED));
        let summary = PASSES.iter().find(|each| each.name == pass).map_or("", |each| each.summary);
        self.add_step(pass, summary, listing::compare(before, &lines), step);
    }

    fn add_step(&self, title: &str, summary: &str, code: Vec<listing::Run>, mut step: Json) {
        step["title"] = title.into();
        step["summary"] = summary.into();
        step["code"] = json!(code);
        self.record().steps.push(step);
    }

    /// The reachable blocks in reverse postorder, the loops, and perhaps the forms.
    fn describe(&self, module: &Module, body: &Body, with_forms: bool) -> Json {
        let dominators = Dominators::new(body);
        let forest = Loops::new(body, &dominators);
        let subject = Subject::new(module, self.id, body);
        let mut places = vec![0; body.block_bound()];
        dominators.rpo(body).iter().enumerate().for_each(|(place, block)| places[block.index()] = place);
        let blocks = dominators.rpo(body).iter().map(|&block| {
            let mut next: Vec<usize> = body.succs(block).iter().map(|to| places[to.index()]).collect();
            let mut seen = std::collections::HashSet::new();
            next.retain(|&place| seen.insert(place));
            let depth = forest.innermost(body, block).map_or(0, |id| forest.depth(body, id));
            let idom = dominators.idom(body, block).map(|idom| places[idom.index()]);
            json!([subject.block(block), next, idom, depth])
        });
        let mut loops = Vec::new();
        subject.evolution(false, &mut loops, &mut Vec::new());
        let in_form = |form| {
            let text = phinery_forms::print_function_in_form(module, self.id, body, form)?;
            Some(listing::unmarked(self.record().lines.add(&text)))
        };
        let forms = with_forms.then(|| {
            json!({
                "memory": in_form(Form::Memory), "mutable": in_form(Form::Mutable),
                "params": in_form(Form::Params), "phi": in_form(Form::Phi),
            })
        });
        json!({ "size": body.inst_count(), "blocks": blocks.collect::<Vec<_>>(), "loops": loops, "forms": forms })
    }
}

impl Observer for Recorder {
    fn allows(&self, _: &str, module: &Module, function: Option<GlobalId>) -> bool {
        if function.is_none() {
            let before = self.body(module).map_or(Vec::new(), |body| self.list(module, &listing::named(body)));
            self.record().before = before;
        }
        true
    }

    fn after_function(
        &self,
        pass: &str,
        module: &Module,
        id: GlobalId,
        before: &Body,
        after: &Body,
    ) -> Result<(), String> {
        if id == self.id {
            self.add_change(pass, module, &self.list(module, &listing::named(before)), Some(after));
        }
        Ok(())
    }

    fn after_module(&self, pass: &str, module: &Module) -> Result<(), String> {
        let before = std::mem::take(&mut self.record().before);
        self.add_change(pass, module, &before, self.body(module));
        Ok(())
    }

    fn hear_remarks(&self, pass: &str, module: &Module, id: GlobalId, before: &Body, remarks: &[Remark]) {
        if id != self.id {
            return;
        }
        let body = (!remarks.is_empty()).then(|| listing::named(before));
        let describe = |remark: &Remark| {
            let code = print_instruction(module, id, body.as_ref()?, remark.inst);
            let code = listing::trimmed(code.lines().next()?.trim());
            let place = Place::of(&module.cx, before, remark.inst);
            let reason = place.map_or_else(|| remark.reason.clone(), |place| format!("{place}: {}", remark.reason));
            Some(json!({ "topic": remark.topic.title(), "pass": pass, "code": code, "reason": reason }))
        };
        let said = remarks.iter().take(MAX_REMARKS).filter_map(describe).collect();
        let all = &mut self.record().remarks;
        all.retain(|(earlier, _)| earlier != pass);
        all.push((pass.into(), said));
    }
}
