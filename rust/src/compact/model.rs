//! Shrinkage estimates of the pool's class means and within-class covariance.

use ndarray::{Array2, Axis};

use super::Nuisance;
use super::classes::ClassRows;
use crate::linalg::{Columns, compute_gram, from_fn, matmul, solve_ridge, zeros};
use crate::simd::sum_by;
use crate::{Matrix, Result, Runtime, vectorised};

/// The degrees of freedom at which sample correlations are shrunk by half.
pub const PRIOR_DEGREES_OF_FREEDOM: usize = 200;
/// The weight of the smoothed class means decreases from this to 0 at `SMOOTHING_SAMPLE_LIMIT`.
const MAX_SMOOTHING_WEIGHT: f32 = 0.7;
const SMOOTHING_SAMPLE_LIMIT: usize = 1000;

/// The function `u / √(1 + coefficient·u²)` of `u = z − centre`.
#[derive(Clone, Copy)]
pub struct Saturation {
    pub centre: f32,
    pub coefficient: f32,
}

pub struct ClassModel {
    /// Genes × classes.
    pub means: Array2<f32>,
    pub variances: Vec<f32>,
    /// Rows × genes. Off the diagonal, the covariance is `factorᵀ·factor`.
    pub factor: Array2<f32>,
}

impl ClassModel {
    /// Adds the covariance of `nuisance` between the genes `pool`.
    pub fn add_nuisance(&mut self, nuisance: Nuisance, pool: &[usize]) {
        let added = nuisance.factor.select(Axis(1), pool);
        for ((variance, &gene), column) in self.variances.iter_mut().zip(pool).zip(added.columns())
        {
            *variance += nuisance.variances[gene] + column.dot(&column);
        }
        let n_rows = self.factor.nrows();
        self.factor = from_fn(n_rows + added.nrows(), pool.len(), |i, g| {
            if i < n_rows { self.factor[(i, g)] } else { added[(i - n_rows, g)] }
        });
    }
}

/// Moments of one gene whose values are sorted by class, with equal class weights.
struct Moments {
    centre: f64,
    between: f64,
    within: f64,
}

impl Moments {
    #[inline(always)]
    fn from_values(mut values: &[f32], classes: &ClassRows) -> Self {
        let [mut centre, mut mean_squares, mut squares] = [0.0; 3];
        for rows in &classes.rows {
            let class;
            (class, values) = values.split_at(rows.len());
            let mean = sum_by(class, f64::from) / class.len() as f64;
            centre += mean;
            mean_squares += mean * mean;
            squares += sum_by(class, |z| f64::from(z) * f64::from(z)) / class.len() as f64;
        }
        let k = classes.len() as f64;
        let between = mean_squares - centre * centre / k;
        Self { centre: centre / k, between, within: squares - mean_squares }
    }
}

/// Saturates a gene if that increases its ratio of between- to within-class variance, as with
/// skewed values or outliers. Then z-scores it again; a constant gene becomes zeros.
#[inline(always)]
fn saturate_gene(
    values: &mut [f32],
    saturated: &mut [f32],
    is_linear: bool,
    classes: &ClassRows,
) -> Saturation {
    let linear = Moments::from_values(values, classes);
    let centre = linear.centre as f32;
    let use_saturation = !is_linear && {
        for (saturated, z) in saturated.iter_mut().zip(&*values) {
            *saturated = (z - centre) / (1.0 + (z - centre) * (z - centre)).sqrt();
        }
        let nonlinear = Moments::from_values(saturated, classes);
        nonlinear.between * linear.within > linear.between * nonlinear.within + 1e-9
    };
    if use_saturation {
        values.copy_from_slice(saturated);
    }
    let n = values.len() as f64;
    let mean = sum_by(values, f64::from) / n;
    let std_dev = (sum_by(values, |z| (f64::from(z) - mean).powi(2)) / n).sqrt();
    if std_dev > 1e-6 {
        values.iter_mut().for_each(|z| *z = (*z - mean as f32) / std_dev as f32);
    } else {
        values.fill(0.0);
    }
    Saturation { centre, coefficient: f32::from(use_saturation) }
}

