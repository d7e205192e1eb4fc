//! Cross-validates one subset in each vector lane.
//!
//! The hidden layer and each fold's Gram matrix are computed once. A fold's training system is then
//! the sum of all those matrices minus that of the fold.

use std::ops::Range;

use pulp::Simd;

use super::dataset::{FoldedDataset, PackedLayer, Score};
use super::tiles::*;
use crate::linalg::{AlignedBuffer, interleave_columns};
use crate::simd::{get_arch, math::sigmoid};
use crate::{Result, Runtime};

/// Samples processed at a time, so that their activations fit in the cache.
const SAMPLES_PER_BLOCK: usize = 16 * TILE_SIZE;
/// The input of a lane whose subset is smaller than the largest of the batch.
static ZERO_COLUMN: [f32; SAMPLES_PER_BLOCK] = [0.0; SAMPLES_PER_BLOCK];

/// The number of subsets that [`score_batch`] takes.
#[pulp::with_simd(get_batch_size = get_arch())]
pub fn get_batch_size_simd<S: Simd>(_simd: S) -> usize {
    S::F32_LANES
}

struct Batch<'a> {
    data: &'a FoldedDataset,
    layer: &'a PackedLayer,
    subsets: &'a [Vec<usize>],
    layout: SystemLayout,
    /// The size of the largest subset.
    max_size: usize,
}

#[inline(always)]
fn as_tiles<S: Simd>(values: &mut [f32]) -> &mut [Tile<S>] {
    S::as_mut_simd_f32s(values).0.as_chunks_mut::<TILE_SIZE>().0.as_chunks_mut().0
}

/// The blocks of a fold: the samples of each, and the number of tiles that cover them.
fn iter_blocks(fold: &Range<usize>) -> impl Iterator<Item = (Range<usize>, usize)> {
    fold.clone().step_by(SAMPLES_PER_BLOCK).map(|start| {
        let samples = start..fold.end.min(start + SAMPLES_PER_BLOCK);
        (samples.clone(), samples.len().div_ceil(TILE_SIZE))
    })
}

