//! The passes over the graph that must wait until every reference is resolved.

use std::ops::{BitAnd, BitOr};

use super::{
    TypeSet,
    node::{Node, NodeId, Rule, Union},
};

/// Narrows each node's types to those that its parts and unions allow. References make cycles, so
/// this repeats until nothing changes.
pub(super) fn narrow_types(nodes: &mut [Node]) {
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for index in (0..nodes.len()).rev() {
            let node = &nodes[index];
            let of = |id: &NodeId| nodes[id.index()].types;
            let any = |union: &Union| {
                union
                    .branches
                    .iter()
                    .map(of)
                    .fold(TypeSet::NONE, TypeSet::bitor)
            };
            let limits = node.parts.iter().map(of).chain(node.unions.iter().map(any));
            let types = limits.fold(node.types, TypeSet::bitand);
            changed |= types != node.types;
            nodes[index].types = types;
        }
    }
}

/// A node that leads back to itself without stepping into an item or a key.
pub(super) fn find_cycle(nodes: &[Node]) -> Option<NodeId> {
    #[derive(Clone, Copy)]
    enum Visit {
        Never,
        Open,
        Done,
    }
    fn search(nodes: &[Node], id: NodeId, visits: &mut [Visit]) -> Option<NodeId> {
        match visits[id.index()] {
            Visit::Open => return Some(id),
            Visit::Done => return None,
            Visit::Never => visits[id.index()] = Visit::Open,
        }
        let node = &nodes[id.index()];
        let mut next = node.parts.clone();
        next.extend(node.unions.iter().flat_map(|union| &union.branches));
        for rule in &node.rules {
            match *rule {
                Rule::Not(id) | Rule::Dependent(_, id) => next.push(id),
                Rule::Condition(rule) => next.extend(
                    [Some(rule.test), rule.then, rule.otherwise]
                        .into_iter()
                        .flatten(),
                ),
                _ => {}
            }
        }
        let found = next.into_iter().find_map(|id| search(nodes, id, visits));
        visits[id.index()] = Visit::Done;
        found
    }
    let mut visits = vec![Visit::Never; nodes.len()];
    (0..nodes.len() as u32).find_map(|index| search(nodes, NodeId(index), &mut visits))
}
