use std::ops::Range;

use ndarray::{Array2, s};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::linalg::{Columns, matmul_into, zeros};
use crate::simd::math::sigmoid;
use crate::{Matrix, Result, Runtime, ensure, vectorised};

/// Input weights are uniform on `±GAIN/√n_genes`, so that the variance of a node's input does not
/// depend on the number of z-scored genes. Biases are uniform on ±1.
const GAIN: f32 = 2.0;
const GENES_PER_BLOCK: usize = 512;
pub const MAX_HIDDEN_NODES: usize = 5_000;

/// A random hidden layer. Its weights are generated from the seed on demand, one block of genes at
/// a time, since the full weight matrix can be larger than the data.
pub struct HiddenLayer {
    n_genes: usize,
    n_hidden: usize,
    seed: u64,
}

impl HiddenLayer {
    pub fn new(n_genes: usize, n_hidden: usize, seed: u64) -> Result<Self> {
        let range = 1..=MAX_HIDDEN_NODES;
        ensure!(range.contains(&n_hidden), "n_hidden must be in {range:?}, not {n_hidden}");
        Ok(Self { n_genes, n_hidden, seed })
    }

    pub fn generate_biases(&self) -> Vec<f32> {
        self.sample_uniform(0, self.n_hidden, 1.0)
    }

    /// Nodes × genes, column-major. Only the scale of a gene's weights depends on `n_genes`.
    pub fn generate_weights(&self) -> Vec<f32> {
        self.generate_blocks().flat_map(|(_, weights)| weights).collect()
    }

    /// Each block's genes, and their weights.
    pub(super) fn generate_blocks(&self) -> impl Iterator<Item = (Range<usize>, Vec<f32>)> {
        let scale = GAIN / (self.n_genes as f32).sqrt();
        (0..self.n_genes).step_by(GENES_PER_BLOCK).map(move |start| {
            let genes = start..self.n_genes.min(start + GENES_PER_BLOCK);
            let weights = self.sample_uniform(start as u64 + 1, genes.len() * self.n_hidden, scale);
            (genes, weights)
        })
    }

    /// Uniform values on `±scale`, four from each random word.
    fn sample_uniform(&self, stream: u64, count: usize, scale: f32) -> Vec<f32> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(self.seed ^ stream.rotate_left(40));
        let mut bytes = vec![0; (2 * count).next_multiple_of(8)];
        rng.fill_bytes(&mut bytes);
        let to_uniform = |&pair| (f32::from(i16::from_le_bytes(pair)) + 0.5) * (scale / 32_768.0);
        bytes.as_chunks().0[..count].iter().map(to_uniform).collect()
    }

    /// Samples × nodes.
    pub fn compute_activations(&self, x: Matrix, runtime: &Runtime) -> Result<Array2<f32>> {
        ensure!(x.n_cols() == self.n_genes, "x must have {} columns", self.n_genes);
        let mut hidden = zeros(x.n_rows(), self.n_hidden);
        for (genes, weights) in self.generate_blocks() {
            runtime.check_cancelled()?;
            let weights = Matrix::new(&weights, self.n_hidden, genes.len())?.view();
            matmul_into(hidden.view_mut(), 1.0, x.view().slice(s![.., genes]), weights.t());
        }
        vectorised!(for (node, bias) in self.generate_biases().into_iter().enumerate() {
            for value in hidden.col_mut(node) {
                *value = sigmoid(*value + bias);
            }
        });
        Ok(hidden)
    }
}
