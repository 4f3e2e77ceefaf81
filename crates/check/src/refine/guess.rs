//! Guesses which choices let the source do what the target did.
//!
//! Any guess is sound: if the source can match the target by some choices, it can match it.

use phinery_semantics::domain::Domain;
use rustc_hash::FxHashMap;

use crate::smt::{Choice, Term, Terms};

/// Values for the source's variables.
pub type Guess = FxHashMap<Term, Term>;

/// A few guesses, the most promising first. `goals` pair terms of the source with the target's terms
/// that they should equal. Only an `undef` may be made to depend on the variables of `byte`.
pub fn guesses(t: &Terms, source: &[Choice], target: &[Choice], goals: &[(Term, Term)], byte: &[Term]) -> Vec<Guess> {
    let by_subject = |choices: &[Choice]| {
        let mut lists: FxHashMap<_, Vec<Term>> = FxHashMap::default();
        choices.iter().for_each(|choice| {
            lists.entry((choice.subject, t.sort(choice.variable))).or_default().push(choice.variable)
        });
        lists
    };
    let own = by_subject(source);
    let theirs = by_subject(target);
    // The target's choice about the same subject, by its position among those. `position` takes the index
    // of the source's choice, how many the source has, and how many the target has.
    let following = |position: &dyn Fn(usize, usize, usize) -> usize| -> Guess {
        let follow = |choice: &Choice| {
            let key = (choice.subject, t.sort(choice.variable));
            let index = own[&key].binary_search(&choice.variable).unwrap_or_default();
            (
                choice.variable,
                theirs.get(&key).map_or(choice.usual, |list| list[position(index, own[&key].len(), list.len())]),
            )
        };
        source.iter().map(follow).collect()
    };
    let in_order = following(&|index, _, count| index.min(count - 1));
    let from_the_end = following(&|index, own_count, count| (index + count).saturating_sub(own_count));
    let usual: Guess = source.iter().map(|choice| (choice.variable, choice.usual)).collect();

    let mut matched = Guess::default();
    for &(own, goal) in goals {
        t.match_up(own, goal, |variable, value| {
            if usual.contains_key(&variable) && (t.has_undef(variable) || t.occurring(byte, value).is_empty()) {
                matched.entry(variable).or_insert(value);
            }
        });
    }
    let helped = |guess: &Guess| guess.iter().chain(&matched).map(|(&variable, &value)| (variable, value)).collect();
    vec![helped(&in_order), in_order, helped(&from_the_end), helped(&usual), restless(t, source)]
}

/// Makes each use of an `undef` differ from the one before, which is undefined behaviour wherever a
/// value must be well defined.
pub fn restless(t: &Terms, source: &[Choice]) -> Guess {
    let mut last: FxHashMap<Term, bool> = FxHashMap::default();
    let alternate = |choice: &Choice| {
        let is_zero = last.entry(choice.subject).and_modify(|is_zero| *is_zero ^= true).or_insert(true);
        let width = t.width(choice.variable);
        (choice.variable, if *is_zero { t.constant(width, 0) } else { t.all_ones(width) })
    };
    source.iter().map(alternate).collect()
}

/// Every value of the variables, if they have few enough bits: those that pick a NaN or a zero's sign.
pub fn every_guess(t: &Terms, variables: &[Term]) -> Option<Vec<Guess>> {
    const MAX_BITS: u32 = 7;
    let bits =
        Some(variables.iter().map(|&variable| t.width(variable)).sum::<u32>()).filter(|&bits| bits <= MAX_BITS)?;
    let guess = |mut number: u128| {
        let take = |&variable: &Term| {
            let value = t.like(variable, number);
            number >>= t.width(variable);
            (variable, value)
        };
        variables.iter().map(take).collect()
    };
    Some((0..1 << bits).map(guess).collect())
}
