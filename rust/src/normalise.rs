//! Log transformation, detection filtering and z-scoring in one pass over the matrix.

use crate::matrix::{check_indices, check_length};
use crate::simd::math::{exp2, log2};
use crate::simd::sum_by;
use crate::{Result, Runtime, ensure, vectorised};

/// Genes gathered together, so that a row-major matrix is read in full cache lines.
const GENES_PER_TILE: usize = 16;
const GENES_PER_TASK: usize = 32 * GENES_PER_TILE;

/// Selected rows and columns of a samples × genes matrix in either memory order.
pub struct Submatrix<'a, T> {
    values: &'a [T],
    row_stride: usize,
    col_stride: usize,
    pub(crate) rows: &'a [usize],
    pub(crate) cols: &'a [usize],
}

impl<'a, T: Copy + Into<f64>> Submatrix<'a, T> {
    pub fn new(
        values: &'a [T],
        [n_rows, n_cols]: [usize; 2],
        column_major: bool,
        rows: &'a [usize],
        cols: &'a [usize],
    ) -> Result<Self> {
        check_length("values", values, n_rows * n_cols)?;
        ensure!(!rows.is_empty(), "rows is empty");
        check_indices("row", rows, n_rows)?;
        check_indices("column", cols, n_cols)?;
        let (row_stride, col_stride) = if column_major { (1, n_rows) } else { (n_cols, 1) };
        Ok(Self { values, row_stride, col_stride, rows, cols })
    }

    #[inline(always)]
    pub(crate) fn get_value(&self, row: usize, col: usize) -> f64 {
        self.values[row * self.row_stride + col * self.col_stride].into()
    }

    /// Calls `visit` with the index in `cols` and the values of each gene.
    #[inline(always)]
    fn for_each_gene(&self, cols: &[usize], mut visit: impl FnMut(usize, &mut [f64])) {
        let n = self.rows.len();
        let mut tile = vec![0.0; n * GENES_PER_TILE];
        for (t, cols) in cols.chunks(GENES_PER_TILE).enumerate() {
            if self.row_stride == 1 {
                for (gene, &j) in tile.chunks_mut(n).zip(cols) {
                    let column = &self.values[j * self.col_stride..];
                    for (value, &i) in gene.iter_mut().zip(self.rows) {
                        *value = column[i].into();
                    }
                }
            } else {
                for (r, &i) in self.rows.iter().enumerate() {
                    let row = &self.values[i * self.row_stride..];
                    for (c, &j) in cols.iter().enumerate() {
                        tile[c * n + r] = row[j].into();
                    }
                }
            }
            for (c, gene) in tile.chunks_mut(n).take(cols.len()).enumerate() {
                visit(t * GENES_PER_TILE + c, gene);
            }
        }
    }
}

/// The scale of the input, which determines its transformation to log₂ expression.
#[derive(Clone, Copy)]
pub enum Scale {
    /// `(x − offset) / slope`
    Log,
    /// `log₂(x / 2^offset + 1)`
    Counts,
    /// `log₂(u + √(u² + cofactor²))` with `u = ½·(x / 2^offset)^(1 / slope)`, linear around 0.
    Linear { cofactor: f64 },
    /// `−min(x, limit) − offset`. Cycle values decrease with expression; infinity is undetected.
    Cycles { limit: f64 },
}

/// A scale, and each sample's log₂ size factor and slope. NaN values are preserved.
pub struct Transform {
    scale: Scale,
    offsets: Vec<f64>,
    inverse_size_factors: Vec<f64>,
    inverse_slopes: Vec<f64>,
}

impl Transform {
    pub fn new(scale: Scale, offsets: Vec<f64>, slopes: &[f64]) -> Self {
        let inverse_size_factors = offsets.iter().map(|offset| (-offset).exp2()).collect();
        let inverse_slopes = slopes.iter().map(|slope| slope.recip()).collect();
        Self { scale, offsets, inverse_size_factors, inverse_slopes }
    }

    fn check_lengths(&self, n_samples: usize) -> Result<()> {
        check_length("offsets", &self.offsets, n_samples)?;
        check_length("slopes", &self.inverse_slopes, n_samples)
    }

