//! Univariate screening: one pass over the full matrix that selects a pool of candidate genes.

use std::collections::HashMap;

use ndarray::Array2;
use pulp::Simd;

use super::classes::{ClassRows, MAX_CLASS_PAIRS};
use crate::linalg::{Columns, LINE_LEN, interleave_columns, zeros};
use crate::simd::get_arch;
use crate::{Matrix, Result, Runtime, vectorised};

const GENES_PER_TASK: usize = 32 * LINE_LEN;
/// The total length of the contrasts' rankings, as a multiple of the pool size.
const OVERSAMPLING_FACTOR: usize = 8;

type Line = [f32; LINE_LEN];

/// Writes each class mean minus their average, in standard deviations, for one `tile` of genes.
#[inline(always)]
fn compute_tile_effects(tile: &[Line], classes: &ClassRows, nuisance: Line, effects: &mut [Line]) {
    let k = classes.len();
    let dof = (classes.n_samples() - k).max(1) as f32;
    // Nuisance variances are part of both the within-class and the total variance.
    let (mut scatters, mut centres) = (nuisance.map(|v| 2.0 * dof * v), [0.0; LINE_LEN]);
    for (rows, means) in classes.rows.iter().zip(&mut *effects) {
        let (sums, squares) = sum_rows(tile, rows);
        for g in 0..LINE_LEN {
            means[g] = sums[g] / rows.len() as f32;
            scatters[g] += squares[g] - sums[g] * means[g];
            centres[g] += means[g] * (1.0 / k as f32);
        }
    }
    // Adding the total variance, 1, regularises an underestimated scatter.
    scatters.iter_mut().for_each(|scatter| *scatter = (*scatter / dof + 1.0).sqrt().recip());
    for means in &mut effects[..k] {
        for g in 0..LINE_LEN {
            means[g] = (means[g] - centres[g]) * scatters[g];
        }
    }
}

/// Each gene's sum and sum of squares over `rows`.
#[pulp::with_simd(sum_rows = get_arch())]
#[inline(always)]
fn sum_rows_simd<S: Simd>(simd: S, tile: &[Line], rows: &[usize]) -> (Line, Line) {
    let (mut sums, mut squares) = ([0.0; LINE_LEN], [0.0; LINE_LEN]);
    for &i in rows {
        let totals =
            S::as_mut_simd_f32s(&mut sums).0.iter_mut().zip(S::as_mut_simd_f32s(&mut squares).0);
        for ((sum, square), &value) in totals.zip(S::as_simd_f32s(&tile[i]).0) {
            *sum = simd.add_f32s(*sum, value);
            *square = simd.mul_add_e_f32s(value, value, *square);
        }
    }
    (sums, squares)
}

/// For each block of genes and each of `class_sets`, the effects as genes × classes.
///
/// Genes are transposed once for all sets, after which the cost is independent of the class count.
fn compute_effects(
    x: Matrix,
    class_sets: &[ClassRows],
    nuisance_variances: Option<&[f32]>,
    runtime: &Runtime,
) -> Result<Vec<Vec<Array2<f32>>>> {
    let k = class_sets[0].len();
    runtime.map_ranges(x.n_cols(), GENES_PER_TASK, |genes| {
        let mut block = vec![zeros(genes.len(), k); class_sets.len()];
        let mut tile = vec![[0.0; LINE_LEN]; x.n_rows()];
        let mut effects = vec![[0.0; LINE_LEN]; k];
        let columns: Vec<_> = genes.clone().map(|gene| x.col(gene)).collect();
        vectorised!(for (index, columns) in columns.chunks(LINE_LEN).enumerate() {
            let (start, width, mut nuisance) = (index * LINE_LEN, columns.len(), [0.0; LINE_LEN]);
            interleave_columns(columns, tile.as_flattened_mut(), LINE_LEN);
            if let Some(variances) = nuisance_variances {
                nuisance[..width].copy_from_slice(&variances[genes.start + start..][..width]);
            }
            for (classes, out) in class_sets.iter().zip(&mut block) {
                compute_tile_effects(&tile, classes, nuisance, &mut effects);
                for (class, line) in effects.iter().enumerate() {
                    out.col_mut(class)[start..][..width].copy_from_slice(&line[..width]);
                }
            }
        });
        Ok(vec![block])
    })
}

