//! A function as lines of text, and what differs between two such listings.

use std::collections::{HashMap, HashSet};

use phinery_ir::{Body, EntityRef};
use similar::{Algorithm, DiffTag, capture_diff_slices};

/// The body with a name for everything. LLVM's numbers shift whenever an instruction goes, but a row keeps its index
/// while a pass runs, so only the lines that the pass has changed differ.
pub fn named(body: &Body) -> Body {
    let mut copy = body.clone();
    let values = body.args().chain(body.all_insts().map(|inst| inst.value()));
    for value in values.filter(|&value| body.name(value).is_none() && !body.ty(value).is_void()) {
        copy.set_name(value, format!("v{}", value.index()).as_bytes());
    }
    for &block in body.blocks().iter().filter(|&&block| body.block_name(block).is_none()) {
        copy.set_block_name(block, format!("b{}", block.index()).as_bytes());
    }
    copy
}

/// The line without what only refers to the rest of the module: attachments, attribute groups and predecessors.
pub fn trimmed(line: &str) -> &str {
    let is_numbered =
        |word: &str, sign| word.strip_prefix(sign).is_some_and(|digits: &str| digits.parse::<u32>().is_ok());
    let mut line =
        line.rsplit_once(" ; preds = ").filter(|_| !line.starts_with(' ')).map_or(line, |(label, _)| label).trim_end();
    while let Some((rest, last)) = line.rsplit_once(' ') {
        line = match rest.rsplit_once(", !") {
            Some((before, kind)) if is_numbered(last, '!') && !kind.contains(' ') => before,
            _ if is_numbered(last, '#') => rest,
            _ => break,
        };
    }
    line
}

/// Every distinct line of every listing, once: most lines stay the same from pass to pass.
#[derive(Default)]
pub struct Lines {
    pub texts: Vec<String>,
    numbers: HashMap<String, usize>,
}

impl Lines {
    pub fn add(&mut self, text: &[u8]) -> Vec<usize> {
        let is_shown =
            |line: &&str| !line.is_empty() && !line.starts_with("; ") && !line.trim_start().starts_with("#dbg_");
        let number = |line: &str| match self.numbers.get(line) {
            Some(&number) => number,
            None => {
                self.texts.push(line.into());
                *self.numbers.entry(line.into()).or_insert(self.texts.len() - 1)
            }
        };
        String::from_utf8_lossy(text).lines().filter(is_shown).map(trimmed).map(number).collect()
    }
}

/// The marks of lines, as the page's script reads them.
const KEPT: i8 = 0;
const REMOVED: i8 = -1;
const ADDED: i8 = 1;

/// A mark, the number of a line, and how many lines follow on from it.
pub type Run = (i8, usize, usize);

pub fn unmarked(lines: Vec<usize>) -> Vec<Run> {
    runs(lines.into_iter().map(|line| (KEPT, line)))
}

fn runs(lines: impl IntoIterator<Item = (i8, usize)>) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for (mark, line) in lines {
        match runs.last_mut() {
            Some((last, first, count)) if *last == mark && *first + *count == line => *count += 1,
            _ => runs.push((mark, line, 1)),
        }
    }
    runs
}

/// The lines of both listings in order, marked.
pub fn compare(old: &[usize], new: &[usize]) -> Vec<Run> {
    // A diff takes time for each difference, so the lines that only one side has are set aside first.
    let shared = |own: &[usize], other: &[usize]| -> (Vec<usize>, Vec<usize>) {
        let other: HashSet<_> = other.iter().collect();
        own.iter().copied().enumerate().filter(|(_, line)| other.contains(line)).unzip()
    };
    let (old_places, old_shared) = shared(old, new);
    let (new_places, new_shared) = shared(new, old);
    let edits = capture_diff_slices(Algorithm::Myers, &old_shared, &new_shared);
    let kept = edits
        .iter()
        .filter(|edit| edit.tag() == DiffTag::Equal)
        .flat_map(|edit| edit.old_range().zip(edit.new_range()));
    let mut marked = Vec::new();
    let mut next_old = 0;
    let mut next_new = 0;
    for (from, to) in kept.map(|(from, to)| (old_places[from], new_places[to])).chain([(old.len(), new.len())]) {
        marked.extend(old[next_old..from].iter().map(|&line| (REMOVED, line)));
        marked.extend(new[next_new..to].iter().map(|&line| (ADDED, line)));
        marked.extend(new.get(to).map(|&line| (KEPT, line)));
        next_old = from + 1;
        next_new = to + 1;
    }
    runs(marked)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_differs_is_marked() {
        assert_eq!(compare(&[0, 1, 2, 3], &[0, 1, 7, 3, 8]), [(0, 0, 2), (-1, 2, 1), (1, 7, 1), (0, 3, 1), (1, 8, 1)]);
        assert_eq!(compare(&[4, 5], &[]), [(-1, 4, 2)]);
    }

    #[test]
    fn references_to_the_module_are_trimmed() {
        assert_eq!(trimmed("  call void @f(ptr %p) #3, !dbg !7, !prof !12"), "  call void @f(ptr %p)");
        assert_eq!(trimmed("exit:     ; preds = %a, %b"), "exit:");
        assert_eq!(trimmed("  call void @g(metadata !3)"), "  call void @g(metadata !3)");
    }
}
