//! Manhattan distances between two blocks of samples, tiled like a matrix product.
//!
//! `Σ|a − b| = Σa + Σb − 2·Σmin(a, b)`, which takes two instructions a term instead of three.

use std::ops::Range;

use pulp::Simd;

use super::scaling::ScaledGenes;
use crate::simd::{axpy, get_arch};
use crate::{Result, Runtime};

/// Samples in a panel.
const PANEL_SAMPLES: usize = 32;
/// Genes in a panel. Two panels fit in the L1 cache.
const PANEL_GENES: usize = 128;
/// Genes are also partitioned between threads, since a small cohort has one block of samples.
const MAX_PARTITIONS: usize = 16;
const MIN_PARTITION_GENES: usize = 32 * PANEL_GENES;

/// The distances between the samples `from` and `to`. If the ranges are equal, only the strict
/// lower triangle is valid.
pub struct Distances {
    values: Vec<f32>,
    stride: usize,
}

impl Distances {
    pub fn new(
        genes: &ScaledGenes,
        from: &Range<usize>,
        to: &Range<usize>,
        runtime: &Runtime,
    ) -> Result<Self> {
        let n_genes = genes.x.n_cols();
        let step = n_genes.div_ceil(MAX_PARTITIONS).max(MIN_PARTITION_GENES);
        let mut partitions = runtime.map((0..n_genes).step_by(step), |first| {
            let partition = first..n_genes.min(first + step);
            compute_distances(DistanceTask { genes, partition, from, to, runtime })
        })?;
        let mut values = partitions.pop().unwrap_or_default();
        partitions.iter().for_each(|partition| axpy(&mut values, 1.0, partition));
        Ok(Self { values, stride: to.len().next_multiple_of(PANEL_SAMPLES) })
    }

