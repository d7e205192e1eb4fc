//! The cross-validated accuracy of an ELM on each of many gene subsets.

use std::sync::{Mutex, PoisonError};

use super::batch;
use super::dataset::{FoldedDataset, PackedLayer, Score};
use super::tiles::TILE_SIZE;
use crate::elm::HiddenLayer;
use crate::linalg::{AlignedBuffer, allocate_padded};
use crate::matrix::check_indices;
use crate::{Matrix, Result, Runtime, ensure};

pub struct SubsetEvaluator {
    data: FoldedDataset,
    /// Reused between batches, since page faults would cost more than the arithmetic.
    buffers: Mutex<Vec<AlignedBuffer>>,
}

impl SubsetEvaluator {
    pub fn new(x: Matrix, y: &[usize], folds: &[i64], n_hidden: usize, ridge: f32) -> Result<Self> {
        let data = FoldedDataset::new(x, y, folds, n_hidden, ridge)?;
        Ok(Self { data, buffers: Mutex::default() })
    }

    pub fn n_genes(&self) -> usize {
        self.data.values.len() / self.data.classes.len()
    }

    /// The layer for subsets of up to `n_inputs` genes.
    pub fn build_layer(&self, n_inputs: usize, seed: u64) -> Result<PackedLayer> {
        let n_hidden = self.data.n_hidden;
        let layer = HiddenLayer::new(n_inputs, n_hidden, seed)?;
        let pack_panel = |nodes: &[f32], p| {
            std::array::from_fn(|k| nodes.get(p * TILE_SIZE + k).copied().unwrap_or(0.0))
        };
        let (weights, biases) = (layer.generate_weights(), layer.generate_biases());
        let panels = 0..n_hidden.div_ceil(TILE_SIZE);
        let pack_inputs = |p| weights.chunks(n_hidden).map(|nodes| pack_panel(nodes, p)).collect();
        Ok(PackedLayer {
            weights: panels.clone().map(pack_inputs).collect(),
            biases: panels.map(|p| pack_panel(&biases, p)).collect(),
            n_inputs,
        })
    }

    /// `subsets` should be sorted by size, since the largest subset of a batch determines its cost.
    pub fn score_subsets(
        &self,
        layer: &PackedLayer,
        subsets: &[Vec<usize>],
        runtime: &Runtime,
    ) -> Result<Vec<Score>> {
        for genes in subsets {
            let (size, range) = (genes.len(), 1..=layer.n_inputs);
            ensure!(range.contains(&size), "subset size must be in {range:?}, not {size}");
            check_indices("gene", genes, self.n_genes())?;
        }
        let lock_buffers = || self.buffers.lock().unwrap_or_else(PoisonError::into_inner);
        let batches = runtime.map(subsets.chunks(batch::get_batch_size()), |subsets| {
            let mut buffer = lock_buffers().pop().unwrap_or_else(|| allocate_padded(0));
            let scores = batch::score_batch(&self.data, layer, subsets, &mut buffer, runtime);
            lock_buffers().push(buffer);
            scores
        })?;
        Ok(batches.concat())
    }
}
