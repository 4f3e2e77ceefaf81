//! Watches the passes: bisects, prints and checks.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use phinery::{Observer, Pipeline, Result, Step};

use super::check::Tally;
use crate::failure::say;

pub const HEADING: &str = "Looking inside, on standard error";

#[derive(clap::Args)]
#[command(next_help_heading = HEADING)]
#[group(id = "watching")]
pub struct Arguments {
    /// Print what these passes leave
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = Pipeline::passes_named)]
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
    tally: Option<Tally>,
    passes_seen: AtomicU64,
    /// For `--print-changed`, the module's text before the module pass that is running.
    module_before: Mutex<String>,
}

fn subject(step: Step<'_>) -> String {
    step.function_name().map_or("the module".into(), |name| format!("@{name}"))
}

impl<'a> Watcher<'a> {
    pub fn new(arguments: &'a Arguments) -> Self {
        let tally = arguments.check.then(|| Tally::new(arguments.solver.checker()));
        Self { arguments, tally, passes_seen: AtomicU64::new(0), module_before: Mutex::default() }
    }

    pub fn has_work(&self) -> bool {
        self.arguments.check || self.arguments.prints()
    }

    pub fn report(&self) {
        self.tally.iter().for_each(Tally::report);
    }

    fn print(&self, step: Step<'_>, before: impl FnOnce() -> String, after: impl FnOnce() -> String) {
        let Arguments { print_after, print_after_all, print_changed, .. } = self.arguments;
        let pass = step.pass();
        let is_named =
            *print_after_all || print_after.iter().flat_map(|names| names.split(',')).any(|name| name == pass);
        if let Some(text) = (is_named || *print_changed).then(after).filter(|after| is_named || *after != before()) {
            say(format!("; *** after {pass} on {} ***\n{text}\n", subject(step)));
        }
    }

    fn swap_module_text(&self, text: String) -> String {
        std::mem::replace(&mut self.module_before.lock().unwrap_or_else(std::sync::PoisonError::into_inner), text)
    }
}

impl Observer for Watcher<'_> {
    fn allows(&self, step: Step<'_>) -> bool {
        if let Some(text) = self.arguments.print_changed.then(|| step.module_text()).flatten() {
            self.swap_module_text(text);
        }
        let Some(limit) = self.arguments.opt_bisect_limit else { return true };
        let number = self.passes_seen.fetch_add(1, Ordering::Relaxed) + 1;
        let runs = u64::try_from(limit).ok().is_none_or(|limit| number <= limit);
        let negation = if runs { "" } else { "NOT " };
        say(format!("BISECT: {negation}running pass ({number}) {} on {}\n", step.pass(), subject(step)));
        runs
    }

    fn after(&self, step: Step<'_>) -> Result<()> {
        let Some([before, after]) = step.versions() else {
            self.print(step, || self.swap_module_text(String::new()), || step.module_text().unwrap_or_default());
            self.tally.iter().for_each(Tally::after_module);
            return Ok(());
        };
        self.print(step, || before.to_string(), || after.to_string());
        self.tally.iter().try_for_each(|tally| tally.after_function(before, after))
    }
}
