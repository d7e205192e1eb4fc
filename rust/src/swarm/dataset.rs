//! The inputs and output of subset scoring, in the memory layout of its kernel.

use std::ops::Range;

use super::tiles::TILE_SIZE;
use crate::matrix::check_indices;
use crate::{Matrix, Result, ensure};

/// With more nodes, one batch of linear systems needs gigabytes of memory.
pub const MAX_HIDDEN_NODES: usize = 1_000;
/// The smallest ridge that single precision resolves.
const MIN_RIDGE: f32 = 1e-6;

/// The performance of a subset on the held-out samples.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Score {
    pub accuracy: f64,
    /// The mean squared distance of the outputs from the one-hot labels.
    pub loss: f64,
}

/// A pool of genes, with its samples sorted by fold and each fold padded to full tiles.
pub struct FoldedDataset {
    /// Padded samples × genes.
    pub values: Vec<f32>,
    pub classes: Vec<usize>,
    /// The samples of each fold, without padding. The first range is never held out.
    pub folds: Vec<Range<usize>>,
    pub n_classes: usize,
    pub n_hidden: usize,
    pub ridge: f32,
}

/// The hidden layer of one run. A subset of `g` genes uses the weights of the first `g` inputs.
pub struct PackedLayer {
    /// Indexed by panel of nodes, then by input.
    pub weights: Vec<Vec<[f32; TILE_SIZE]>>,
    pub biases: Vec<[f32; TILE_SIZE]>,
    pub n_inputs: usize,
}

impl FoldedDataset {
    /// A sample whose fold is negative is never held out.
    pub fn new(x: Matrix, y: &[usize], folds: &[i64], n_hidden: usize, ridge: f32) -> Result<Self> {
        let n = x.n_rows();
        x.check_length("y", y)?;
        x.check_length("folds", folds)?;
        check_indices("class", y, n)?;
        ensure!(folds.iter().all(|&fold| fold < n as i64), "folds must be less than {n}");
        let range = 1..=MAX_HIDDEN_NODES;
        ensure!(range.contains(&n_hidden), "n_hidden must be in {range:?}, not {n_hidden}");
        ensure!(ridge >= MIN_RIDGE, "ridge must be at least {MIN_RIDGE}, not {ridge}");
        let (mut order, mut ranges) = (Vec::new(), Vec::new());
        for fold in -1..=folds.iter().fold(-1, |last, &fold| last.max(fold)) {
            let start = order.len();
            order.extend((0..n).filter(|&i| folds[i].max(-1) == fold));
            ensure!(fold < 0 || order.len() - start < n, "fold {fold} has no training samples");
            ranges.push(start..order.len());
            order.resize(order.len().next_multiple_of(TILE_SIZE), 0);
        }
        Ok(Self {
            values: (0..x.n_cols()).flat_map(|j| order.iter().map(move |&i| x.col(j)[i])).collect(),
            classes: order.iter().map(|&i| y[i]).collect(),
            folds: ranges,
            n_classes: y.iter().fold(0, |count, &class| count.max(class + 1)),
            n_hidden,
            ridge,
        })
    }
}
