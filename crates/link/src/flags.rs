//! Merges named metadata. Lists are joined, and each module flag is merged in the way that it states.

use phinery_ir::{Context, Md, Module, NamedMetadata, Symbol, Type, flag_behaviour as behaviour};
use rustc_hash::FxHashSet;

use crate::Conflict;
use crate::import::Importer;

const FLAGS: &[u8] = b"llvm.module.flags";

#[derive(Default)]
pub struct NamedLists {
    lists: Vec<NamedMetadata>,
    seen: FxHashSet<(Symbol, Md)>,
    /// Each module's name and flags.
    flags: Vec<(String, Vec<Md>)>,
}

struct Flag<'a> {
    behaviour: u128,
    key: Md,
    value: Md,
    origin: &'a str,
    /// How many modules have it.
    count: usize,
}

impl NamedLists {
    pub fn add(&mut self, importer: &mut Importer<'_>, module: &Module) {
        let flags = module.named_nodes(FLAGS).iter().map(|&flag| importer.metadata(flag)).collect();
        self.flags.push((String::from_utf8_lossy(&module.identifier).into_owned(), flags));
        for list in module.named_metadata.iter().filter(|list| module.cx.text(list.name) != FLAGS) {
            let name = importer.symbol(list.name);
            let nodes = list.operands.iter().map(|&node| importer.metadata(node));
            let operands: Vec<Md> = nodes.filter(|&node| self.seen.insert((name, node))).collect();
            match self.lists.iter_mut().find(|known| known.name == name) {
                Some(known) => known.operands.extend(operands),
                None => self.lists.push(NamedMetadata { name, operands }),
            }
        }
    }

    pub fn finish(mut self, merged: &mut Module) -> Result<(), Conflict> {
        let cx = &merged.cx;
        let mut flags: Vec<Flag<'_>> = Vec::new();
        for (origin, nodes) in &self.flags {
            for &node in nodes {
                let flag = Flag::of(cx, node, origin);
                // One key may have many requirements.
                let is_rival =
                    |known: &Flag<'_>| known.key == flag.key && !known.is_requirement() && !flag.is_requirement();
                match flags.iter_mut().find(|known| is_rival(known)) {
                    Some(known) => known.meet(cx, flag)?,
                    None => flags.push(flag),
                }
            }
        }
        flags.iter_mut().for_each(|flag| flag.count_absence(cx, self.flags.len()));
        flags.iter().filter(|flag| flag.is_requirement()).try_for_each(|flag| flag.check_requirement(cx, &flags))?;
        let operands: Vec<Md> = flags.iter().map(|flag| flag.node(cx)).collect();
        if !operands.is_empty() {
            self.lists.push(NamedMetadata { name: cx.symbol(FLAGS), operands });
        }
        merged.named_metadata = self.lists;
        Ok(())
    }
}

/// Some flags had a stricter behaviour in older versions of LLVM, whose modules must still merge with newer ones.
fn present_behaviour(key: &[u8], stated: u128) -> u128 {
    let guards_branches = key == b"branch-target-enforcement" || key.starts_with(b"sign-return-address");
    match (key, stated) {
        (b"PIC Level", behaviour::ERROR | behaviour::MAX) => behaviour::MIN,
        (b"PIE Level", behaviour::ERROR) => behaviour::MAX,
        (_, behaviour::ERROR) if guards_branches => behaviour::MIN,
        _ => stated,
    }
}

/// The behaviour by which two flags merge. Apart from `Override`, only `Warning` gives way, to `Max` and to `Min`.
fn common_behaviour(first: u128, second: u128) -> Option<u128> {
    match (first, second) {
        _ if first == second => Some(first),
        (behaviour::WARNING, extreme @ (behaviour::MAX | behaviour::MIN))
        | (extreme @ (behaviour::MAX | behaviour::MIN), behaviour::WARNING) => Some(extreme),
        _ => None,
    }
}

