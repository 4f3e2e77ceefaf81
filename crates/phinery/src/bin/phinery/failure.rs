//! Why a command failed, and how the user is told.

use std::fmt::Display;
use std::io::Write;
use std::ops::Range;
use std::process::ExitCode;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

const INVALID_INPUT: u8 = 1;
/// As clap has it.
const WRONG_CALL: u8 = 2;
/// `EX_SOFTWARE` of `sysexits.h`.
const INTERNAL_ERROR: u8 = 70;

/// What every command returns.
pub type Outcome<T = ExitCode> = Result<T, Failure>;

pub struct Failure {
    /// With colours, which are dropped unless a terminal reads them.
    report: String,
    code: u8,
}

impl Failure {
    /// The input is invalid, or a file cannot be read or written.
    pub fn new(message: impl Display) -> Self {
        Self { report: render(Group::with_title(Level::ERROR.primary_title(message.to_string()))), code: INVALID_INPUT }
    }

    /// The command line is at fault.
    pub fn wrong_call(message: impl Display) -> Self {
        Self::new(message).with_code(WRONG_CALL)
    }

    /// The bytes `span` of the file `name` are at fault.
    pub fn at(name: &str, text: &[u8], span: Range<usize>, message: &str, label: &str) -> Self {
        Self { report: excerpt(Level::ERROR, name, text, span, message, label), code: INVALID_INPUT }
    }

    /// Nobody is listening any more, and that is no error.
    pub fn closed_pipe() -> Self {
        Self { report: String::new(), code: 0 }
    }

    /// The same failure with another exit code.
    pub fn with_code(self, code: u8) -> Self {
        Self { code, ..self }
    }

    /// The same failure, as a fault of phinery's own at this place in its source.
    pub fn into_internal(self, origin: &str) -> Self {
        let version = env!("CARGO_PKG_VERSION");
        let advice = [
            Level::NOTE.primary_title(format!("this is an internal error of phinery {version}, at {origin}")),
            Level::HELP.primary_title(
                "please report it to phinery's maintainers, with this message, the command and its input",
            ),
        ];
        Self { report: self.report + &advice.map(Group::with_title).map(render).concat(), code: INTERNAL_ERROR }
    }

    pub fn report(self) -> ExitCode {
        tell(&self.to_string());
        self.code.into()
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.report)
    }
}

pub fn warn_at(name: &str, text: &[u8], span: Range<usize>, message: &str, label: &str) {
    tell(&excerpt(Level::WARNING, name, text, span, message, label));
}

pub fn warn(message: impl Display) {
    tell(&render(Group::with_title(Level::WARNING.primary_title(message.to_string()))));
}

pub fn note(message: impl Display) {
    tell(&render(Group::with_title(Level::NOTE.primary_title(message.to_string()))));
}

/// Writes to standard error as it is. If that is gone there is nowhere to say so.
pub fn say(text: impl AsRef<[u8]>) {
    let _ = std::io::stderr().write_all(text.as_ref());
}

fn tell(report: &str) {
    // If standard error is gone there is nowhere to say so.
    let _ = anstream::stderr().write_all(report.as_bytes());
}

fn render(group: Group) -> String {
    Renderer::styled().render(&[group]) + "\n"
}

/// A message with the line that holds the start of `span`.
fn excerpt(level: Level, name: &str, text: &[u8], span: Range<usize>, message: &str, label: &str) -> String {
    /// A line can be a whole file long. This much after the fault is enough to show.
    const MOST_SHOWN: usize = 200;
    let line_start = text[..span.start].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
    let line_number = text[..line_start].iter().filter(|&&byte| byte == b'\n').count() + 1;
    let rest = text[span.start..].iter().take(MOST_SHOWN).take_while(|byte| !matches!(byte, b'\n' | b'\r')).count();
    let shown_end = span.start + rest;
    let marked_end = span.end.min(shown_end);
    let [before, marked, after] = [line_start..span.start, span.start..marked_end, marked_end..shown_end]
        .map(|part| String::from_utf8_lossy(&text[part]));
    let annotation = AnnotationKind::Primary.span(before.len()..before.len() + marked.len());
    let annotation = if label.is_empty() { annotation } else { annotation.label(label) };
    let snippet =
        Snippet::source(format!("{before}{marked}{after}")).line_start(line_number).path(name).annotation(annotation);
    render(level.primary_title(message).element(snippet))
}