    // Adding `0·x` propagates NaN, which the bit operations of `log2` would lose.
    #[inline(always)]
    fn apply(&self, gene: &mut [f64], scratch: &mut [f64]) {
        let gains = &self.inverse_slopes;
        match self.scale {
            Scale::Log => {
                for ((x, offset), gain) in gene.iter_mut().zip(&self.offsets).zip(gains) {
                    *x = (*x - offset) * gain;
                }
            }
            Scale::Counts => {
                for (x, factor) in gene.iter_mut().zip(&self.inverse_size_factors) {
                    *x = log2(*x * factor + 1.0) + 0.0 * *x;
                }
            }
            Scale::Linear { cofactor } => {
                let origin = cofactor.log2();
                // Short loops let the CPU overlap the long dependency chains of many values.
                for (((u, x), offset), gain) in
                    scratch.iter_mut().zip(&*gene).zip(&self.offsets).zip(gains)
                {
                    *u = (log2(x.abs()) - offset) * gain - (origin + 1.0);
                }
                scratch.iter_mut().for_each(|u| *u = exp2(*u));
                scratch.iter_mut().for_each(|u| *u += (*u * *u + 1.0).sqrt());
                for (x, u) in gene.iter_mut().zip(scratch) {
                    *x = origin + log2(*u).copysign(*x) + 0.0 * *x;
                }
            }
            Scale::Cycles { limit } => {
                for (x, offset) in gene.iter_mut().zip(&self.offsets) {
                    *x = -(if *x > limit { limit } else { *x }) - offset;
                }
            }
        }
    }
}

/// The transformed values, column-major.
pub fn compute_log_expression<T: Copy + Into<f64> + Sync>(
    source: &Submatrix<T>,
    transform: &Transform,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    let n = source.rows.len();
    transform.check_lengths(n)?;
    let mut out = vec![0.0; n * source.cols.len()];
    let tasks = source.cols.chunks(GENES_PER_TASK).zip(out.chunks_mut(GENES_PER_TASK * n));
    runtime.map(tasks, |(cols, out)| {
        let mut scratch = vec![0.0; n];
        source.for_each_gene(cols, |c, gene| {
            vectorised!(transform.apply(gene, &mut scratch));
            out[c * n..][..n].copy_from_slice(gene);
        });
        Ok(())
    })?;
    Ok(out)
}

/// Retains a gene that is detected in two samples, and in half of the samples of some class.
pub struct DetectionFilter<'a> {
    classes: Vec<usize>,
    class_sizes: Vec<usize>,
    min_class_size: usize,
    limits: &'a [f64],
    is_exempt: &'a [bool],
}

impl<'a> DetectionFilter<'a> {
    /// `is_exempt` is indexed by column of the full matrix. A value is detected if it is at least
    /// its sample's entry of `limits`, and exceeds 0 (for counts) or the gene's minimum.
    pub fn new(classes: Vec<usize>, limits: &'a [f64], is_exempt: &'a [bool]) -> Self {
        let mut class_sizes = vec![0; classes.iter().max().map_or(0, |last| last + 1)];
        classes.iter().for_each(|&class| class_sizes[class] += 1);
        let min_class_size = class_sizes.iter().copied().min().unwrap_or(0);
        Self { classes, class_sizes, min_class_size, limits, is_exempt }
    }

    #[inline(always)]
    fn is_detected(&self, gene: &[f64], transform: &Transform, counts: &mut [usize]) -> bool {
        let (sign, threshold) = match transform.scale {
            Scale::Counts => (1.0, 0.0),
            Scale::Cycles { .. } => (-1.0, find_minimum(gene, -1.0)),
            _ => (1.0, find_minimum(gene, 1.0)),
        };
        let detected = (gene.iter().zip(self.limits))
            .map(|(&x, &limit)| usize::from((sign * x > threshold) & (x >= limit)));
        let n_detected: usize = detected.clone().sum();
        if n_detected < (gene.len() - 1).clamp(1, 2).max(self.min_class_size.div_ceil(2)) {
            return false;
        }
        // Detection in half of all samples implies detection in half of some class.
        if 2 * n_detected >= gene.len() {
            return true;
        }
        counts.fill(0);
        detected.zip(&self.classes).for_each(|(flag, &class)| counts[class] += flag);
        counts.iter().zip(&self.class_sizes).any(|(&count, &size)| 2 * count >= size.max(1))
    }
}

