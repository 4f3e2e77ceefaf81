//! Watches the passes: bisects, prints and checks.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use phinery_ir::{Body, GlobalId, Module};
use phinery_opt::{Observer, passes_named};

use super::check::Checker;
use crate::failure::say;

pub const HEADING: &str = "Looking inside, on standard error";

#[derive(clap::Args)]
#[command(next_help_heading = HEADING)]
#[group(id = "watching")]
pub struct Arguments {
    /// Print what these passes leave
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = passes_named)]
    print_after: Vec<&'static str>,
    /// Print what every pass leaves
    #[arg(long)]
    print_after_all: bool,
    /// Print what a pass leaves, whenever it has changed something
    #[arg(long)]
    print_changed: bool,
    /// Run only the first N passes, and list them all; -1 for no limit
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    opt_bisect_limit: Option<i64>,
    /// Have a solver check what each pass does to each function
    #[arg(long)]
    check: bool,
    #[command(flatten, next_help_heading = "With --check")]
    solver: crate::check::SolverArguments,
}

impl Arguments {
    pub fn prints(&self) -> bool {
        self.print_after_all || self.print_changed || !self.print_after.is_empty() || self.opt_bisect_limit.is_some()
    }
}

pub struct Watcher<'a> {
    arguments: &'a Arguments,
    checker: Option<Checker>,
    passes_seen: AtomicU64,
    /// For `--print-changed`, the module's text before the module pass that is running.
    module_before: Mutex<Vec<u8>>,
}

fn subject(module: &Module, function: Option<GlobalId>) -> String {
    function.map_or("the module".into(), |id| format!("@{}", String::from_utf8_lossy(module.name(id))))
}

impl<'a> Watcher<'a> {
    pub fn new(arguments: &'a Arguments) -> Self {
        let checker = arguments.check.then(|| Checker::new(arguments.solver.options()));
        Self { arguments, checker, passes_seen: AtomicU64::new(0), module_before: Mutex::default() }
    }

    /// Itself, if it has anything to do. An observer costs the passes their threads.
    pub fn as_observer(&self) -> Option<&dyn Observer> {
        (self.arguments.check || self.arguments.prints()).then_some(self)
    }

    pub fn report(&self) {
        self.checker.iter().for_each(Checker::report);
    }

    fn print(&self, pass: &str, subject: String, before: impl FnOnce() -> Vec<u8>, after: impl FnOnce() -> Vec<u8>) {
        let Arguments { print_after, print_after_all, print_changed, .. } = self.arguments;
        let is_named =
            *print_after_all || print_after.iter().flat_map(|names| names.split(',')).any(|name| name == pass);
        if let Some(text) = (is_named || *print_changed).then(after).filter(|after| is_named || *after != before()) {
            say(format!("; *** after {pass} on {subject} ***\n{}\n", String::from_utf8_lossy(&text)));
        }
    }

    fn swap_module_text(&self, text: Vec<u8>) -> Vec<u8> {
        std::mem::replace(&mut self.module_before.lock().unwrap_or_else(std::sync::PoisonError::into_inner), text)
    }
}

impl Observer for Watcher<'_> {
    fn allows(&self, pass: &str, module: &Module, function: Option<GlobalId>) -> bool {
        if self.arguments.print_changed && function.is_none() {
            self.swap_module_text(phinery_text::print(module));
        }
        let Some(limit) = self.arguments.opt_bisect_limit else { return true };
        let number = self.passes_seen.fetch_add(1, Ordering::Relaxed) + 1;
        let runs = u64::try_from(limit).ok().is_none_or(|limit| number <= limit);
        let negation = if runs { "" } else { "NOT " };
        say(format!("BISECT: {negation}running pass ({number}) {pass} on {}\n", subject(module, function)));
        runs
    }

    fn after_function(
        &self,
        pass: &str,
        module: &Module,
        id: GlobalId,
        before: &Body,
        after: &Body,
    ) -> Result<(), String> {
        let text = |body| phinery_text::print_function(module, id, body);
        self.print(pass, subject(module, Some(id)), || text(before), || text(after));
        self.checker.iter().try_for_each(|checker| checker.after_function(module, id, before, after))
    }

    fn after_module(&self, pass: &str, module: &Module) -> Result<(), String> {
        self.print(pass, subject(module, None), || self.swap_module_text(Vec::new()), || phinery_text::print(module));
        self.checker.iter().for_each(Checker::after_module);
        Ok(())
    }
}
