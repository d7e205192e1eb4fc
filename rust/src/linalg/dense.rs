//! Products of small column-major matrices, computed by `ndarray`.

use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, LinalgScalar, ShapeBuilder, s};

use super::cholesky::Cholesky;
use crate::{Result, Runtime};

/// Rows accumulated into a Gram matrix between two cancellation checks.
const GRAM_BLOCK_ROWS: usize = 256;
/// Columns of a Gram matrix computed together, down to the diagonal.
const GRAM_BAND_COLUMNS: usize = 128;

/// Slice access to the columns of a column-major array.
pub trait Columns<T> {
    fn col(&self, j: usize) -> &[T];
    fn col_mut(&mut self, j: usize) -> &mut [T];
}

impl<T> Columns<T> for Array2<T> {
    #[inline(always)]
    fn col(&self, j: usize) -> &[T] {
        self.column(j).to_slice().expect("columns are contiguous")
    }

    #[inline(always)]
    fn col_mut(&mut self, j: usize) -> &mut [T] {
        self.column_mut(j).into_slice().expect("columns are contiguous")
    }
}

pub fn zeros<T: LinalgScalar>(n_rows: usize, n_cols: usize) -> Array2<T> {
    Array2::zeros((n_rows, n_cols).f())
}

pub fn from_fn<T>(n_rows: usize, n_cols: usize, entry: impl Fn(usize, usize) -> T) -> Array2<T> {
    Array2::from_shape_fn((n_cols, n_rows), |(j, i)| entry(i, j)).reversed_axes()
}

/// `out ← a·b + out_scale·out`.
pub fn matmul_into<T: LinalgScalar>(
    out: ArrayViewMut2<T>,
    out_scale: T,
    a: ArrayView2<T>,
    b: ArrayView2<T>,
) {
    // `matrixmultiply` writes row by row, so the transposed product has contiguous output.
    general_mat_mul(T::one(), &b.t(), &a.t(), out_scale, &mut out.reversed_axes());
}

pub fn matmul<T: LinalgScalar>(a: ArrayView2<T>, b: ArrayView2<T>) -> Array2<T> {
    let mut out = zeros(a.nrows(), b.ncols());
    matmul_into(out.view_mut(), T::zero(), a, b);
    out
}

/// The upper triangle of `aᵀ·a`. Entries below the diagonal are unspecified.
pub fn compute_gram<T: LinalgScalar>(a: ArrayView2<T>, runtime: &Runtime) -> Result<Array2<T>> {
    let n = a.ncols();
    let mut out = zeros(n, n);
    for start in (0..n).step_by(GRAM_BAND_COLUMNS) {
        let end = n.min(start + GRAM_BAND_COLUMNS);
        let mut band = out.slice_mut(s![..end, start..end]);
        for block in a.axis_chunks_iter(Axis(0), GRAM_BLOCK_ROWS) {
            runtime.check_cancelled()?;
            let (lhs, rhs) = (block.slice(s![.., ..end]), block.slice(s![.., start..end]));
            matmul_into(band.view_mut(), T::one(), lhs.t(), rhs);
        }
    }
    Ok(out)
}

/// `(gram + ridge·I)⁻¹·rhs`, from the upper triangle of `gram`.
pub fn solve_ridge(gram: &Array2<f64>, ridge: f64, mut rhs: Array2<f64>) -> Array2<f64> {
    let factor = Cholesky::from_gram(gram.view(), ridge);
    (0..rhs.ncols()).for_each(|j| factor.solve(rhs.col_mut(j)));
    rhs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ridge_solution_has_zero_residual() {
        let a = from_fn(300, 259, |i, j| ((i * (j + 1)) as f64).sin());
        let (gram, rhs) = (
            compute_gram(a.view(), &Runtime::serial()).unwrap(),
            from_fn(259, 2, |i, j| (i + j) as f64),
        );
        let solution = solve_ridge(&gram, 0.5, rhs.clone());
        let residuals = a.t().dot(&a.dot(&solution)) + 0.5 * solution - rhs;
        assert!(residuals.iter().all(|residual| residual.abs() < 1e-8));
    }
}
