//! The page of `phinery explain` as Chromium shows it, and the graphs of `analyze --dot`.

use std::fmt::Write;
use std::process::{Command, Output};

/// A call that may not be inlined, a check that cannot be foreseen, and a name that would be markup.
const SMALL: &str = r#"
declare void @fail() noreturn
define i32 @"</script><img src=x>"(i32 %x) noinline {
  ret i32 %x
}
define i32 @main(ptr %table, i32 %n) {
entry:
  %slot = alloca i32
  store i32 0, ptr %slot
  br label %"<b>\22&amp;"
"<b>\22&amp;":
  %i = load i32, ptr %slot
  %at = getelementptr i32, ptr %table, i32 %i
  %entry.value = load i32, ptr %at
  %fits = icmp ult i32 %entry.value, 100
  br i1 %fits, label %latch, label %bad
latch:
  %next = add nuw i32 %i, 1
  store i32 %next, ptr %slot
  %again = icmp ult i32 %next, %n
  br i1 %again, label %"<b>\22&amp;", label %done
bad:
  call void @fail()
  unreachable
done:
  %r = call i32 @"</script><img src=x>"(i32 %i)
  ret i32 %r
}"#;

const STRICT: &str = r#"
define double @f(double %x) strictfp {
  %a = call double @llvm.experimental.constrained.fmul.f64(double %x, double 1.0, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  %b = call double @llvm.experimental.constrained.fadd.f64(double %a, double -0.0, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  ret double %b
}"#;

/// The load cannot leave the loop, since the store may change what it reads.
const OVERWRITTEN: &str = r#"
define void @f(ptr %from, ptr %to, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %old = load i32, ptr %from
  %new = mul i32 %old, 3
  %at = getelementptr i32, ptr %to, i64 %i
  store i32 %new, ptr %at
  %next = add nuw i64 %i, 1
  %again = icmp ult i64 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret void
}"#;

struct Workspace(tempfile::TempDir);

impl Workspace {
    fn with(module: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join("in.ll"), module).unwrap();
        Self(directory)
    }

    fn phinery(&self, command: &str) -> Output {
        Command::new(env!("CARGO_BIN_EXE_phinery")).args(command.split(' ')).current_dir(&self.0).output().unwrap()
    }

    fn explained(module: &str) -> Self {
        let this = Self::with(module);
        let output = this.phinery("explain in.ll -o page.html");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        this
    }

    /// The document once its scripts have run, without them.
    fn view(&self, fragment: &str) -> String {
        let path = self.0.path().display();
        let output = Command::new("chromium")
            .args(["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"])
            .args(["--host-resolver-rules=MAP * ~NOTFOUND", &format!("--user-data-dir={path}/profile")])
            .arg(format!("file://{path}/page.html#{fragment}"))
            .output()
            .expect("chromium, which `cargo xtask test` installs");
        let document = String::from_utf8(output.stdout).unwrap();
        let body = document.split_once("<body>").and_then(|(_, rest)| rest.split_once("<script"));
        body.unwrap_or_else(|| panic!("no page: {}", String::from_utf8_lossy(&output.stderr))).0.into()
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in {text}"));
}

#[test]
fn a_pass_shows_its_changes_its_graph_and_what_was_left() {
    let workspace = Workspace::explained(SMALL);
    let page = workspace.view("step=1");
    assert_has(&page, &["<h2 id=\"pass\">sroa</h2>", "class=\"removed\">  %slot = alloca", "class=\"edge back\""]);
    assert_has(&page, &["It is marked noinline", "Checks that stayed in loops", "%latch</code> after"]);
    assert_eq!(page.matches("<g class=\"block").count(), 5);
    assert!(!page.contains("<img") && !page.contains("<b>"));
    assert_has(&page, &["&lt;/script&gt;&lt;img src=x&gt;"]);

    let page = workspace.view("step=1&form=params&graph=dominators");
    assert_has(&page, &["[jmp "]);
    assert_eq!((page.matches("class=\"edge\"").count(), page.matches("class=\"edge back\"").count()), (4, 0));
}

#[test]
fn a_refused_fold_has_its_reason() {
    assert_has(
        &Workspace::explained(STRICT).view(""),
        &["may be a signalling NaN", "may come out with the other sign"],
    );
}

#[test]
fn an_owner_names_its_refusal() {
    assert_has(&Workspace::explained(OVERWRITTEN).view(""), &["Something else may write the same memory."]);
}

#[test]
fn a_large_function_folds_what_did_not_change() {
    let mut module =
        String::from("declare i1 @step(i32)\ndefine void @large(i32 %x) {\n%same = add i32 %x, 0\nbr label %b0\n");
    for index in 0..1500 {
        _ = writeln!(
            module,
            "b{index}:\n%c{index} = call i1 @step(i32 {index})\nbr i1 %c{index}, label %b{}, label %end",
            index + 1
        );
    }
    let page = Workspace::explained(&(module + "b1500:\ncall i1 @step(i32 %same)\nret void\nend:\nret void\n}"))
        .view("step=2");
    assert_has(&page, &["unchanged lines</button>", "@step(i32 %x)"]);
    assert_eq!(page.matches("<g class=\"block").count(), 1502);
}

#[test]
fn a_wrong_name_gets_the_right_ones() {
    let output = Workspace::with(SMALL).phinery("explain in.ll --function mai");
    assert_eq!(output.status.code(), Some(2));
    assert_has(&String::from_utf8_lossy(&output.stderr), &["no function `mai`; it has main, "]);
}

#[test]
fn graphviz_gets_names_only_in_labels() {
    let workspace = Workspace::with(SMALL);
    let graph = |kind| {
        String::from_utf8(workspace.phinery(&format!("analyze {kind} --dot --function main in.ll")).stdout).unwrap()
    };
    assert_has(
        &graph("loops"),
        &[r#"n1 [label="%\"<b>\\22&amp;amp;\"\lloop of depth 1\l"]"#, "n2 -> n1 [style=dashed"],
    );
    assert_eq!(graph("dominators").matches(" -> ").count(), 4);
}
