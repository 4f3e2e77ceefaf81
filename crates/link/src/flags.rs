//! Merges named metadata. Lists are joined, and each module flag is merged in the way that it states.

use phinery_ir::{Context, Md, Module, NamedMetadata, Symbol, flag_behaviour as behaviour};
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
    behaviour: Md,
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
                let [behaviour, key, value] =
                    [0, 1, 2].map(|at| cx.metadata.operand(node, at).expect("it was verified"));
                let flag = Flag { behaviour, key, value, origin, count: 1 };
                // One key may have many requirements.
                let is_rival =
                    |known: &Flag<'_>| known.key == key && !known.is_requirement(cx) && !flag.is_requirement(cx);
                match flags.iter_mut().find(|known| is_rival(known)) {
                    Some(known) => known.meet(cx, flag)?,
                    None => flags.push(flag),
                }
            }
        }
        let operands: Vec<Md> = flags.iter().map(|flag| flag.node(cx, self.flags.len())).collect();
        if !operands.is_empty() {
            self.lists.push(NamedMetadata { name: cx.symbol(FLAGS), operands });
        }
        merged.named_metadata = self.lists;
        Ok(())
    }
}

impl<'a> Flag<'a> {
    fn is_requirement(&self, cx: &Context) -> bool {
        cx.int_in_metadata(self.behaviour) == Some(behaviour::REQUIRE)
    }

    /// Takes in what a later module says under the same key.
    fn meet(&mut self, cx: &Context, other: Flag<'a>) -> Result<(), Conflict> {
        let store = &cx.metadata;
        let behaviours = [self.behaviour, other.behaviour].map(|behaviour| cx.int_in_metadata(behaviour).unwrap_or(0));
        let either = |wanted| behaviours.contains(&wanted);
        let members =
            || [self.value, other.value].into_iter().flat_map(|list| store.as_tuple(list).unwrap_or_default());
        let count = self.count + 1;
        let takes_other = match behaviours {
            [behaviour::APPEND, behaviour::APPEND] => {
                self.value = store.tuple(members().copied());
                false
            }
            [behaviour::APPEND_UNIQUE, behaviour::APPEND_UNIQUE] => {
                let mut seen = FxHashSet::default();
                self.value = store.tuple(members().copied().filter(|member| seen.insert(member.expand())));
                false
            }
            [first, second] if either(behaviour::OVERRIDE) && first != second => second == behaviour::OVERRIDE,
            _ if self.value == other.value => false,
            _ if either(behaviour::MAX) => cx.int_in_metadata(other.value) > cx.int_in_metadata(self.value),
            _ if either(behaviour::MIN) => cx.int_in_metadata(other.value) < cx.int_in_metadata(self.value),
            _ if either(behaviour::WARNING) => false,
            _ => {
                let key = store.as_string(self.key).unwrap_or_default().escape_ascii();
                return Err(Conflict(format!(
                    "{} and {} disagree on the module flag `{key}`",
                    self.origin, other.origin
                )));
            }
        };
        if takes_other {
            *self = other;
        }
        self.count = count;
        Ok(())
    }

    fn node(&self, cx: &Context, modules: usize) -> Md {
        // A `Min` flag claims something of all the code, as that it marks its branch targets. Lacking it counts as zero.
        let is_lacking = cx.int_in_metadata(self.behaviour) == Some(behaviour::MIN) && self.count < modules;
        let zero = |value| cx.metadata.constant(cx.zero_const(cx.constant(value).ty));
        let value = cx.metadata.as_const(self.value).filter(|_| is_lacking).map_or(self.value, zero);
        cx.metadata.tuple([self.behaviour, self.key, value])
    }
}
