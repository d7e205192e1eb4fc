use ndarray::{ArrayView2, ShapeBuilder};

use crate::{ensure, error::Result};

/// A borrowed samples × genes matrix in which each gene is contiguous.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a, T = f32> {
    values: &'a [T],
    n_rows: usize,
    n_cols: usize,
}

impl<'a, T: Copy> Matrix<'a, T> {
    pub fn new(values: &'a [T], n_rows: usize, n_cols: usize) -> Result<Self> {
        ensure!(n_rows > 0 && n_cols > 0, "the {n_rows} x {n_cols} matrix is empty");
        check_length("values", values, n_rows.saturating_mul(n_cols))?;
        Ok(Self { values, n_rows, n_cols })
    }

    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    pub fn n_cols(&self) -> usize {
        self.n_cols
    }

    pub fn values(&self) -> &'a [T] {
        self.values
    }

    #[inline(always)]
    pub fn col(&self, j: usize) -> &'a [T] {
        &self.values[j * self.n_rows..][..self.n_rows]
    }

    pub fn view(&self) -> ArrayView2<'a, T> {
        ArrayView2::from_shape((self.n_rows, self.n_cols).f(), self.values).expect("checked in new")
    }

    pub fn check_rows(&self, rows: &[usize]) -> Result<()> {
        check_indices("row", rows, self.n_rows)
    }

    pub fn check_cols(&self, cols: &[usize]) -> Result<()> {
        check_indices("column", cols, self.n_cols)
    }

    /// Requires one entry per row in the argument `name`.
    pub fn check_length<U>(&self, name: &str, entries: &[U]) -> Result<()> {
        check_length(name, entries, self.n_rows)
    }
}

pub fn check_indices(axis: &str, indices: &[usize], len: usize) -> Result<()> {
    for &index in indices {
        ensure!(index < len, "{axis} index {index} is out of range 0..{len}");
    }
    Ok(())
}

pub fn check_length<T>(name: &str, entries: &[T], expected: usize) -> Result<()> {
    ensure!(entries.len() == expected, "{name} has length {}, expected {expected}", entries.len());
    Ok(())
}
