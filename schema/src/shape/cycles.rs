//! What can be known only once every reference has its target.

use std::ops::{BitAnd, BitOr};

use super::{
    Kinds,
    graph::{Id, Node, Rule, Union},
};

/// References make cycles, so this repeats until nothing changes.
pub(super) fn narrow_kinds(nodes: &mut [Node]) {
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for index in (0..nodes.len()).rev() {
            let (node, of) = (&nodes[index], |id: &Id| nodes[id.index()].kinds);
            let any = |union: &Union| {
                union
                    .branches
                    .iter()
                    .map(of)
                    .fold(Kinds::NONE, Kinds::bitor)
            };
            let limits = node.parts.iter().map(of).chain(node.unions.iter().map(any));
            let kinds = limits.fold(node.kinds, Kinds::bitand);
            changed |= kinds != node.kinds;
            nodes[index].kinds = kinds;
        }
    }
}

/// A node that leads back to itself without stepping into an item or a key.
pub(super) fn circle(nodes: &[Node]) -> Option<Id> {
    #[derive(Clone, Copy)]
    enum Visit {
        Never,
        Open,
        Done,
    }
    fn search(nodes: &[Node], id: Id, visits: &mut [Visit]) -> Option<Id> {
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
                Rule::Condition {
                    test,
                    then,
                    otherwise,
                } => next.extend([Some(test), then, otherwise].into_iter().flatten()),
                _ => {}
            }
        }
        let found = next.into_iter().find_map(|id| search(nodes, id, visits));
        visits[id.index()] = Visit::Done;
        found
    }
    let mut visits = vec![Visit::Never; nodes.len()];
    (0..nodes.len() as u32).find_map(|index| search(nodes, Id(index), &mut visits))
}