    pub fn row(&self, from: usize) -> &[f32] {
        &self.values[from * self.stride..][..self.stride]
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct PanelRow([f32; PANEL_SAMPLES]);

/// The scaled values of a block of samples and genes, and each sample's sum over those genes.
#[derive(Clone)]
struct Panel {
    lines: [PanelRow; PANEL_GENES],
    sums: PanelRow,
}

impl Panel {
    const ZERO: Self = Self {
        lines: [PanelRow([0.0; PANEL_SAMPLES]); PANEL_GENES],
        sums: PanelRow([0.0; PANEL_SAMPLES]),
    };
}

#[inline(always)]
fn pack_panels<S: Simd>(
    simd: S,
    genes: &ScaledGenes,
    block: Range<usize>,
    buffer: &mut [f32],
    samples: &Range<usize>,
    panels: &mut [Panel],
) {
    for panel in &mut *panels {
        panel.sums.0.fill(0.0);
    }
    for (depth, gene) in block.enumerate() {
        let (centre, scale) = genes.scalings[gene];
        let (centre, scale) = (simd.splat_f32s(centre), simd.splat_f32s(scale));
        let values = genes.read_values(gene, samples.start, &mut buffer[..samples.len()]);
        let (vectors, tail) = S::as_simd_f32s(values);
        let vectors_per_row = PANEL_SAMPLES / S::F32_LANES;
        for k in 0..samples.len().div_ceil(S::F32_LANES) {
            let raw = if k < vectors.len() { vectors[k] } else { simd.partial_load_f32s(tail) };
            let scaled = simd.mul_f32s(simd.sub_f32s(raw, centre), scale);
            let Panel { lines, sums } = &mut panels[k / vectors_per_row];
            S::as_mut_simd_f32s(&mut lines[depth].0).0[k % vectors_per_row] = scaled;
            let sum = &mut S::as_mut_simd_f32s(&mut sums.0).0[k % vectors_per_row];
            *sum = simd.add_f32s(*sum, scaled);
        }
    }
}

struct DistanceTask<'a, 'r> {
    genes: &'a ScaledGenes<'a>,
    partition: Range<usize>,
    from: &'a Range<usize>,
    to: &'a Range<usize>,
    runtime: &'a Runtime<'r>,
}

#[pulp::with_simd(compute_distances = get_arch())]
#[inline(always)]
fn compute_distances_simd<S: Simd>(simd: S, task: DistanceTask<'_, '_>) -> Result<Vec<f32>> {
    if S::REGISTER_COUNT >= 32 {
        task.compute_tiled::<S, 8>(simd)
    } else {
        task.compute_tiled::<S, 4>(simd)
    }
}

impl DistanceTask<'_, '_> {
    /// Uses tiles of `ROWS` samples by two vectors of samples.
    #[inline(always)]
    fn compute_tiled<S: Simd, const ROWS: usize>(self, simd: S) -> Result<Vec<f32>> {
        let Self { genes, partition, from, to, runtime } = self;
        let (is_diagonal, stride) = (from == to, to.len().next_multiple_of(PANEL_SAMPLES));
        let mut distances = vec![0.0; from.len().next_multiple_of(ROWS) * stride];
        let mut to_panels = vec![Panel::ZERO; stride / PANEL_SAMPLES];
        let mut from_panels =
            vec![Panel::ZERO; if is_diagonal { 0 } else { from.len().div_ceil(PANEL_SAMPLES) }];
        let mut buffer = vec![0.0; from.len().max(to.len())];
        for first in partition.clone().step_by(PANEL_GENES) {
            runtime.check_cancelled()?;
            let block = first..partition.end.min(first + PANEL_GENES);
            pack_panels(simd, genes, block.clone(), &mut buffer, to, &mut to_panels);
            if !is_diagonal {
                pack_panels(simd, genes, block.clone(), &mut buffer, from, &mut from_panels);
            }
            let from_panels = if is_diagonal { &to_panels } else { &from_panels };
            for j in (0..to.len()).step_by(2 * S::F32_LANES) {
                for i in (if is_diagonal { j / ROWS * ROWS } else { 0 }..from.len()).step_by(ROWS) {
                    let rows = (&from_panels[i / PANEL_SAMPLES], i % PANEL_SAMPLES);
                    let columns = (&to_panels[j / PANEL_SAMPLES], j % PANEL_SAMPLES);
                    let out = &mut distances[i * stride + j..];
                    add_tile::<S, ROWS>(simd, rows, columns, block.len(), out, stride);
                }
            }
        }
        Ok(distances)
    }
}

#[inline(always)]
fn add_tile<S: Simd, const ROWS: usize>(
    simd: S,
    (rows, first_row): (&Panel, usize),
    (columns, first_column): (&Panel, usize),
    depth: usize,
    out: &mut [f32],
    stride: usize,
) {
    let width = 2 * S::F32_LANES;
    // Redundant clamps that let the compiler eliminate bounds checks.
    let (first_row, first_column) =
        (first_row.min(PANEL_SAMPLES - ROWS), first_column.min(PANEL_SAMPLES - width));
    let mut minima = [[simd.splat_f32s(0.0); 2]; ROWS];
    for (a, b) in rows.lines[..depth].iter().zip(&columns.lines) {
        let b = S::as_simd_f32s(&b.0[first_column..][..width]).0;
        for (minima, &a) in minima.iter_mut().zip(&a.0[first_row..][..ROWS]) {
            for k in 0..2 {
                // On AMD CPUs a multiply-add executes in parallel with `min`; an addition does not.
                let smaller = simd.min_f32s(simd.splat_f32s(a), b[k]);
                minima[k] = simd.mul_add_e_f32s(smaller, simd.splat_f32s(-2.0), minima[k]);
            }
        }
    }
    let column_sums = S::as_simd_f32s(&columns.sums.0[first_column..][..width]).0;
    for (row, minima) in minima.into_iter().enumerate() {
        let out = S::as_mut_simd_f32s(&mut out[row * stride..][..width]).0;
        let row_sum = simd.splat_f32s(rows.sums.0[first_row + row]);
        for k in 0..2 {
            let sums = simd.add_f32s(row_sum, column_sums[k]);
            out[k] = simd.add_f32s(out[k], simd.add_f32s(sums, minima[k]));
        }
    }
}
