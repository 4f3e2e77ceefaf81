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
