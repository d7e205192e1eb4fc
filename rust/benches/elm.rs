use genesel::Matrix;
use genesel::elm::{self, HiddenLayer, Labels};

use crate::{generate_cohort, measure};

pub fn run_benchmarks(criterion: &mut criterion::Criterion) {
    let (values, classes) = generate_cohort(203, 300, 5);
    let x = Matrix::new(&values, 203, 300).unwrap();
    let labels = Labels { classes: &classes, class_weights: &[1.0; 5] };
    let folds: Vec<i64> = (0..203).map(|i| i / 41).collect();
    let layer = HiddenLayer::new(300, 200, 0).unwrap();
    measure(criterion, "elm/fit 203 x 300", |rt| {
        elm::fit_elm(x, labels, &folds, &layer, &[0.1], rt)
    });
    measure(criterion, "elm/sensitivity 203 x 300", |rt| {
        elm::compute_gcs_scores(x, labels, 200, 0.1, &[0], rt)
    });
}
