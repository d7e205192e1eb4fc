use genesel::normalise::{Scale, Submatrix, Transform, standardise};

use crate::{generate_cohort, measure};

pub fn run_benchmarks(criterion: &mut criterion::Criterion) {
    let (n, p) = (174, 12_533);
    let (values, _) = generate_cohort(n, p, 11);
    let (rows, cols): (Vec<_>, Vec<_>) = ((0..n).collect(), (0..p).collect());
    let source = Submatrix::new(&values, [n, p], true, &rows, &cols).unwrap();
    let transform = Transform::new(Scale::Linear { cofactor: 1.0 }, vec![0.0; n], &vec![1.0; n]);
    let mut z = vec![0.0; n * p];
    measure(criterion, "normalise/174x12533", |rt| {
        standardise(&source, &transform, None, &mut z, rt)
    });
}
