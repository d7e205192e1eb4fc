//! A Cholesky factorisation `L·Lᵀ = M` that supports appending and removing rows and columns.

use ndarray::ArrayView2;
use pulp::Simd;

use super::aligned::{LANES, LaneRow};
use crate::simd::{axpy, dot_f64, get_arch};
use crate::vectorised;

#[derive(Default)]
pub struct Cholesky {
    /// The subdiagonal part of each column of `L`.
    columns: Vec<Vec<f64>>,
    /// The reciprocals of the diagonal.
    inverse_pivots: Vec<f64>,
}

impl Cholesky {
    /// The factor of `gram + ridge·I`, from its upper triangle.
    pub fn from_gram(gram: ArrayView2<f64>, ridge: f64) -> Self {
        let mut factor = Self::default();
        for start in (0..gram.ncols()).step_by(LANES) {
            let end = gram.ncols().min(start + LANES);
            let mut border = vec![LaneRow::default(); end];
            for j in start..end {
                for (i, row) in border.iter_mut().enumerate() {
                    row.0[j - start] = gram[(i.min(j), i.max(j))];
                }
            }
            factor.append(&mut border, &[ridge; LANES][..end - start]);
        }
        factor
    }

    /// Extends `M` by one column per lane of `border`, whose last rows are the new rows.
    ///
    /// `ridges` is added to the new diagonal. Since `M` is positive semidefinite without it, it is
    /// also a lower bound of the squared pivots, which rounding could otherwise make negative.
    pub fn append(&mut self, border: &mut [LaneRow], ridges: &[f64]) {
        append_columns(self, border, ridges);
    }

    /// Removes row and column `index` of `M`, by Givens rotations of the later columns of `L`.
    pub fn remove(&mut self, index: usize) {
        let mut removed = self.columns.remove(index);
        self.inverse_pivots.remove(index);
        for (j, column) in self.columns[..index].iter_mut().enumerate() {
            column.remove(index - j - 1);
        }
        let trailing = self.columns[index..].iter_mut().zip(&mut self.inverse_pivots[index..]);
        vectorised!(for (j, (column, pivot)) in trailing.enumerate() {
            let tangent = removed[j] * *pivot;
            let cosine = (1.0 + tangent * tangent).sqrt().recip();
            let sine = tangent * cosine;
            *pivot *= cosine;
            for (entry, residual) in column.iter_mut().zip(&mut removed[j + 1..]) {
                (*entry, *residual) =
                    (cosine * *entry + sine * *residual, cosine * *residual - sine * *entry);
            }
        });
    }

    /// `b ← M⁻¹·b`.
    pub fn solve(&self, b: &mut [f64]) {
        substitute(self, b);
    }
}

#[pulp::with_simd(append_columns = get_arch())]
#[inline(always)]
fn append_columns_simd<S: Simd>(
    simd: S,
    factor: &mut Cholesky,
    border: &mut [LaneRow],
    ridges: &[f64],
) {
    let Cholesky { columns, inverse_pivots } = factor;
    let n_existing = columns.len();
    for j in 0..n_existing + ridges.len() {
        if let Some(lane) = j.checked_sub(n_existing) {
            inverse_pivots.push((border[j].0[lane].max(0.0) + ridges[lane]).sqrt().recip());
            columns.push(vec![]);
        }
        let solved = border[j].0.map(|value| value * inverse_pivots[j]);
        columns[j].extend_from_slice(&solved[(j + 1).saturating_sub(n_existing)..ridges.len()]);
        // Auto-vectorisation would work across rows, with slow gathers.
        let solved = S::as_simd_f64s(&solved).0;
        for (row, &entry) in border[j + 1..].iter_mut().zip(&columns[j]) {
            let entry = simd.splat_f64s(-entry);
            for (vector, &value) in S::as_mut_simd_f64s(&mut row.0).0.iter_mut().zip(solved) {
                *vector = simd.mul_add_e_f64s(entry, value, *vector);
            }
        }
    }
}

/// Forward and backward substitution.
#[pulp::with_simd(substitute = get_arch())]
#[inline(always)]
fn substitute_simd<S: Simd>(simd: S, factor: &Cholesky, b: &mut [f64]) {
    let Cholesky { columns, inverse_pivots } = factor;
    for (j, column) in columns.iter().enumerate() {
        b[j] *= inverse_pivots[j];
        let solved = b[j];
        axpy(&mut b[j + 1..], -solved, column);
    }
    for (j, column) in columns.iter().enumerate().rev() {
        b[j] = (b[j] - dot_f64(simd, column, &b[j + 1..])) * inverse_pivots[j];
    }
}
