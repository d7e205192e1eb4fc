//! Right-censored times, sorted for sweeps over their risk sets.

use std::ops::Range;

use crate::matrix::check_length;
use crate::{Result, ensure};

/// Samples sorted by stratum and then by decreasing time. Every other index refers to this order.
pub struct FollowUp {
    /// The input row of each sorted sample.
    pub rows: Vec<usize>,
    pub events: Vec<bool>,
    /// For each stratum, its runs of equal times.
    pub strata: Vec<Vec<Range<usize>>>,
}

impl FollowUp {
    pub fn new(times: &[f64], events: &[bool], strata: &[usize]) -> Result<Self> {
        check_length("events", events, times.len())?;
        check_length("strata", strata, times.len())?;
        ensure!(!times.iter().any(|time| time.is_nan()), "times must not be NaN");
        let mut rows: Vec<usize> = (0..times.len()).collect();
        rows.sort_by(|&a, &b| strata[a].cmp(&strata[b]).then(times[b].total_cmp(&times[a])));
        let mut end = 0;
        let mut take_range = |tied: &[usize]| {
            end += tied.len();
            end - tied.len()..end
        };
        let strata = rows
            .chunk_by(|&a, &b| strata[a] == strata[b])
            .map(|rows| rows.chunk_by(|&a, &b| times[a] == times[b]).map(&mut take_range).collect())
            .collect();
        Ok(Self { events: rows.iter().map(|&i| events[i]).collect(), rows, strata })
    }

    pub fn sort_values(&self, name: &str, values: &[f64]) -> Result<Vec<f64>> {
        check_length(name, values, self.rows.len())?;
        Ok(self.rows.iter().map(|&i| values[i]).collect())
    }

    pub fn restore_order(&self, sorted: &[f64]) -> Vec<f64> {
        let mut values = vec![0.0; sorted.len()];
        self.rows.iter().zip(sorted).for_each(|(&i, &value)| values[i] = value);
        values
    }
}