/// The minimum of `sign·values`, ignoring NaN.
#[inline(always)]
fn find_minimum(values: &[f64], sign: f64) -> f64 {
    let select_min = |min: f64, value: f64| if value < min { value } else { min };
    let (blocks, tail) = values.as_chunks::<8>();
    let mut lanes = [f64::MAX; 8];
    for block in blocks {
        lanes = std::array::from_fn(|k| select_min(lanes[k], sign * block[k]));
    }
    tail.iter().map(|value| sign * value).chain(lanes).fold(f64::MAX, select_min)
}

/// The retained genes.
#[derive(Default)]
pub struct GeneMoments {
    pub columns: Vec<usize>,
    pub means: Vec<f64>,
    pub standard_deviations: Vec<f64>,
}

/// Writes one gene's z-scores, with 0 for a missing value. Returns its mean and standard deviation,
/// or `None` if it is constant within rounding error.
#[inline(always)]
fn write_z_scores(gene: &mut [f64], out: &mut [f32]) -> Option<(f64, f64)> {
    let n = gene.len() as f64;
    let mut mean = sum_by(gene, |x| x) / n;
    if mean.is_nan() {
        let n_observed = sum_by(gene, |x| f64::from(!x.is_nan()));
        mean = sum_by(gene, |x| if x.is_nan() { 0.0 } else { x }) / n_observed;
        gene.iter_mut().for_each(|x| *x = if x.is_nan() { mean } else { *x });
    }
    let std_dev = (sum_by(gene, |x| (x - mean) * (x - mean)) / n).sqrt();
    let inverse = 1.0 / std_dev;
    for (z, x) in out.iter_mut().zip(gene) {
        *z = ((*x - mean) * inverse) as f32;
    }
    (std_dev > 1e-12 * mean.abs() && std_dev.is_finite()).then_some((mean, std_dev))
}

/// Writes the z-scores of the non-constant genes that pass `detection` to the start of `values`.
pub fn standardise<T: Copy + Into<f64> + Sync>(
    source: &Submatrix<T>,
    transform: &Transform,
    detection: Option<&DetectionFilter>,
    values: &mut [f32],
    runtime: &Runtime,
) -> Result<GeneMoments> {
    let n = source.rows.len();
    transform.check_lengths(n)?;
    if let Some(detection) = detection {
        check_length("classes", &detection.classes, n)?;
        check_indices("is_exempt", source.cols, detection.is_exempt.len())?;
    }
    check_length("z_scores", values, n * source.cols.len())?;
    let tasks = source.cols.chunks(GENES_PER_TASK).zip(values.chunks_mut(GENES_PER_TASK * n));
    let retained_by_task = runtime.map(tasks, |(cols, out)| {
        let mut retained = Vec::with_capacity(cols.len());
        let mut counts = vec![0; detection.map_or(0, |d| d.class_sizes.len())];
        let mut scratch = vec![0.0; n];
        source.for_each_gene(cols, |c, gene| {
            vectorised!({
                if detection.is_none_or(
                    #[inline(always)]
                    |d| d.is_exempt[cols[c]] || d.is_detected(gene, transform, &mut counts),
                ) {
                    transform.apply(gene, &mut scratch);
                    let moments = write_z_scores(gene, &mut out[retained.len() * n..][..n]);
                    retained.extend(moments.map(|(mean, std_dev)| (cols[c], mean, std_dev)));
                }
            })
        });
        Ok(retained)
    })?;

    let mut result = GeneMoments::default();
    for (task, retained) in retained_by_task.into_iter().enumerate() {
        let (start, destination) = (task * GENES_PER_TASK * n, result.columns.len() * n);
        if start != destination {
            values.copy_within(start..start + retained.len() * n, destination);
        }
        for (column, mean, std_dev) in retained {
            result.columns.push(column);
            result.means.push(mean);
            result.standard_deviations.push(std_dev);
        }
    }
    Ok(result)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn standardise_drops_constant_genes_and_imputes_the_mean() {
        let row_major = [5.0, 1.0, 5.0, f64::NAN, 5.0, 3.0];
        let source = Submatrix::new(&row_major, [3, 2], false, &[0, 1, 2], &[0, 1]).unwrap();
        let transform = Transform::new(Scale::Log, vec![0.0; 3], &[1.0; 3]);
        let mut z = [0.0; 6];
        let result = standardise(&source, &transform, None, &mut z, &Runtime::serial()).unwrap();
        assert_eq!((result.columns, result.means), (vec![1], vec![2.0]));
        assert_eq!(z[..3], [-1.5_f32.sqrt(), 0.0, 1.5_f32.sqrt()]);
    }
}
