//! Finds the gene of minimum weight, `√Σ (xᵀβ)²` over linear SVMs, without computing all weights.
//!
//! Genes are stored in nested tiers, each the lower-weight half of its parent. By Cauchy-Schwarz a
//! cached weight is within `|x|·|Δβ|` of its current value, so the genes outside a tier are
//! recomputed only when that bound allows one of them to be the minimum.

use std::ops::Range;

use pulp::Simd;

use super::pairwise::PaddedGenes;
use super::smo::Smo;
use crate::Matrix;
use crate::linalg::{AlignedBuffer, LINE_LEN, allocate_padded};
use crate::simd::dot_f32;

const MIN_TIER_SIZE: usize = 24;

/// The genes between the parent tier's start and `start` had weights of at least `floor`.
struct Tier {
    start: usize,
    floor: f32,
    /// The multipliers with which those weights were computed.
    betas: Vec<f32>,
}

pub struct GeneWeights<'a> {
    genes: PaddedGenes<'a>,
    max_gene_norm: f32,
    /// The concatenated multipliers of all SVMs, each padded to `stride`.
    betas: AlignedBuffer,
    previous: Vec<f32>,
    stride: usize,
    /// The cached weight and column of each remaining gene. Inner tiers come later.
    remaining: Vec<(f32, u32)>,
    tiers: Vec<Tier>,
}

impl<'a> GeneWeights<'a> {
    #[inline(always)]
    pub fn new<S: Simd>(simd: S, x: Matrix<'a>, n_svms: usize, include: &[usize]) -> Self {
        let mut is_included = vec![false; x.n_cols()];
        include.iter().for_each(|&gene| is_included[gene] = true);
        let mut max_squared_norm = 0.0_f32;
        for gene in 0..x.n_cols() {
            max_squared_norm = max_squared_norm.max(dot_f32(simd, x.col(gene), x.col(gene)));
        }
        let stride = x.n_rows().next_multiple_of(LINE_LEN);
        let genes = (0..x.n_cols()).filter(|&gene| !is_included[gene]);
        Self {
            genes: PaddedGenes::new(x),
            previous: vec![0.0; n_svms * stride],
            max_gene_norm: max_squared_norm.sqrt(),
            betas: allocate_padded(n_svms * stride),
            stride,
            remaining: genes.map(|gene| (0.0, gene as u32)).collect(),
            tiers: Vec::new(),
        }
    }

    /// In ascending order.
    pub fn list_remaining_genes(&self) -> Vec<usize> {
        let mut genes: Vec<_> = self.remaining.iter().map(|&(_, gene)| gene as usize).collect();
        genes.sort_unstable();
        genes
    }

    #[inline(always)]
    pub fn update_multipliers(&mut self, svms: &[Smo]) {
        self.previous.copy_from_slice(&self.betas);
        for (row, svm) in self.betas.chunks_exact_mut(self.stride).zip(svms) {
            for (out, &beta) in row.iter_mut().zip(svm.beta()) {
                *out = beta as f32;
            }
        }
    }

    /// `xᵀβ` of one gene in one SVM.
    #[inline(always)]
    pub fn compute_coefficient<S: Simd>(&self, simd: S, gene: usize, svm: usize) -> f32 {
        let [dot] = compute_dots(simd, self.genes.get(gene), &self.betas[svm * self.stride..]);
        dot
    }

    /// Recomputes the weights of `remaining[range]`, and returns their minimum.
    #[inline(always)]
    fn update_weights<S: Simd>(&mut self, simd: S, range: Range<usize>) -> f32 {
        let mut min_weight = f32::INFINITY;
        for (weight, gene) in &mut self.remaining[range] {
            let (gene, mut sum) = (self.genes.get(*gene as usize), 0.0);
            let mut betas = &*self.betas;
            while betas.len() >= 4 * self.stride {
                sum += compute_dots::<S, 4>(simd, gene, betas).map(square).iter().sum::<f64>();
                betas = &betas[4 * self.stride..];
            }
            while !betas.is_empty() {
                sum += square(compute_dots::<S, 1>(simd, gene, betas)[0]);
                betas = &betas[self.stride..];
            }
            *weight = sum.sqrt() as f32;
            min_weight = if *weight < min_weight { *weight } else { min_weight };
        }
        min_weight
    }

    /// The start index of the tier at `depth`; depth 0 holds all genes.
    fn get_tier_start(&self, depth: usize) -> usize {
        depth.checked_sub(1).map_or(0, |k| self.tiers[k].start)
    }

