//! Small modules, and what becomes of them when they are merged.

/// The text of the merged module, or the conflict.
fn merge(texts: &[&str]) -> Result<String, String> {
    let modules = texts.iter().map(|text| phinery_text::load(text.as_bytes()).unwrap().module).collect();
    let merged = phinery_link::merge(modules, None).map_err(|conflict| conflict.to_string())?;
    Ok(String::from_utf8(phinery_text::print(&merged)).unwrap())
}

#[track_caller]
fn merges(texts: &[&str], expected: &str) {
    let text = merge(texts).unwrap();
    assert!(text.contains(expected) && phinery_text::load(text.as_bytes()).is_ok(), "{text}");
}

#[track_caller]
fn conflicts(texts: &[&str], expected: &str) {
    let conflict = merge(texts).unwrap_err();
    assert!(conflict.contains(expected), "{conflict}");
}

#[test]
fn lists_are_appended_only_if_their_elements_have_one_shape() {
    let bytes = "@list = appending global [1 x i8] [i8 1]";
    let words = "@list = appending global [1 x i64] [i64 256]";
    conflicts(&[bytes, words], "append elements of different types to `list`");

    let nested = |name: &str, inner: &str| {
        format!(
            "%{name} = type {{ {inner} }}
            @list = appending global [1 x {{ %{name} }}] [{{ %{name} }} {{ %{name} {{ {inner} 1 }} }}]"
        )
    };
    merges(&[&nested("a", "i8"), &nested("b", "i8")], "[{ %a } { %a { i8 1 } }, { %a } { %a { i8 1 } }]");
    conflicts(&[&nested("a", "i8"), &nested("a", "i16")], "different types");
}

const ERROR: u32 = 1;
const WARNING: u32 = 2;
const OVERRIDE: u32 = 4;
const MAX: u32 = 7;
const MIN: u32 = 8;

fn flag(behaviour: u32, key: &str, value: u32) -> String {
    format!("!{{i32 {behaviour}, !\"{key}\", i32 {value}}}")
}

fn with_flag(behaviour: u32, key: &str, value: u32) -> String {
    format!("!llvm.module.flags = !{{!0}}\n!0 = {}", flag(behaviour, key, value))
}

#[test]
fn flags_of_different_behaviours_merge_only_as_the_language_reference_allows() {
    for [first, second] in [[ERROR, MAX], [ERROR, WARNING], [MAX, MIN]] {
        conflicts(&[&with_flag(first, "k", 1), &with_flag(second, "k", 1)], "how to merge the module flag `k`");
    }
    merges(&[&with_flag(WARNING, "k", 2), &with_flag(MAX, "k", 1)], &flag(MAX, "k", 2));
    merges(&[&with_flag(MIN, "k", 2), &with_flag(WARNING, "k", 1)], &flag(MIN, "k", 1));
    merges(&[&with_flag(ERROR, "k", 1), &with_flag(OVERRIDE, "k", 2)], &flag(OVERRIDE, "k", 2));
    // Older versions of LLVM wrote the first.
    merges(&[&with_flag(MAX, "PIC Level", 2), &with_flag(MIN, "PIC Level", 1)], &flag(MIN, "PIC Level", 1));
}

#[test]
fn a_required_flag_must_keep_its_value() {
    let requires = r#"!llvm.module.flags = !{!0, !1}
        !0 = !{i32 1, !"k", i32 1}
        !1 = !{i32 3, !"needs k", !{!"k", i32 1}}"#;
    merges(&[requires, &with_flag(ERROR, "k", 1)], "needs k");
    conflicts(&[requires, &with_flag(OVERRIDE, "k", 2)], "requires a value of the module flag `k`");
}

#[test]
fn a_cycle_of_uniqued_nodes_may_be_entered_at_a_location() {
    let cycle = r#"!list = !{!1}
        !0 = !DISubprogram(name: "f", annotations: !{!1}, spFlags: 0)
        !1 = !DILocation(line: 7, scope: !0)"#;
    assert!(merge(&[cycle, ""]).unwrap().contains("!DILocation(line: 7"));
}

#[test]
fn a_declared_variable_is_constant_only_if_every_module_says_so() {
    let read = "@v = external constant i32";
    let written = "@v = external global i32";
    merges(&[read, written], written);
    merges(&[written, read], written);
    merges(&[read, read], read);
    merges(&[written, "@v = constant i32 1"], "@v = constant i32 1");
}
