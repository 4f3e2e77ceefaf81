//! A result reaches whoever reads the place that `-o` names, and nothing else is lost on the way.

mod shell;

use shell::Project;

const CONVERT: &str = "phinery convert --form llvm in.ll";

fn project() -> Project {
    let project = Project::new();
    project.add("in.ll", "define void @marker() { ret void }").add("out.ll", "old\n");
    project
}

#[test]
fn descriptors_are_written_through() {
    let project = project();
    let result = project.quietly(CONVERT);
    project.quietly("ln -s /dev/stdout link");
    for name in ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "link"] {
        let line = format!("{{ echo before; {CONVERT} -o {name}; echo after; }} > log; cat log");
        assert_eq!(project.quietly(&line), format!("before\n{result}after\n"), "{name}");
    }
    assert_eq!(project.quietly(&format!("{CONVERT} -o /dev/stderr 2>> out.ll; cat out.ll")), format!("old\n{result}"));
    assert_eq!(project.quietly(&format!("exec 3> gone 4< gone; rm gone; {CONVERT} -o /dev/fd/3; cat <&4")), result);
}

#[test]
fn links_are_written_through() {
    let project = project();
    let result = project.quietly(CONVERT);
    for link in ["ln out.ll link", "ln -s out.ll link", "rm out.ll; ln -s out.ll link"] {
        let line = format!("rm -f link; echo old > out.ll; {link}; {CONVERT} -o link; cat out.ll");
        assert_eq!(project.quietly(&line), result, "{link}");
    }
    assert_eq!(project.shell(&format!("ln -s circle circle; {CONVERT} -o circle")).code, Some(1));
}

#[test]
fn a_read_only_file_stays() {
    let done = project().shell(&format!("chmod a-w out.ll; {CONVERT} -o out.ll || cat out.ll"));
    assert!(done.output == "old\n" && done.errors.contains("cannot write out.ll"), "{}", done.errors);
}

#[test]
fn a_page_does_not_take_the_place_of_its_module() {
    let project = project();
    project.quietly("ln -s in.ll link");
    for call in ["in.ll -o in.ll", "in.ll -o ./link", "- -o in.ll < in.ll"] {
        let done = project.shell(&format!("phinery explain {call}"));
        assert!(done.code == Some(2) && done.errors.contains("is the input"), "{call}: {}", done.errors);
    }
    assert!(project.quietly("phinery opt -O2 in.ll -o in.ll; cat in.ll").contains("@marker"));
}

#[test]
fn one_function_does_not_take_the_place_of_its_module() {
    let done = project().shell(&format!("{CONVERT} --function marker -o in.ll"));
    assert!(done.code == Some(2) && done.errors.contains("is the input"), "{}", done.errors);
}

#[test]
fn a_signal_while_writing_leaves_the_old_file_and_no_other() {
    let project = project();
    project.add("in.ll", &(0..1000).map(|n| format!("declare void @f{n}()\n")).collect::<String>());
    // The limit on the size of files raises `SIGXFSZ` in the middle of the result.
    let done = project.shell(&format!("(ulimit -c 0; ulimit -f 1; {CONVERT} -o out.ll) || (ls -A; cat out.ll)"));
    assert_eq!(done.output, "in.ll\nout.ll\nold\n");
}

#[test]
fn an_ignored_signal_stays_ignored() {
    // Opening the pipe for writing returns once the front end is reading it.
    let start = "trap '' HUP; mkfifo slow.c; \"$PHINERY\" cc -O2 -c slow.c & exec 3>slow.c";
    project().quietly(&format!("{start}; kill -HUP $!; echo 'int x;' >&3; exec 3>&-; wait $! && test -f slow.o"));
}

#[test]
fn a_verdict_that_cannot_be_written_is_no_verdict() {
    let project = project();
    project.add("pair.ll", "define void @src() { ret void }  define void @tgt() { ret void }");
    assert_eq!(project.shell("phinery check pair.ll > /dev/full").code, Some(2));
}
