//! Puts the tools that a caller may use in order for one query.

use std::sync::Arc;

use toolrack_core::extension::Function;

/// A match that scores this share of the best one's score is as likely to be the right tool.
const NEAR_TIE: f32 = 0.9;
/// The most matches of one query that come with their definitions.
const MAX_BEST: usize = 3;

/// The tools that one caller may find at one endpoint.
pub(super) struct Candidates<'a> {
    pub functions: &'a [Arc<Function>],
    /// Whether the function at each place is one of them.
    pub is_usable: &'a [bool],
}

pub(super) struct Match<'a> {
    pub tool: &'a Function,
    /// Whether it is the first, or so close to the first that the scores cannot tell them apart.
    pub is_best: bool,
}

impl<'a> Candidates<'a> {
    pub fn tools(&self) -> impl Iterator<Item = (usize, &'a Function)> + Clone + use<'a> {
        let is_usable = self.is_usable;
        let all = self.functions.iter().map(Arc::as_ref).enumerate();
        all.filter(move |(place, _)| is_usable[*place])
    }

    /// The place of the tool whose name is the query.
    pub fn named(&self, query: &str) -> Option<usize> {
        let name = query.trim().trim_matches(['`', '"', '\'']);
        let in_any_case = (self.tools()).filter(|(_, tool)| tool.name().eq_ignore_ascii_case(name));
        let (place, _) = in_any_case.min_by_key(|(_, tool)| tool.name() != name)?;
        Some(place)
    }

    /// The tool that the query names, then the others that score, and the deprecated ones last. Equals
    /// are in name order.
    pub fn rank(&self, query: &str, scores: &[f32], limit: usize) -> Vec<Match<'a>> {
        let named = self.named(query);
        let group = |place: usize| (named != Some(place), self.functions[place].is_deprecated());
        let order = |a: &usize, b: &usize| {
            let by_score = || scores[*b].total_cmp(&scores[*a]).then(a.cmp(b));
            group(*a).cmp(&group(*b)).then_with(by_score)
        };
        let mut places: Vec<_> = (self.tools().map(|(place, _)| place))
            .filter(|&place| scores[place] > 0.0 || named == Some(place))
            .collect();
        if places.len() > limit {
            places.select_nth_unstable_by(limit, order);
            places.truncate(limit);
        }
        places.sort_unstable_by(order);

        let matches = places.iter().enumerate().map(|(rank, &place)| {
            let first = places[0];
            let is_near = group(place) == group(first) && scores[place] >= NEAR_TIE * scores[first];
            Match {
                tool: &self.functions[place],
                is_best: rank == 0 || (rank < MAX_BEST && is_near),
            }
        });
        matches.collect()
    }
}