/// Samples × `genes`, saturated and sorted by class.
pub fn saturate_genes(
    x: Matrix,
    genes: &[usize],
    is_linear: Option<&[bool]>,
    classes: &ClassRows,
    runtime: &Runtime,
) -> Result<(Array2<f32>, Vec<Saturation>)> {
    let rows = classes.rows.concat();
    let (mut values, mut saturated) = (zeros(rows.len(), genes.len()), vec![0.0; rows.len()]);
    let mut saturations = Vec::with_capacity(genes.len());
    for (g, &gene) in genes.iter().enumerate() {
        runtime.check_cancelled()?;
        let (source, column) = (x.col(gene), values.col_mut(g));
        column.iter_mut().zip(&rows).for_each(|(z, &i)| *z = source[i]);
        let is_linear = is_linear.is_some_and(|mask| mask[gene]);
        saturations.push(vectorised!(saturate_gene(column, &mut saturated, is_linear, classes)));
    }
    Ok((values, saturations))
}

/// Genes × classes: each class mean minus the average of the class means.
///
/// Variation that a gene shares with the pool generalises better than its gene-specific variation.
/// The means are therefore blended with those of `G(G + I)⁻¹Z`, where `G = ZZᵀ / pool_size`: the
/// ridge regression of each gene on the pool, rescaled to the norm of the raw means.
fn estimate_means(z: &Array2<f32>, classes: &ClassRows, runtime: &Runtime) -> Result<Array2<f32>> {
    let (n, k) = (z.nrows(), classes.len());
    let labels: Vec<_> = (0..k).flat_map(|c| vec![c; classes.rows[c].len()]).collect();
    let contrasts = from_fn(n, k, |i, c| {
        (f32::from(labels[i] == c) - 1.0 / k as f32) / classes.rows[labels[i]].len() as f32
    });
    let mut means = matmul(z.t(), contrasts.view());
    if n >= SMOOTHING_SAMPLE_LIMIT {
        return Ok(means);
    }
    let pool_size = z.ncols() as f64;
    let kernel = compute_gram(z.t(), runtime)?.mapv(|sum| f64::from(sum) / pool_size);
    let solution = solve_ridge(&kernel, 1.0, contrasts.mapv(f64::from));
    let residual = matmul(z.t(), solution.mapv(|value| value as f32).view());
    let weight = MAX_SMOOTHING_WEIGHT * (1.0 - n as f32 / SMOOTHING_SAMPLE_LIMIT as f32);
    for c in 0..k {
        let (raw, fitted) = (means.column(c), &means.column(c) - &residual.column(c));
        let scale = (raw.dot(&raw) / fitted.dot(&fitted).max(1e-24)).sqrt();
        for (mean, fitted) in means.col_mut(c).iter_mut().zip(fitted.iter()) {
            *mean += weight * (scale * fitted - *mean);
        }
    }
    Ok(means)
}

/// Turns `z` into a factor of the pooled covariance, in which each class is weighted by the square
/// root of its degrees of freedom.
fn subtract_class_means(z: &mut Array2<f32>, classes: &ClassRows) {
    let sqrt_dof = |rows: &Vec<usize>| ((rows.len() - 1) as f32).sqrt();
    let total: f32 = classes.rows.iter().map(sqrt_dof).sum();
    let scales: Vec<f32> =
        classes.rows.iter().map(|rows| (sqrt_dof(rows) * total).max(1.0).powf(-0.5)).collect();
    for g in 0..z.ncols() {
        let mut values = z.col_mut(g);
        vectorised!(for (rows, scale) in classes.rows.iter().zip(&scales) {
            let class;
            (class, values) = std::mem::take(&mut values).split_at_mut(rows.len());
            let mean = (sum_by(class, f64::from) / class.len() as f64) as f32;
            class.iter_mut().for_each(|z| *z = (*z - mean) * scale);
        });
    }
}

/// Shrinks correlations toward 0 and variances toward 1, more strongly with fewer samples.
pub fn fit_model(mut z: Array2<f32>, classes: &ClassRows, runtime: &Runtime) -> Result<ClassModel> {
    let dof = z.nrows() - classes.len();
    let shrinkage = PRIOR_DEGREES_OF_FREEDOM as f32 / (PRIOR_DEGREES_OF_FREEDOM + dof) as f32;
    let variance_shrinkage = 0.1 + 0.4 * shrinkage;
    let means = estimate_means(&z, classes, runtime)?;
    subtract_class_means(&mut z, classes);
    let shrink_variance = |g| {
        let variance = vectorised!(sum_by(z.col(g), |z| f64::from(z * z))) as f32;
        (1.0 - variance_shrinkage) * variance + variance_shrinkage
    };
    let variances = (0..z.ncols()).map(shrink_variance).collect();
    z *= ((1.0 - variance_shrinkage) * (1.0 - shrinkage)).sqrt();
    Ok(ClassModel { means, variances, factor: z })
}
