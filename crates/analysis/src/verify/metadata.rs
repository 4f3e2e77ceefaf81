//! Named metadata, module flags, and the walk over all the metadata in use.

use phinery_ir::{Md, MdData, MdOperand, NamedMetadata, NodeKind, NodeMap, flag_behaviour as behaviour};
use rustc_hash::FxHashMap;

use super::fault::{Blame, Check, OrFault, ensure, fault};
use super::{Checker, Place};

impl Checker<'_> {
    pub(super) fn named_metadata(&mut self, list: &NamedMetadata) -> Check {
        list.operands.iter().for_each(|&node| self.uses(node, Place::NamedMetadata(list.name)));
        let each =
            |check: &dyn Fn(Md) -> Check| list.operands.iter().try_for_each(|&node| check(node).at(Place::Node(node)));
        match self.cx.text(list.name) {
            b"llvm.module.flags" => self.module_flags(&list.operands),
            b"llvm.ident" | b"llvm.commandline" => each(&|node| {
                ensure!(
                    matches!(self.tuple(node)?, [text] if self.string(text).is_some()),
                    "this node must hold one string"
                );
                Ok(())
            }),
            b"llvm.dbg.cu" => each(&|node| {
                ensure!(
                    self.cx.metadata.node_kind(node) == Some(NodeKind::CompileUnit),
                    "`!llvm.dbg.cu` lists compile units"
                );
                Ok(())
            })
            .in_debug_info(),
            _ => Ok(()),
        }
    }

    fn module_flags(&self, flags: &[Md]) -> Check {
        let mut values = FxHashMap::default();
        let mut requirements = Vec::new();
        let mut read = |flag: Md| {
            let [merge, key, value] = self.tuple(flag)? else {
                return Err(fault("a module flag has a behaviour, a name and a value"));
            };
            let merge = self
                .integer(merge)
                .map(|(_, merge)| merge)
                .filter(|merge| (behaviour::ERROR..=behaviour::MIN).contains(merge));
            let merge = merge.or_fault("a module flag's behaviour is an integer from 1 to 8")?;
            let key = self.string(key).or_fault("a module flag's name is a string")?;
            let tuple = value.expand().and_then(|value| self.cx.metadata.as_tuple(value));
            let takes_number = matches!(merge, behaviour::MAX | behaviour::MIN)
                || matches!(key, b"wchar_size" | b"SemanticInterposition");
            ensure!(!takes_number || self.integer(value).is_some(), "this flag's value must be an integer");
            ensure!(
                !matches!(merge, behaviour::APPEND | behaviour::APPEND_UNIQUE) || tuple.is_some(),
                "this flag's value must be a tuple"
            );
            if merge == behaviour::REQUIRE {
                let required =
                    if let Some([key, value]) = tuple { self.string(key).map(|key| (flag, key, *value)) } else { None };
                requirements.push(required.or_fault("a requirement is a flag's name and its value")?);
            } else {
                ensure!(values.insert(key, *value).is_none(), "another module flag has this name");
            }
            Ok(())
        };
        flags.iter().try_for_each(|&flag| read(flag).at(Place::Node(flag)))?;
        let unmet =
            requirements.iter().find(|(_, key, value): &&(Md, &[u8], MdOperand)| values.get(key) != Some(value));
        unmet.map_or(Ok(()), |&(flag, ..)| {
            Err(fault("the module lacks the flag that this requires")).at(Place::Node(flag))
        })
    }

    /// Checks each node that the roots reach. Unless `is_whole`, it stays out of the compile units' lists.
    pub(super) fn metadata_graph(&mut self, is_whole: bool) -> Check {
        let store = &self.cx.metadata;
        let can_be_invalid = |md: &Md| md.is_node() || md.is_expression() || md.is_constant();
        let mut is_visited = NodeMap::<bool>::default();
        let mut stack = Vec::new();
        for (root, user) in std::mem::take(&mut self.roots) {
            stack.push(root);
            while let Some(md) = stack.pop() {
                if md.is_node() && std::mem::replace(is_visited.entry(md), true) {
                    continue;
                }
                let checked = match store.get(md) {
                    MdData::Location(location) => {
                        stack.extend(location.inlined_at.expand().into_iter().chain([location.scope]));
                        self.location_node(location)
                    }
                    MdData::Expression(_) => self.expression_node(md),
                    MdData::Const(constant) => {
                        self.mentioned_constant(constant).at(user)?;
                        continue;
                    }
                    MdData::Node(node) if is_whole || node.kind != NodeKind::CompileUnit => {
                        let operands = node.operands.iter().filter_map(|operand| operand.expand());
                        stack.extend(operands.filter(can_be_invalid));
                        self.debug_node(md, node)
                    }
                    _ => Ok(()),
                };
                checked.in_debug_info().at(Place::Node(md)).at(user)?;
            }
        }
        Ok(())
    }
}
