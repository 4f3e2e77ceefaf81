//! Shrinks a failing module, line by line. An edit that leaves invalid IR just does not fail any more.

use std::time::{Duration, Instant};

/// After this long, what there is will do.
const PATIENCE: Duration = Duration::from_secs(20);

pub fn shrink(text: &str, still_fails: impl Fn(&str) -> bool) -> String {
    let (mut lines, start): (Vec<String>, _) = (text.lines().map(String::from).collect(), Instant::now());
    let attempt = |lines: &mut Vec<String>, at: usize, count: usize, replacement: Option<String>| {
        let mut candidate = lines.clone();
        candidate.splice(at..lines.len().min(at + count), replacement);
        if start.elapsed() < PATIENCE && still_fails(&candidate.join("\n")) {
            *lines = candidate;
        }
    };
    loop {
        let before = lines.clone();
        // Users come after their definitions, so going backwards frees whole chains in one sweep.
        for at in (0..lines.len()).rev() {
            let length = lines[at..].iter().skip(1).take_while(|line| line.starts_with(' ')).count();
            let whole = match &lines[at] {
                line if line.starts_with("define") => {
                    lines[at..].iter().position(|line| line == "}").map_or(1, |end| end + 1)
                }
                line if line.ends_with(':') => 1 + length,
                _ => 1,
            };
            let count = lines.len();
            attempt(&mut lines, at, whole, None);
            for simpler in
                lines.get(at).filter(|_| lines.len() == count).map_or(Vec::new(), |line| simplifications(line))
            {
                attempt(&mut lines, at, 1, Some(simpler));
            }
        }
        if lines == before {
            return lines.join("\n") + "\n";
        }
    }
}

/// A branch may become a jump to one of its targets.
fn simplifications(line: &str) -> Vec<String> {
    let targets = line.split("label ").skip(1).filter_map(|rest| rest.split([',', ' ', ']']).next());
    let is_branch = line.starts_with("  br i1") || line.starts_with("  switch");
    targets.filter(|_| is_branch).map(|target| format!("  br label {target}")).collect()
}

#[test]
fn only_the_lines_that_matter_stay() {
    let text = "a:\n  one\n  br i1 %c, label %a, label %b\nb:\n  two\n";
    assert_eq!(shrink(text, |text| text.contains("label %b")), "a:\n  br label %b\n");
}
