use genesel::Matrix;
use genesel::svm::{self, Candidate, Folds, Grid, RfeSettings, SvmProblem};

use crate::{generate_cohort, measure};

pub fn run_benchmarks(criterion: &mut criterion::Criterion) {
    let list_powers = |max: i32| Vec::from_iter((-max..=max).map(|power| 2.0_f64.powi(power)));
    let (c_values, gammas) = (list_powers(10), list_powers(15));
    let grid = Grid::new(&c_values, &gammas).unwrap();
    let mask_first_class = |y: &[usize]| Vec::from_iter(y.iter().map(|&class| class == 0));

    for (n, p) in [(90, 30), (210, 30), (210, 2)] {
        let (values, classes) = generate_cohort(n, p, 3);
        let (x, is_positive) = (Matrix::new(&values, n, p).unwrap(), mask_first_class(&classes));
        let splits = (0..5).map(|fold| (0..n).partition(|i| i % 5 != fold)).collect();
        let folds = Folds::new(n, splits).unwrap();
        measure(criterion, &format!("svm/grid/{n}x{p}"), |rt| {
            svm::compute_decision_grid(x, &is_positive, &folds, grid, rt)
        });
        let rows = Vec::from_iter(0..n);
        let candidates =
            [Candidate { cols: vec![(0..p).collect(); 5], targets: vec![is_positive] }];
        measure(criterion, &format!("svm/tune/{n}x{p}"), |rt| {
            svm::tune_svms(x, &rows, &candidates, &folds, grid, rt)
        });
    }

    let (n, p) = (4_000, 40);
    let (values, classes) = generate_cohort(n, p, 4);
    let (x, cols) = (Matrix::new(&values, n, p).unwrap(), Vec::from_iter(0..p));
    let problems = [SvmProblem { is_positive: mask_first_class(&classes), c: 1.0, gamma: 0.01 }];
    measure(criterion, "svm/fit/4000x40", |rt| svm::fit_svms(x, &cols, &problems, rt));

    let (n, p) = (72, 7_129);
    let (values, classes) = generate_cohort(n, p, 2);
    let x = Matrix::new(&values, n, p).unwrap();
    let labels = [classes.iter().map(|&class| 2.0 * class as f32 - 1.0).collect()];
    let settings = RfeSettings {
        c: 1.0,
        genes_per_step: 1,
        fraction_per_step: 0.0,
        halving_limit: usize::MAX,
    };
    measure(criterion, "svm/rfe/72x7129", |rt| svm::rank_by_rfe(x, &labels, &[], settings, rt));
}
