use std::ops::Range;

use pulp::Simd;

use crate::simd::get_arch;
use crate::{Matrix, Result, Runtime};

pub const GENES_PER_TASK: usize = 2048;

/// Selected rows of a matrix, with each gene's scaling `(value − centre)·scale`.
pub struct ScaledGenes<'a> {
    pub x: Matrix<'a>,
    pub rows: &'a [usize],
    is_contiguous: bool,
    /// Each gene's centre and scale. The scale is `1 / range`, or 0 for a constant gene.
    pub scalings: Vec<(f32, f32)>,
}

impl<'a> ScaledGenes<'a> {
    pub fn new(x: Matrix<'a>, rows: &'a [usize], runtime: &Runtime) -> Result<Self> {
        let is_contiguous = rows.array_windows().all(|&[row, next]| next == row + 1);
        let genes = Self { x, rows, is_contiguous, scalings: Vec::new() };
        let task = |cols| Ok(compute_scalings(&genes, cols));
        Ok(Self { scalings: runtime.map_ranges(x.n_cols(), GENES_PER_TASK, task)?, ..genes })
    }

    /// The unscaled values of `gene` for `out.len()` samples, starting at `first`.
    #[inline(always)]
    pub fn read_values<'b>(&'b self, gene: usize, first: usize, out: &'b mut [f32]) -> &'b [f32] {
        let column = self.x.col(gene);
        if self.is_contiguous {
            return &column[self.rows[first]..][..out.len()];
        }
        for (value, &row) in out.iter_mut().zip(&self.rows[first..]) {
            *value = column[row];
        }
        out
    }
}

#[pulp::with_simd(compute_scalings = get_arch())]
#[inline(always)]
fn compute_scalings_simd<S: Simd>(
    simd: S,
    genes: &ScaledGenes<'_>,
    cols: Range<usize>,
) -> Vec<(f32, f32)> {
    let mut buffer = vec![0.0; genes.rows.len()];
    let mut scalings = Vec::with_capacity(GENES_PER_TASK);
    for gene in cols {
        let values = genes.read_values(gene, 0, &mut buffer);
        let (vectors, mut tail) = S::as_simd_f32s(values);
        let mut start = simd.splat_f32s(values[0]);
        if !vectors.is_empty() {
            (start, tail) = (S::as_simd_f32s(&values[values.len() - S::F32_LANES..]).0[0], &[]);
        }
        let (mut low, mut high) = (start, start);
        for &vector in vectors {
            (low, high) = (simd.min_f32s(low, vector), simd.max_f32s(high, vector));
        }
        let low = tail.iter().fold(simd.reduce_min_f32s(low), |a, &b| a.min(b));
        let high = tail.iter().fold(simd.reduce_max_f32s(high), |a, &b| a.max(b));
        let scale = 1.0 / (high - low);
        // Centring near 0, the mean of a z-scored gene, minimises the rounding error of sums.
        scalings.push((high.min(0.0).max(low), if scale.is_finite() { scale } else { 0.0 }));
    }
    scalings
}
