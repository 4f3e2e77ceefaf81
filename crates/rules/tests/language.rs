//! What the rule language accepts, and what it refuses.

use phinery_rules::{TypeClass, parse};

fn complaint(source: &str) -> String {
    parse(source).expect_err("the rule is refused").to_string()
}

#[test]
fn a_family_becomes_one_rule_for_each_entry() {
    let rules = parse("let ops = add or\nzero: OP F x, 0 => x ; a comment\n  for OP in ops xor for F in _").unwrap();
    let texts: Vec<_> = rules.iter().map(|rule| rule.text.as_str()).collect();
    assert_eq!(texts, ["add x , 0 => x", "or x , 0 => x", "xor x , 0 => x"]);
}

#[test]
fn a_file_may_have_a_byte_order_mark_and_crlf() {
    let rules = parse("\u{feff}zero:\tadd x, 0\r\n\t=> x\r\n").unwrap();
    assert_eq!((rules[0].name.as_str(), rules[0].text.as_str()), ("zero", "add x , 0 => x"));
}

#[test]
fn a_rule_that_compares_pointers_may_not_choose_one() {
    let classes = |source| parse(source).unwrap().remove(0).types;
    assert!(classes("r: select c, x, x => x").contains(&TypeClass::Any));
    assert!(classes("r: icmp eq x, x => true").contains(&TypeClass::IntOrPointer));
    assert!(classes("r: select (icmp eq x, y), x, y => y").contains(&TypeClass::Int));
}

#[test]
fn rules_that_might_not_end_are_refused() {
    assert!(complaint("swap: add x, y => add y, x").contains("no less than the pattern's"));
    assert!(complaint("double: mul x, 2 => add x, x").contains("more often than the pattern"));
}

#[test]
fn mistakes_are_reported_at_their_line() {
    assert_eq!(complaint("\nr: add x, 0 => y"), "line 2: r: the pattern has no `y`");
    assert!(complaint("r: fadd x, 1 => x").contains("one type is both"));
    assert!(complaint("r: icmp less x, y => true").contains("`less` is not a predicate"));
    assert!(complaint("r: add x, 0 => x\nr: or x, 0 => x").starts_with("line 2: there is already"));
}

#[test]
fn a_constant_is_a_float_only_in_a_float_s_place() {
    assert_eq!(parse("r: fdiv x, C => fmul x, reciprocal(C)").unwrap()[0].types, [TypeClass::Float]);
    assert!(parse("r: select c, C, C => C").unwrap()[0].types.contains(&TypeClass::Int));
    assert!(complaint("r: fadd x, 0.0 => x if never(x, small)").contains("`small` is not a class"));
    assert!(complaint("r: fadd x, 0.0 => x if rounds(sideways)").contains("`sideways` is not a rounding mode"));
}
