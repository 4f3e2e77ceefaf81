//! Modules that the verifier must refuse, each beside one that it must accept.

/// Why the module is invalid, if it is.
fn fault_in(source: &str) -> Option<String> {
    let module = phinery_text::parse(source.as_bytes()).unwrap();
    phinery_analysis::verify(&module).err().map(|fault| fault.message)
}

#[test]
fn a_circle_of_aliases_is_seen_through_no_cfi() {
    let alias_of = |name| format!("@g = global i16 0\n@a = alias i8, getelementptr (i8, ptr no_cfi {name}, i64 1)");
    assert!(fault_in(&alias_of("@a")).is_some_and(|fault| fault.contains("in a circle")));
    assert_eq!(fault_in(&alias_of("@g")), None);
}
