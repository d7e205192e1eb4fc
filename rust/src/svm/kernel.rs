//! Kernels in the solver's representation, `D = ½(Kᵢᵢ + Kⱼⱼ) − Kᵢⱼ`.
//!
//! `D` is half the squared distance in feature space. Since the multipliers sum to zero, `−D` gives
//! the same SVM as `K`, and it stays accurate in single precision when an RBF kernel is near 1.

use pulp::Simd;

use super::pairwise::PairwiseMatrix;

/// A kernel may compute rows lazily, since many samples never become support vectors.
pub trait Kernel {
    /// Updates row `i`.
    fn prepare_row<S: Simd>(&mut self, simd: S, i: usize);

    /// A prepared row, padded to full cache lines.
    fn row(&self, i: usize) -> &[f32];
}

impl Kernel for &PairwiseMatrix {
    #[inline(always)]
    fn prepare_row<S: Simd>(&mut self, _: S, _: usize) {}

    #[inline(always)]
    fn row(&self, i: usize) -> &[f32] {
        PairwiseMatrix::row(self, i)
    }
}

/// Adds `scale·(gene[j] − gene[i])²` to each `row[j]`.
#[inline(always)]
pub fn add_squared_differences<S: Simd>(
    simd: S,
    row: &mut [f32],
    gene: &[f32],
    i: usize,
    scale: f32,
) {
    let (origin, scale) = (simd.splat_f32s(gene[i]), simd.splat_f32s(scale));
    for (sum, &value) in S::as_mut_simd_f32s(row).0.iter_mut().zip(S::as_simd_f32s(gene).0) {
        let difference = simd.sub_f32s(value, origin);
        *sum = simd.mul_add_e_f32s(simd.mul_f32s(difference, difference), scale, *sum);
    }
}