impl<'a> Flag<'a> {
    fn of(cx: &Context, node: Md, origin: &'a str) -> Self {
        let [stated, key, value] = [0, 1, 2].map(|at| cx.metadata.operand(node, at).expect("it was verified"));
        let stated = cx.int_in_metadata(stated).expect("it was verified");
        let behaviour = match cx.int_in_metadata(value) {
            Some(_) => present_behaviour(cx.metadata.as_string(key).unwrap_or_default(), stated),
            None => stated,
        };
        Self { behaviour, key, value, origin, count: 1 }
    }

    fn is_requirement(&self) -> bool {
        self.behaviour == behaviour::REQUIRE
    }

    /// Takes in what a later module says under the same key.
    fn meet(&mut self, cx: &Context, other: Flag<'a>) -> Result<(), Conflict> {
        let count = self.count + 1;
        match [self.behaviour, other.behaviour].map(|each| each == behaviour::OVERRIDE) {
            [true, false] => {}
            [false, true] => *self = other,
            _ => {
                let common = common_behaviour(self.behaviour, other.behaviour);
                self.behaviour = common.ok_or_else(|| self.conflict(cx, &other, "how to merge the module flag"))?;
                let merged = self.merged_value(cx, other.value);
                self.value = merged.ok_or_else(|| self.conflict(cx, &other, "the module flag"))?;
            }
        }
        self.count = count;
        Ok(())
    }

    fn merged_value(&self, cx: &Context, other: Md) -> Option<Md> {
        let store = &cx.metadata;
        let members = [self.value, other].into_iter().flat_map(|list| store.as_tuple(list).unwrap_or_default());
        Some(match self.behaviour {
            behaviour::APPEND => store.tuple(members.copied()),
            behaviour::APPEND_UNIQUE => {
                let mut seen = FxHashSet::default();
                store.tuple(members.copied().filter(|member| seen.insert(member.expand())))
            }
            behaviour::MAX if cx.int_in_metadata(other)? > cx.int_in_metadata(self.value)? => other,
            behaviour::MIN if cx.int_in_metadata(other)? < cx.int_in_metadata(self.value)? => other,
            behaviour::MAX | behaviour::MIN | behaviour::WARNING => self.value,
            _ if other == self.value => self.value,
            _ => return None,
        })
    }

    fn conflict(&self, cx: &Context, other: &Flag<'_>, subject: &str) -> Conflict {
        let key = cx.metadata.as_string(self.key).unwrap_or_default().escape_ascii();
        Conflict(format!("{} and {} disagree on {subject} `{key}`", self.origin, other.origin))
    }

    /// A `Min` flag claims something of all the code, as that it marks its branch targets. Lacking it counts as zero.
    fn count_absence(&mut self, cx: &Context, modules: usize) {
        if self.behaviour == behaviour::MIN
            && self.count < modules
            && let Some(number) = cx.metadata.as_const(self.value)
        {
            self.value = cx.metadata.constant(cx.zero_const(cx.constant(number).ty));
        }
    }

    /// Fails unless the flag that this one requires has kept its value.
    fn check_requirement(&self, cx: &Context, flags: &[Flag<'_>]) -> Result<(), Conflict> {
        let [key, value] = [0, 1].map(|at| cx.metadata.operand(self.value, at));
        let required = flags.iter().find(|flag| !flag.is_requirement() && Some(flag.key) == key);
        match required {
            Some(flag) if Some(flag.value) != value => {
                let key = cx.metadata.as_string(flag.key).unwrap_or_default().escape_ascii();
                Err(Conflict(format!(
                    "{} requires a value of the module flag `{key}` that merging changes",
                    self.origin
                )))
            }
            _ => Ok(()),
        }
    }

    fn node(&self, cx: &Context) -> Md {
        let behaviour = cx.metadata.constant(cx.int_const(Type::I32, self.behaviour));
        cx.metadata.tuple([behaviour, self.key, self.value])
    }
}