#[pulp::with_simd(score_batch = get_arch())]
#[inline(always)]
pub fn score_batch_simd<S: Simd>(
    simd: S,
    data: &FoldedDataset,
    layer: &PackedLayer,
    subsets: &[Vec<usize>],
    buffer: &mut AlignedBuffer,
    runtime: &Runtime<'_>,
) -> Result<Vec<Score>> {
    let layout = SystemLayout::new(data.n_hidden, data.n_classes);
    let max_size = subsets.iter().map(Vec::len).max().unwrap_or(0);
    let batch = Batch { data, layer, subsets, layout, max_size };
    let per_sample = layout.n_panels * TILE_SIZE * S::F32_LANES;
    let n_activations = data.classes.len() * per_sample;
    let n_systems =
        (data.folds.len() + 1) * layout.n_tiles() * TILE_SIZE * TILE_SIZE * S::F32_LANES;
    let n_inputs = SAMPLES_PER_BLOCK * batch.max_size * S::F32_LANES;
    buffer.resize(buffer.len().max(n_activations + n_systems + n_inputs), 0.0);
    let (hidden, rest) = buffer.split_at_mut(n_activations);
    let (systems, inputs) = rest.split_at_mut(n_systems);
    let (total, rest) = as_tiles::<S>(systems).split_at_mut(layout.n_tiles());
    let (scratch, fold_systems) = rest.split_at_mut(layout.n_tiles());

    // Samples that are never held out are accumulated directly into `total`.
    let systems = std::iter::once(&mut *total).chain(fold_systems.chunks_mut(layout.n_tiles()));
    for (fold, system) in data.folds.iter().zip(systems) {
        system.fill(zero_tile(simd));
        for (samples, n_tiles) in iter_blocks(fold) {
            runtime.check_cancelled()?;
            let hidden = &mut hidden[samples.start * per_sample..];
            let hidden = &mut hidden[..n_tiles * TILE_SIZE * per_sample];
            batch.compute_activations(simd, samples.start, inputs, hidden);
            batch.add_to_system(simd, samples, as_tiles::<S>(hidden), system);
        }
    }
    for fold_system in fold_systems.chunks(layout.n_tiles()) {
        let sums = total.as_flattened_mut().as_flattened_mut();
        for (sum, &term) in sums.iter_mut().zip(fold_system.as_flattened().as_flattened()) {
            *sum = simd.add_f32s(*sum, term);
        }
    }

    let n_samples: usize = data.folds.iter().map(Range::len).sum();
    let mut metrics = [simd.splat_f32s(0.0); 2];
    for (fold, fold_system) in data.folds[1..].iter().zip(fold_systems.chunks(layout.n_tiles())) {
        runtime.check_cancelled()?;
        let ridge = data.ridge * (n_samples - fold.len()) as f32;
        solve_difference(simd, layout, (total, fold_system), ridge, scratch);
        let output_weights = &scratch[layout.get_panel_start(layout.n_panels)..];
        for (samples, n_tiles) in iter_blocks(fold) {
            let hidden = as_tiles::<S>(&mut hidden[samples.start * per_sample..]);
            let hidden = &hidden[..n_tiles * layout.n_panels];
            batch.accumulate_metrics(simd, samples, hidden, output_weights, &mut metrics);
        }
    }
    let n_held_out = (n_samples - data.folds[0].len()).max(1) as f64;
    let (n_correct, loss) = pulp::bytemuck::cast_slice::<_, f32>(&metrics).split_at(S::F32_LANES);
    let score = |lane: usize| Score {
        accuracy: f64::from(n_correct[lane]) / n_held_out,
        loss: f64::from(loss[lane]) / n_held_out,
    };
    Ok((0..batch.subsets.len()).map(score).collect())
}