/// The `count` genes with the highest positive scores, in descending order.
#[inline(always)]
fn select_top_genes(scores: &[f32], count: usize) -> Vec<usize> {
    // Positive floats order like their bit patterns. The low 32 bits of a key break ties.
    let mut keys: Vec<u64> = Vec::with_capacity(2 * count + 32);
    let mut threshold = 0.0;
    for (first, block) in (0..).step_by(32).zip(scores.chunks(32)) {
        let mut mask = 0_u32;
        for (index, &score) in block.iter().enumerate() {
            mask |= u32::from(score > threshold) << index;
        }
        while mask != 0 {
            let gene = first + mask.trailing_zeros() as usize;
            keys.push(u64::from(!scores[gene].to_bits()) << 32 | gene as u64);
            mask &= mask - 1;
        }
        if keys.len() >= 2 * count {
            threshold = f32::from_bits(!(*keys.select_nth_unstable(count - 1).1 >> 32) as u32);
            keys.truncate(count);
        }
    }
    keys.sort_unstable();
    keys.iter().take(count).map(|&key| key as u32 as usize).collect()
}

/// Up to `size` genes, taken round-robin from the rankings of the contrasts: each pair of classes,
/// and each class against the average class.
fn rank_genes(
    blocks: &[&Array2<f32>],
    classes: &ClassRows,
    size: usize,
    runtime: &Runtime,
) -> Result<Vec<usize>> {
    let n_genes = blocks.iter().map(|block| block.nrows()).sum();
    // The pair `(class, class)` encodes the contrast of that class against the average.
    let mut contrasts: Vec<_> = classes.iter_pairs().take(MAX_CLASS_PAIRS).collect();
    if classes.len() > 2 {
        contrasts.extend((0..classes.len()).map(|class| (class, class)));
    }
    let ranking_length = (OVERSAMPLING_FACTOR * size).div_ceil(contrasts.len()).min(size);
    let rankings = runtime.map(contrasts, |(a, b)| {
        let weight = f32::from(a != b);
        let mut scores = Vec::with_capacity(n_genes);
        for block in blocks {
            let effect_pairs = block.col(a).iter().zip(block.col(b));
            scores.extend(effect_pairs.map(|(a, b)| (a - weight * b).abs()));
        }
        Ok(vectorised!(select_top_genes(&scores, ranking_length)))
    })?;
    let round_robin = (0..ranking_length)
        .flat_map(|rank| rankings.iter().filter_map(move |ranking| ranking.get(rank)));
    let mut is_selected = vec![false; n_genes];
    let unique =
        round_robin.copied().filter(|&gene| !std::mem::replace(&mut is_selected[gene], true));
    Ok(unique.take(size).collect())
}

/// For each of `class_sets`, up to `size` genes in column order.
pub fn select_candidates(
    x: Matrix,
    class_sets: &[ClassRows],
    nuisance_variances: Option<&[f32]>,
    size: usize,
    runtime: &Runtime,
) -> Result<Vec<Vec<usize>>> {
    if x.n_cols() <= size || class_sets.is_empty() {
        return Ok(vec![(0..x.n_cols()).collect(); class_sets.len()]);
    }
    // The effects of a group take at most a third of the memory of `x`.
    let group_size = (x.n_rows() / (3 * class_sets[0].len())).max(1);
    let mut candidates = Vec::new();
    for group in class_sets.chunks(group_size) {
        let effects = compute_effects(x, group, nuisance_variances, runtime)?;
        candidates.extend(runtime.map(group.iter().enumerate(), |(index, classes)| {
            let blocks: Vec<_> = effects.iter().map(|block| &block[index]).collect();
            let mut genes = rank_genes(&blocks, classes, size, runtime)?;
            genes.sort_unstable();
            Ok(if genes.is_empty() { (0..size).collect() } else { genes })
        })?);
    }
    Ok(candidates)
}

/// `include`, then the `candidates` that are not duplicates of earlier genes.
pub fn build_pool(x: Matrix, include: &[usize], candidates: &[usize]) -> Vec<usize> {
    let mut pool = Vec::new();
    let mut buckets: HashMap<u32, Vec<usize>> = HashMap::new();
    for (index, &gene) in include.iter().chain(candidates).enumerate() {
        let update_hash = |hash: u32, value: &f32| hash.rotate_left(5) ^ value.to_bits();
        let bucket = buckets.entry(x.col(gene).iter().take(64).fold(0, update_hash)).or_default();
        let is_duplicate = |&other: &usize| other == gene || x.col(other) == x.col(gene);
        if index < include.len() || !bucket.iter().any(is_duplicate) {
            bucket.push(gene);
            pool.push(gene);
        }
    }
    pool
}

#[cfg(test)]
mod tests {
    #[test]
    fn top_genes_are_sorted_with_ties_broken_by_index() {
        let scores: Vec<f32> = (0..1000).map(|gene| (gene * 7 % 100) as f32).collect();
        assert_eq!(super::select_top_genes(&scores, 3), [57, 157, 257]);
        assert_eq!(super::select_top_genes(&[0.0, f32::NAN, 1.0, 2.0], 3), [3, 2]);
    }
}