    /// An upper bound of the change of any weight since the multipliers were `reference`.
    #[inline(always)]
    fn bound_weight_change<S: Simd>(&self, simd: S, reference: &[f32]) -> f32 {
        let mut squared_change = simd.splat_f32s(0.0);
        let (betas, reference) = (S::as_simd_f32s(&self.betas).0, S::as_simd_f32s(reference).0);
        for (&current, &reference) in betas.iter().zip(reference) {
            let change = simd.sub_f32s(current, reference);
            squared_change = simd.mul_add_e_f32s(change, change, squared_change);
        }
        self.max_gene_norm * simd.reduce_sum_f32s(squared_change).sqrt()
    }

    /// Removes and returns the gene of minimum weight. At least one gene must remain.
    #[inline(always)]
    pub fn pop_min_weight_gene<S: Simd>(&mut self, simd: S) -> usize {
        while self.tiers.pop_if(|tier| tier.start >= self.remaining.len()).is_some() {}
        let inner_start = self.get_tier_start(self.tiers.len());
        let mut min_weight = self.update_weights(simd, inner_start..self.remaining.len());
        for (depth, tier) in self.tiers.iter().enumerate() {
            if tier.floor - self.bound_weight_change(simd, &tier.betas) <= min_weight {
                let stale = self.get_tier_start(depth)..inner_start;
                self.tiers.truncate(depth);
                min_weight = min_weight.min(self.update_weights(simd, stale));
                break;
            }
        }
        // A new tier must stay valid after a multiplier change as large as the previous one.
        let threshold = min_weight + self.bound_weight_change(simd, &self.previous);
        let mut start = self.get_tier_start(self.tiers.len());
        loop {
            let genes = &mut self.remaining[start..];
            let n_outer = genes.len() / 2;
            let n_above: u32 = genes.iter().map(|&(weight, _)| u32::from(weight > threshold)).sum();
            if n_outer < MIN_TIER_SIZE || n_above as usize <= n_outer {
                break;
            }
            let (floor, _) = *genes.select_nth_unstable_by_key(n_outer, elimination_key).1;
            start += n_outer + 1;
            self.tiers.push(Tier { start, floor, betas: self.betas.to_vec() });
        }
        let minima = (start..self.remaining.len()).filter(|&k| self.remaining[k].0 == min_weight);
        let index = minima.max_by_key(|&k| self.remaining[k].1);
        self.remaining.swap_remove(index.unwrap_or(start)).1 as usize
    }

    /// Removes and returns the `count` genes of lowest weight, in ascending order of weight.
    #[inline(always)]
    pub fn pop_min_weight_genes<S: Simd>(&mut self, simd: S, count: usize) -> Vec<usize> {
        self.tiers.clear();
        self.update_weights(simd, 0..self.remaining.len());
        let start = self.remaining.len() - count;
        self.remaining.select_nth_unstable_by_key(start, elimination_key);
        self.remaining[start..].sort_unstable_by_key(elimination_key);
        self.remaining.drain(start..).rev().map(|(_, gene)| gene as usize).collect()
    }
}

/// Larger for the gene that is eliminated first: the lower weight, then the higher column.
#[inline(always)]
fn elimination_key(&(weight, gene): &(f32, u32)) -> u64 {
    u64::from(!weight.to_bits()) << 32 | u64::from(gene)
}

#[inline(always)]
fn square(value: f32) -> f64 {
    f64::from(value) * f64::from(value)
}

/// The dot products of a padded gene with the multipliers of the first `N` SVMs in `betas`.
#[inline(always)]
fn compute_dots<S: Simd, const N: usize>(simd: S, gene: &[f32], betas: &[f32]) -> [f32; N] {
    let (gene, betas) = (S::as_simd_f32s(gene).0, S::as_simd_f32s(betas).0);
    let betas: [_; N] = std::array::from_fn(|k| &betas[k * gene.len()..][..gene.len()]);
    let mut sums = [simd.splat_f32s(0.0); N];
    for (i, &values) in gene.iter().enumerate() {
        for k in 0..N {
            sums[k] = simd.mul_add_e_f32s(values, betas[k][i], sums[k]);
        }
    }
    let mut dots = [0.0; N];
    for k in 0..N {
        dots[k] = simd.reduce_sum_f32s(sums[k]);
    }
    dots
}