impl Batch<'_> {
    /// Fills a block of the hidden layer: panels of nodes, with a column for each sample.
    #[inline(always)]
    fn compute_activations<S: Simd>(
        &self,
        simd: S,
        first: usize,
        inputs: &mut [f32],
        hidden: &mut [f32],
    ) {
        let Self { data, layer, max_size, .. } = *self;
        let n_tiles = as_tiles::<S>(hidden).len() / self.layout.n_panels;
        let n_samples = n_tiles * TILE_SIZE;
        let inputs = &mut inputs[..max_size * n_samples * S::F32_LANES];
        let mut columns = vec![&ZERO_COLUMN[..n_samples]; S::F32_LANES];
        // The layer's weights are scaled for `n_inputs` genes, so inputs are rescaled per subset.
        let scale = |genes: &Vec<usize>| (layer.n_inputs as f32 / genes.len() as f32).sqrt();
        let scales = simd.partial_load_f32s(&self.subsets.iter().map(scale).collect::<Vec<_>>());
        for (t, input) in inputs.chunks_exact_mut(n_samples * S::F32_LANES).enumerate() {
            for (column, genes) in columns.iter_mut().zip(self.subsets) {
                let values = |gene| &data.values[gene * data.classes.len() + first..];
                *column = &genes.get(t).copied().map_or(&ZERO_COLUMN[..], values)[..n_samples];
            }
            interleave_columns(&columns, input, S::F32_LANES);
            for lanes in S::as_mut_simd_f32s(input).0 {
                *lanes = simd.mul_f32s(*lanes, scales);
            }
        }
        let inputs = S::as_simd_f32s(inputs).0.as_chunks::<TILE_SIZE>().0;
        let splat = {
            #[inline(always)]
            |[a, b, c, d]: [f32; TILE_SIZE]| {
                [simd.splat_f32s(a), simd.splat_f32s(b), simd.splat_f32s(c), simd.splat_f32s(d)]
            }
        };
        for (p, panel) in hidden.chunks_exact_mut(n_samples * TILE_SIZE * S::F32_LANES).enumerate()
        {
            let weights = &layer.weights[p][..max_size];
            for (s, tile) in as_tiles::<S>(panel).iter_mut().enumerate() {
                *tile = [splat(layer.biases[p]); TILE_SIZE];
                add_products(
                    simd,
                    tile,
                    max_size,
                    #[inline(always)]
                    |t| splat(weights[t]),
                    |t| inputs[t * n_tiles + s],
                );
            }
            for value in &mut *panel {
                *value = sigmoid(*value);
            }
            for padding in data.n_hidden - p * TILE_SIZE..TILE_SIZE {
                for sample in as_tiles::<S>(panel).as_flattened_mut() {
                    sample[padding] = simd.splat_f32s(0.0);
                }
            }
        }
    }

    /// Adds a block's `HᵀH` and `TᵀH`, where `T` holds the one-hot labels.
    #[inline(always)]
    fn add_to_system<S: Simd>(
        &self,
        simd: S,
        samples: Range<usize>,
        hidden: &[Tile<S>],
        system: &mut [Tile<S>],
    ) {
        let (layout, n) = (self.layout, samples.len());
        let panel = |p: usize| &hidden[p * n.div_ceil(TILE_SIZE)..].as_flattened()[..n];
        for p in 0..layout.n_panels {
            let rows = panel(p);
            for q in 0..=p {
                let (tile, columns) = (&mut system[layout.get_panel_start(p) + q], panel(q));
                add_products(simd, tile, n, |t| rows[t], |t| columns[t]);
            }
            for (nodes, class) in rows.iter().zip(&self.data.classes[samples.clone()]) {
                let tile =
                    &mut system[layout.get_panel_start(layout.n_panels + class / TILE_SIZE) + p];
                for (sums, &node) in tile.iter_mut().zip(nodes) {
                    sums[class % TILE_SIZE] = simd.add_f32s(sums[class % TILE_SIZE], node);
                }
            }
        }
    }

    /// Adds a held-out block's correct predictions and squared errors. Ties select the lower class.
    #[inline(always)]
    fn accumulate_metrics<S: Simd>(
        &self,
        simd: S,
        samples: Range<usize>,
        hidden: &[Tile<S>],
        output_weights: &[Tile<S>],
        [n_correct, loss]: &mut [S::f32s; 2],
    ) {
        let n_tiles = samples.len().div_ceil(TILE_SIZE);
        for (s, labels) in self.data.classes[samples].chunks(TILE_SIZE).enumerate() {
            let mut max_output = [simd.splat_f32s(f32::NEG_INFINITY); TILE_SIZE];
            let mut is_correct = [simd.splat_f32s(0.0); TILE_SIZE];
            for (c, weights) in output_weights.chunks_exact(self.layout.n_panels).enumerate() {
                let mut outputs = zero_tile(simd);
                for (p, weights) in weights.iter().enumerate() {
                    let nodes = &hidden[p * n_tiles + s];
                    let get_nodes = |t| get_tile_row::<S>(nodes, t);
                    add_products(simd, &mut outputs, TILE_SIZE, |t| weights[t], get_nodes);
                }
                for (i, &label) in labels.iter().enumerate() {
                    for (class, &output) in (c * TILE_SIZE..self.data.n_classes).zip(&outputs[i]) {
                        let target = simd.splat_f32s(f32::from(class == label));
                        let error = simd.sub_f32s(output, target);
                        *loss = simd.mul_add_e_f32s(error, error, *loss);
                        let is_max = simd.greater_than_f32s(output, max_output[i]);
                        is_correct[i] = simd.select_f32s(is_max, target, is_correct[i]);
                        max_output[i] = simd.max_f32s(output, max_output[i]);
                    }
                }
            }
            for is_correct in is_correct {
                *n_correct = simd.add_f32s(*n_correct, is_correct);
            }
        }
    }
}
