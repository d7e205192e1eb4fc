//! Columns of a covariance matrix `FᵀF`, computed on demand: a search reads few of them.

use ndarray::Array2;
use pulp::Simd;

use crate::linalg::{Columns, LINE_LEN, interleave_columns};
use crate::simd::get_arch;
use crate::vectorised;

/// The columns computed in one pass over `F`. Their sums fill the vector registers.
const BATCH_SIZE: usize = 6;

pub struct CovarianceColumns {
    /// The rows of `F`, for each tile of `LINE_LEN` genes.
    tiles: Vec<[f32; LINE_LEN]>,
    n_rows: usize,
    /// Empty unless computed in advance.
    columns: Vec<Vec<f32>>,
}

impl CovarianceColumns {
    pub fn new(factor: Array2<f32>) -> Self {
        let (n_rows, n_genes) = factor.dim();
        let genes: Vec<&[f32]> = (0..n_genes).map(|g| factor.col(g)).collect();
        let mut tiles = vec![[0.0; LINE_LEN]; n_rows * n_genes.div_ceil(LINE_LEN)];
        vectorised!(for (genes, tile) in genes.chunks(LINE_LEN).zip(tiles.chunks_mut(n_rows)) {
            interleave_columns(genes, tile.as_flattened_mut(), LINE_LEN);
        });
        Self { tiles, n_rows, columns: vec![Vec::new(); n_genes] }
    }

    /// The column of `gene`. Those with the lowest `costs` are expected to be requested next.
    pub fn take_column(&mut self, gene: usize, costs: &[f32]) -> Vec<f32> {
        if self.columns[gene].is_empty() {
            let mut batch = [(f32::INFINITY, gene); BATCH_SIZE];
            for (other, &cost) in costs.iter().enumerate() {
                if cost < batch[BATCH_SIZE - 1].0 && other != gene && self.columns[other].is_empty()
                {
                    batch[BATCH_SIZE - 1] = (cost, other);
                    batch[1..].sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
                }
            }
            self.compute_columns(batch.map(|(_, gene)| gene));
        }
        std::mem::take(&mut self.columns[gene])
    }

    fn compute_columns(&mut self, genes: [usize; BATCH_SIZE]) {
        let get_entry =
            |i: usize, g: usize| self.tiles[g / LINE_LEN * self.n_rows + i][g % LINE_LEN];
        let weights: Vec<_> = (0..self.n_rows).map(|i| genes.map(|g| get_entry(i, g))).collect();
        let tiles: Vec<_> =
            self.tiles.chunks(self.n_rows).map(|tile| multiply_tile(tile, &weights)).collect();
        for (k, gene) in genes.into_iter().enumerate() {
            let lines: Vec<_> = tiles.iter().map(|sums| sums[k]).collect();
            let mut column = lines.into_flattened();
            column.truncate(self.columns.len());
            self.columns[gene] = column;
        }
    }
}

#[pulp::with_simd(multiply_tile = get_arch())]
#[inline(always)]
fn multiply_tile_simd<S: Simd>(
    simd: S,
    tile: &[[f32; LINE_LEN]],
    weights: &[[f32; BATCH_SIZE]],
) -> [[f32; LINE_LEN]; BATCH_SIZE] {
    let mut sums = [[0.0; LINE_LEN]; BATCH_SIZE];
    for (row, weights) in tile.iter().zip(weights) {
        for (sums, &weight) in sums.iter_mut().zip(weights) {
            let weight = simd.splat_f32s(weight);
            for (sum, &value) in S::as_mut_simd_f32s(sums).0.iter_mut().zip(S::as_simd_f32s(row).0)
            {
                *sum = simd.mul_add_e_f32s(weight, value, *sum);
            }
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::from_fn;

    #[test]
    fn columns_match_the_full_product_in_any_order() {
        let factor = from_fn(11, 37, |i, j| ((i * (j + 1)) as f32).sin());
        let expected = factor.t().dot(&factor);
        let costs: Vec<f32> = (0..37).map(|gene| (gene * 5 % 37) as f32).collect();
        let mut covariance = CovarianceColumns::new(factor);
        for gene in (0..37).rev() {
            let column = ndarray::Array1::from(covariance.take_column(gene, &costs));
            assert!((column - expected.column(gene)).iter().all(|error| error.abs() < 1e-5));
        }
    }
}
