//! ReliefF (Kononenko, 1994), with every sample used and Manhattan distances on range-scaled genes.

mod distances;
mod neighbours;
mod scaling;

use std::ops::Range;

use pulp::Simd;

use crate::linalg::{allocate_padded, interleave_columns};
use crate::matrix::check_indices;
use crate::simd::get_arch;
use crate::{Matrix, Result, Runtime, ensure};
use scaling::{GENES_PER_TASK, ScaledGenes};

/// Genes scored together.
const GENES_PER_TILE: usize = 64;

/// For each gene, the mean over `rows` of its scaled distance to the nearest misses minus that to
/// the nearest hits. Misses of class `c` have weight `P(c) / (1 − P(class of the sample))`.
///
/// `classes` has one entry per row of `x`. A class smaller than `n_neighbours` contributes all its
/// samples. Ties in distance are broken by the order of `rows`.
pub fn compute_relieff_scores(
    x: Matrix,
    rows: &[usize],
    classes: &[usize],
    n_neighbours: usize,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    x.check_rows(rows)?;
    ensure!(!rows.is_empty() && n_neighbours > 0, "rows is empty or n_neighbours is 0");
    x.check_length("y", classes)?;
    check_indices("class", classes, classes.len())?;
    let classes: Vec<usize> = rows.iter().map(|&row| classes[row]).collect();
    let genes = ScaledGenes::new(x, rows, runtime)?;
    let pairs = neighbours::find_weighted_pairs(&genes, &classes, n_neighbours, runtime)?;
    runtime
        .map_ranges(x.n_cols(), GENES_PER_TASK, |cols| score_genes(&genes, &pairs, cols, runtime))
}

#[pulp::with_simd(score_genes = get_arch())]
#[inline(always)]
fn score_genes_simd<S: Simd>(
    simd: S,
    genes: &ScaledGenes<'_>,
    pairs: &[Vec<(u32, f32)>],
    cols: Range<usize>,
    runtime: &Runtime<'_>,
) -> Result<Vec<f64>> {
    let samples = &mut *allocate_padded(genes.x.n_rows() * GENES_PER_TILE);
    let mut scores = Vec::with_capacity(cols.len());
    for start in cols.clone().step_by(GENES_PER_TILE) {
        runtime.check_cancelled()?;
        let columns: [_; GENES_PER_TILE] =
            std::array::from_fn(|k| genes.x.col((start + k).min(cols.end - 1)));
        interleave_columns(&columns, samples, GENES_PER_TILE);
        let samples = samples.as_chunks::<GENES_PER_TILE>().0;
        let mut totals = [0.0; GENES_PER_TILE];
        for (&row, neighbours) in genes.rows.iter().zip(pairs) {
            let mut sums = [0.0; GENES_PER_TILE];
            let sample = S::as_simd_f32s(&samples[row]).0;
            let lanes = S::as_mut_simd_f32s(&mut sums).0;
            for &(neighbour, weight) in neighbours {
                let other = S::as_simd_f32s(&samples[neighbour as usize]).0;
                for k in 0..GENES_PER_TILE / S::F32_LANES {
                    let distance = simd.abs_f32s(simd.sub_f32s(sample[k], other[k]));
                    lanes[k] = simd.mul_add_e_f32s(simd.splat_f32s(weight), distance, lanes[k]);
                }
            }
            for (total, sum) in totals.iter_mut().zip(sums) {
                *total += f64::from(sum);
            }
        }
        let scaled = totals.iter().zip(&genes.scalings[start..cols.end]);
        scores.extend(scaled.map(|(total, &(_, scale))| total * f64::from(scale)));
    }
    Ok(scores)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn score_rows(rows: &[usize], n_neighbours: usize) -> Vec<f64> {
        let values = [0., 1., 9., 10., 50., 0., 4., 0., 4., 2., 3., 3., 3., 3., 0.];
        let x = Matrix::new(&values, 5, 3).unwrap();
        compute_relieff_scores(x, rows, &[0, 0, 1, 1, 0], n_neighbours, &Runtime::serial()).unwrap()
    }

    #[test]
    fn scores_on_row_subset_match_closed_form() {
        for (actual, expected) in
            score_rows(&[0, 1, 2, 3], 1).iter().zip([0.9 - 0.1, 0.0 - 1.0, 0.0])
        {
            assert!((actual - expected).abs() < 1e-6, "{actual} != {expected}");
        }
    }

    #[test]
    fn singleton_classes_contribute_only_misses() {
        let actual = score_rows(&[0, 3], 5);
        assert!((actual[0] - 1.0).abs() < 1e-6 && actual[2] == 0.0);
    }
}
