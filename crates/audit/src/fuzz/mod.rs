//! `cargo xtask fuzz`: optimizes random programs, and shrinks those with which something goes wrong.

mod annotations;
mod debug;
mod generate;
mod judge;
mod memory;
mod native;
mod operations;
mod recipe;
mod shrink;
mod source;
mod strict;
mod tools;
mod vector;

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, panic, thread};

use anyhow::{Result, anyhow, ensure};

use judge::Original;
use recipe::Recipe;
use source::Source;
use tools::Tools;

/// Where the programs that fail are left.
const FAILURES: &str = "target/fuzz";

/// Run random programs before and after optimization; with no options, the whole campaign
#[derive(clap::Args)]
pub struct Arguments {
    /// Where the programs come from
    #[arg(long, value_delimiter = ',', default_value = "own,memory,operations,stress,strict,vector,csmith")]
    source: Vec<Source>,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    first: u32,
    /// How many programs to take from each source [default: its share of the campaign]
    #[arg(long)]
    count: Option<u32>,
    #[command(flatten)]
    on_failure: OnFailure,
    /// How many threads to use [default: one for each core]
    #[arg(short = 'j', value_name = "N")]
    threads: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, Default, clap::Args)]
struct OnFailure {
    /// Stop at the first program that fails
    #[arg(long)]
    fail_fast: bool,
    /// Leave a program that fails as it is
    #[arg(long)]
    no_shrink: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    show_each_panic_once();
    let threads = arguments.threads.map_or_else(thread::available_parallelism, Ok)?.get();
    let mut failed = 0;
    for &source in &arguments.source {
        let (first, count) = (arguments.first.into(), arguments.count.map_or(source.share(), u64::from));
        let tally = try_seeds(source, first..first + count, threads, arguments.on_failure)?;
        println!(
            "{}: {} programs, {} compared by running, {} failed",
            source.name(),
            tally.tried,
            tally.compared,
            tally.failed
        );
        failed += tally.failed;
    }
    ensure!(failed == 0, "{failed} programs failed");
    Ok(())
}

/// Shrinking a program repeats its panic many times.
fn show_each_panic_once() {
    let (show, seen) = (panic::take_hook(), Mutex::new(HashSet::new()));
    panic::set_hook(Box::new(move |panic| {
        if seen.lock().is_ok_and(|mut seen| seen.insert(panic.location().map(ToString::to_string))) {
            show(panic);
        }
    }));
}

#[derive(Default)]
struct Tally {
    tried: usize,
    /// The programs that end properly before optimization, on some input.
    compared: usize,
    failed: usize,
}

fn try_seeds(source: Source, seeds: Range<u64>, threads: usize, on_failure: OnFailure) -> Result<Tally> {
    let should_stop = AtomicBool::new(false);
    let share = |index: usize| {
        let seeds = seeds.clone().skip(index).step_by(threads);
        // The optimizer takes every thread of the pool that it runs on, so each share has a pool of one.
        rayon::ThreadPoolBuilder::new().num_threads(1).build()?.install(|| {
            let tools = Tools::new()?;
            let mut tally = Tally::default();
            for seed in seeds.take_while(|_| !should_stop.load(Ordering::Relaxed)) {
                try_seed(source, seed, &tools, on_failure, &mut tally)?;
                should_stop.fetch_or(on_failure.fail_fast && tally.failed > 0, Ordering::Relaxed);
            }
            anyhow::Ok(tally)
        })
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|index| scope.spawn(move || share(index))).collect();
        workers.into_iter().try_fold(Tally::default(), |sum, worker| {
            let tally = worker.join().unwrap_or_else(|panic| panic::resume_unwind(panic))?;
            Ok(Tally {
                tried: sum.tried + tally.tried,
                compared: sum.compared + tally.compared,
                failed: sum.failed + tally.failed,
            })
        })
    })
}

fn try_seed(source: Source, seed: u64, tools: &Tools, on_failure: OnFailure, tally: &mut Tally) -> Result<()> {
    let (name, text) = (format!("{}-{seed}", source.name()), source.program(seed, tools)?);
    let original = Original::new(&text).map_err(|error| anyhow!("the program {name} is invalid: {error}"))?;
    tally.tried += 1;
    tally.compared += usize::from(original.is_comparable());
    for (index, recipe) in source.recipes(seed).enumerate() {
        let (message, witness) = match original.optimize(&recipe) {
            Err(message) if on_failure.no_shrink => (message, text.clone()),
            Err(message) => {
                let witness = shrink::shrink(&text, |smaller| fails_alike(smaller, &recipe, &message));
                (message, witness)
            }
            Ok(optimized) if index == 0 => match source.second_opinion(&original, &recipe, &optimized, seed, tools) {
                Err(objection) => (objection.to_string(), text.clone()),
                Ok(()) => continue,
            },
            Ok(_) => continue,
        };
        let directory = crate::root().join(FAILURES);
        fs::create_dir_all(&directory)?;
        fs::write(directory.join(&name).with_extension("ll"), format!("; phinery opt {recipe}\n{witness}"))?;
        eprintln!("{FAILURES}/{name}.ll, {recipe}: {message}");
        tally.failed += 1;
        break;
    }
    Ok(())
}

/// Without some of its lines a program may read what it never wrote, and the interpreter takes that for zero where the
/// optimizer need not. So a smaller program must do worse in the same way.
fn fails_alike(text: &str, recipe: &Recipe, message: &str) -> bool {
    let gist = |message: &str| message.replace(|letter: char| letter.is_ascii_digit(), "");
    Original::new(text).is_ok_and(|smaller| smaller.optimize(recipe).is_err_and(|other| gist(&other) == gist(message)))
}

#[test]
fn random_programs_keep_their_behaviour() {
    use Source::*;
    for (source, seeds, least) in [
        (Own, 0..400, 300),
        (Memory, 0..400, 400),
        (Operations, 0..24, 24),
        (Csmith, 1..11, 5),
        (Strict, 0..20, 20),
        (Vector, 0..40, 32),
        (Stress, 0..12, 0),
    ] {
        let tally = try_seeds(source, seeds, 2, OnFailure::default()).unwrap();
        assert_eq!(tally.failed, 0);
        assert!(tally.compared >= least, "only {} programs could be compared", tally.compared);
    }
}
