//! Samples × samples matrices: squared distances, and the kernels derived from them.

use pulp::Simd;

use crate::linalg::{AlignedBuffer, LINE_LEN, allocate_padded};
use crate::simd::{get_arch, math::one_minus_exp};
use crate::{Matrix, Result, Runtime, vectorised};

/// Genes packed at a time. Two panels fit in the L1 cache.
const GENES_PER_BLOCK: usize = 192;

/// A matrix whose columns can be read in full cache lines. The padding values are unspecified.
pub struct PaddedGenes<'a> {
    x: Matrix<'a>,
    /// A zero-padded copy of the last columns. Other columns are padded by their successors.
    tail: Vec<f32>,
    tail_start: usize,
}

impl<'a> PaddedGenes<'a> {
    pub fn new(x: Matrix<'a>) -> Self {
        let tail_start = x.values().len().saturating_sub(x.n_rows() + LINE_LEN);
        Self { x, tail: [&x.values()[tail_start..], &[0.0; LINE_LEN]].concat(), tail_start }
    }

    #[inline(always)]
    pub fn get(&self, gene: usize) -> &[f32] {
        let start = gene * self.x.n_rows();
        let values = match start.checked_sub(self.tail_start) {
            Some(start) => &self.tail[start..],
            None => &self.x.values()[start..],
        };
        &values[..self.x.n_rows().next_multiple_of(LINE_LEN)]
    }
}

/// A square matrix whose rows are padded to full cache lines.
pub struct PairwiseMatrix {
    values: AlignedBuffer,
    stride: usize,
}

impl PairwiseMatrix {
    pub fn zeros(n: usize) -> Self {
        let stride = n.next_multiple_of(LINE_LEN);
        Self { values: allocate_padded(stride * stride), stride }
    }

    #[inline(always)]
    pub fn row(&self, i: usize) -> &[f32] {
        &self.values[i * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, i: usize) -> &mut [f32] {
        &mut self.values[i * self.stride..][..self.stride]
    }

    /// The submatrix of the samples `rows`.
    pub fn select_samples(&self, rows: &[usize]) -> Self {
        let mut matrix = Self::zeros(rows.len());
        for (k, &i) in rows.iter().enumerate() {
            let source = self.row(i);
            matrix.row_mut(k).iter_mut().zip(rows).for_each(|(out, &j)| *out = source[j]);
        }
        matrix
    }

    /// Copies the blocks below the diagonal to their transposed positions.
    fn symmetrise(&mut self) {
        let (stride, values) = (self.stride, &mut *self.values);
        for top in (0..stride).step_by(LINE_LEN) {
            for left in (0..top).step_by(LINE_LEN) {
                for j in left..left + LINE_LEN {
                    for i in top..top + LINE_LEN {
                        values[j * stride + i] = values[i * stride + j];
                    }
                }
            }
        }
    }

    /// Converts distances to a kernel in place, as `set_rbf` does.
    pub fn into_rbf(mut self, gamma: f64) -> Self {
        let (values, gamma) = (&mut *self.values, gamma as f32);
        vectorised!(for value in values {
            *value = one_minus_exp(gamma * *value);
        });
        self
    }

    /// Assigns `1 − exp(−gamma·distances)`, the solver's representation of an RBF kernel.
    pub fn set_rbf(&mut self, distances: &Self, gamma: f64) {
        let (out, distances, gamma) = (&mut *self.values, &*distances.values, gamma as f32);
        vectorised!(for (out, &distance) in out.iter_mut().zip(distances) {
            *out = one_minus_exp(gamma * distance);
        });
    }
}

/// `Σ (a − b)²` over `cols`, for each pair of `rows`.
///
/// The dot-product formula would lose the small distances that matter at a large gamma.
pub fn compute_distances(
    x: Matrix,
    rows: &[usize],
    cols: &[usize],
    runtime: &Runtime,
) -> Result<PairwiseMatrix> {
    let mut matrix = PairwiseMatrix::zeros(rows.len());
    let stride = matrix.stride;
    let mut packed = allocate_padded(stride * GENES_PER_BLOCK.min(cols.len()));
    for genes in cols.chunks(GENES_PER_BLOCK) {
        runtime.check_cancelled()?;
        let panel_len = genes.len() * LINE_LEN;
        for (g, &gene) in genes.iter().enumerate() {
            let gene = x.col(gene);
            for (panel, rows) in packed.chunks_mut(panel_len).zip(rows.chunks(LINE_LEN)) {
                for (slot, &row) in panel[g * LINE_LEN..][..LINE_LEN].iter_mut().zip(rows) {
                    *slot = gene[row];
                }
            }
        }
        for (band, out) in matrix.values.chunks_mut(LINE_LEN * stride).enumerate() {
            let row_panel = &packed[band * panel_len..][..panel_len];
            add_distances(row_panel, &packed[..(band + 1) * panel_len], out);
        }
    }
    matrix.symmetrise();
    Ok(matrix)
}

/// Adds the squared distances between the samples of `row_panel` and of `column_panels` to the rows
/// `out`. A panel holds one cache line of samples per gene.
#[pulp::with_simd(add_distances = get_arch())]
#[inline(always)]
fn add_distances_simd<S: Simd>(simd: S, row_panel: &[f32], column_panels: &[f32], out: &mut [f32]) {
    const TILE: usize = 8;
    let n_vectors = LINE_LEN / S::F32_LANES;
    let (panel_len, row_panel) = (row_panel.len(), row_panel.as_chunks::<LINE_LEN>().0);
    let out = S::as_mut_simd_f32s(out).0;
    let stride = out.len() / LINE_LEN;
    for (panel, columns) in column_panels.chunks_exact(panel_len).enumerate() {
        let columns = S::as_simd_f32s(columns).0;
        for vector in 0..n_vectors {
            for first in [0, TILE] {
                let mut sums = [simd.splat_f32s(0.0); TILE];
                for (rows, columns) in row_panel.iter().zip(columns.chunks_exact(n_vectors)) {
                    for k in 0..TILE {
                        let delta =
                            simd.sub_f32s(columns[vector], simd.splat_f32s(rows[first + k]));
                        sums[k] = simd.mul_add_e_f32s(delta, delta, sums[k]);
                    }
                }
                for (k, sum) in sums.into_iter().enumerate() {
                    let out = &mut out[(first + k) * stride + panel * n_vectors + vector];
                    *out = simd.add_f32s(*out, sum);
                }
            }
        }
    }
}
