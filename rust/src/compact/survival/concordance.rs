//! Weighted counts of concordant pairs, in O(n log n).

use super::follow_up::FollowUp;
use crate::Result;

/// A Fenwick tree of weights by score rank.
struct RankSums(Vec<f64>);

impl RankSums {
    fn add_weight(&mut self, rank: usize, weight: f64) {
        let mut node = rank + 1;
        while node < self.0.len() {
            self.0[node] += weight;
            node += node.isolate_lowest_one();
        }
    }

    fn sum_below(&self, mut rank: usize) -> f64 {
        let mut sum = 0.0;
        while rank > 0 {
            sum += self.0[rank];
            rank &= rank - 1;
        }
        sum
    }

    /// The weight below `rank` with half of that at `rank`, and the total weight.
    fn split_at_rank(&self, rank: usize) -> (f64, f64) {
        (self.sum_below(rank).midpoint(self.sum_below(rank + 1)), self.sum_below(self.0.len() - 1))
    }
}

/// For each sample, the weight of its concordant pairs and of all its comparable pairs.
///
/// A pair is comparable if it is in one stratum and one member has an event while the other is
/// still at risk: later, or censored at that time. It has the weight of that event, and is
/// concordant if the event has the higher score. Equal scores count as half.
pub fn count_pairs(follow_up: &FollowUp, scores: &[f64], weights: &[f64]) -> Result<[Vec<f64>; 2]> {
    let scores = follow_up.sort_values("scores", scores)?;
    let (weights, events) = (follow_up.sort_values("weights", weights)?, &follow_up.events);
    let [mut concordant, mut comparable] = [(); 2].map(|()| vec![0.0; scores.len()]);
    for ties in &follow_up.strata {
        let (start, end) = (ties[0].start, ties[ties.len() - 1].end);
        let mut sorted = scores[start..end].to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        let ranks: Vec<usize> =
            scores[start..end].iter().map(|s| sorted.partition_point(|other| other < s)).collect();
        let [mut later, mut earlier] = [(); 2].map(|()| RankSums(vec![0.0; sorted.len() + 1]));
        let select_samples = |tie: &std::ops::Range<usize>, event: bool| {
            tie.clone().filter(move |&i| events[i] == event).map(|i| (i, ranks[i - start]))
        };
        for tie in ties {
            select_samples(tie, false).for_each(|(_, rank)| later.add_weight(rank, 1.0));
            for (i, rank) in select_samples(tie, true) {
                let (below, total) = later.split_at_rank(rank);
                (concordant[i], comparable[i]) = (weights[i] * below, weights[i] * total);
            }
            select_samples(tie, true).for_each(|(_, rank)| later.add_weight(rank, 1.0));
        }
        for tie in ties.iter().rev() {
            for event in [true, false] {
                for (i, rank) in select_samples(tie, event) {
                    let (below, total) = earlier.split_at_rank(rank);
                    concordant[i] += total - below;
                    comparable[i] += total;
                }
                if event {
                    select_samples(tie, true).for_each(|(i, r)| earlier.add_weight(r, weights[i]));
                }
            }
        }
    }
    Ok([concordant, comparable].map(|sums| follow_up.restore_order(&sums)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tied_events_are_not_comparable_and_tied_scores_count_half() {
        let follow_up =
            FollowUp::new(&[1.0, 1.0, 1.0, 2.0], &[true, true, false, true], &[0; 4]).unwrap();
        let counts = count_pairs(&follow_up, &[3.0, 1.0, 1.0, 2.0], &[1.0; 4]).unwrap();
        assert_eq!(counts, [[2.0, 0.5, 1.5, 1.0], [2.0; 4]]);
    }
}
