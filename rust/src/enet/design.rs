//! Products with the training rows of a matrix, which is read in place.
//!
//! With `P` the projection that zeroes the other rows and centres these, the design is `P·X`.
//! Since `(P·X)ᵀv = Xᵀ(P·v)`, only vectors are ever projected.

use pulp::Simd;

use crate::linalg::{LANES, LaneRow};
use crate::simd::{axpy, dot_f64, get_arch, sum_by};
use crate::{Matrix, vectorised};

/// A matrix entry. Arithmetic is always in double precision.
pub trait Element: Copy + Into<f64> + Sync {
    fn to_f64<'a>(column: &'a [Self], buffer: &'a mut Vec<f64>) -> &'a [f64];
}

impl Element for f64 {
    #[inline(always)]
    fn to_f64<'a>(column: &'a [f64], _: &'a mut Vec<f64>) -> &'a [f64] {
        column
    }
}

impl Element for f32 {
    #[inline(always)]
    fn to_f64<'a>(column: &'a [f32], buffer: &'a mut Vec<f64>) -> &'a [f64] {
        buffer.resize(column.len(), 0.0);
        for (out, &value) in buffer.iter_mut().zip(column) {
            *out = value.into();
        }
        buffer
    }
}

pub struct Design<'a, T> {
    pub x: Matrix<'a, T>,
    /// The number of training rows.
    pub n: f64,
    /// 1 on the training rows, 0 on the others.
    mask: Vec<f64>,
    fit_intercept: bool,
}

impl<'a, T: Element> Design<'a, T> {
    pub fn new(x: Matrix<'a, T>, rows: &[usize], fit_intercept: bool) -> Self {
        let mut mask = vec![0.0; x.n_rows()];
        rows.iter().for_each(|&row| mask[row] = 1.0);
        Self { x, n: mask.iter().sum(), mask, fit_intercept }
    }

    /// `v ← P·v`.
    #[inline(always)]
    pub fn project(&self, v: &mut [f64]) {
        v.iter_mut().zip(&self.mask).for_each(|(v, mask)| *v *= mask);
        if self.fit_intercept {
            let mean = sum_by(v, |v| v) / self.n;
            axpy(v, -mean, &self.mask);
        }
    }

    /// `P·Σ weight·column`.
    pub fn combine_genes(&self, genes: &[usize], weights: &[f64]) -> Vec<f64> {
        let mut sum = vec![0.0; self.x.n_rows()];
        let ((chunks, tail), (chunk_weights, tail_weights)) =
            (genes.as_chunks::<4>(), weights.as_chunks::<4>());
        vectorised!({
            for (genes, &[wa, wb, wc, wd]) in chunks.iter().zip(chunk_weights) {
                let [a, b, c, d] = genes.map(|gene| self.x.col(gene));
                for ((((sum, &a), &b), &c), &d) in sum.iter_mut().zip(a).zip(b).zip(c).zip(d) {
                    *sum += (wa * a.into() + wb * b.into()) + (wc * c.into() + wd * d.into());
                }
            }
            for (&gene, weight) in tail.iter().zip(tail_weights) {
                for (sum, &value) in sum.iter_mut().zip(self.x.col(gene)) {
                    *sum += weight * value.into();
                }
            }
            self.project(&mut sum);
        });
        sum
    }

    /// Interleaves up to `LANES` vectors, each multiplied by its scale.
    pub fn interleave_vectors(&self, scaled: &[(impl AsRef<[f64]>, f64)]) -> Vec<LaneRow> {
        let mut block = vec![LaneRow::default(); self.x.n_rows()];
        for (lane, (vector, scale)) in scaled.iter().enumerate() {
            for (row, value) in block.iter_mut().zip(vector.as_ref()) {
                row.0[lane] = scale * value;
            }
        }
        block
    }
}

/// `columnᵀv / n` for each gene. `v` is already projected.
#[pulp::with_simd(correlate_genes = get_arch())]
#[inline(always)]
pub fn correlate_genes_simd<S: Simd, T: Element>(
    simd: S,
    design: &Design<'_, T>,
    genes: &[usize],
    v: &[f64],
) -> Vec<f64> {
    let (mut products, mut buffer) = (Vec::with_capacity(genes.len()), Vec::new());
    let scale = design.n.recip();
    for &gene in genes {
        products.push(scale * dot_f64(simd, T::to_f64(design.x.col(gene), &mut buffer), v));
    }
    products
}

/// `columnᵀv` for each gene and each of the projected vectors in `block`.
#[pulp::with_simd(multiply_lanes = get_arch())]
#[inline(always)]
pub fn multiply_lanes_simd<S: Simd, T: Element>(
    simd: S,
    x: Matrix<'_, T>,
    genes: &[usize],
    block: &[LaneRow],
) -> Vec<LaneRow> {
    // Eight or twelve accumulator registers hide the latency of a multiply-add.
    if S::F64_LANES >= LANES {
        multiply_tiled::<S, T, 8>(simd, x, genes, block)
    } else {
        multiply_tiled::<S, T, 6>(simd, x, genes, block)
    }
}

#[inline(always)]
fn multiply_tiled<S: Simd, T: Element, const TILE: usize>(
    simd: S,
    x: Matrix<T>,
    genes: &[usize],
    block: &[LaneRow],
) -> Vec<LaneRow> {
    let mut products = Vec::with_capacity(genes.len() + TILE);
    let mut buffers = [const { Vec::new() }; TILE];
    for tile in genes.chunks(TILE) {
        let mut columns: [&[f64]; TILE] = [&[]; TILE];
        for (k, buffer) in buffers.iter_mut().enumerate() {
            let column = T::to_f64(x.col(tile[k.min(tile.len() - 1)]), buffer);
            columns[k] = &column[..block.len()];
        }
        let mut sums = [[simd.splat_f64s(0.0); LANES]; TILE];
        for (i, row) in block.iter().enumerate() {
            let row = S::as_simd_f64s(&row.0).0;
            for k in 0..TILE {
                let value = simd.splat_f64s(columns[k][i]);
                for vector in 0..LANES / S::F64_LANES {
                    sums[k][vector] = simd.mul_add_e_f64s(value, row[vector], sums[k][vector]);
                }
            }
        }
        for sum in sums {
            let mut lanes = LaneRow::default();
            S::as_mut_simd_f64s(&mut lanes.0).0.copy_from_slice(&sum[..LANES / S::F64_LANES]);
            products.push(lanes);
        }
    }
    products.truncate(genes.len());
    products
}
