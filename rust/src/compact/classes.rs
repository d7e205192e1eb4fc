use crate::{Result, ensure};

/// The maximum number of class pairs scored together. This covers all pairs of 32 classes.
pub const MAX_CLASS_PAIRS: usize = 512;

/// Row indices grouped by class. No class is empty.
pub struct ClassRows {
    pub rows: Vec<Vec<usize>>,
}

impl ClassRows {
    pub fn new(y: &[usize], rows: &[usize]) -> Result<Self> {
        let max_code = y.iter().copied().max().unwrap_or(0);
        ensure!(
            0 < max_code && max_code < rows.len(),
            "y must have at least 2 classes, each with a sample"
        );
        let mut by_class = vec![Vec::new(); max_code + 1];
        rows.iter().for_each(|&i| by_class[y[i]].push(i));
        ensure!(by_class.iter().all(|rows| !rows.is_empty()), "a class of y has no sample");
        Ok(Self { rows: by_class })
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn n_samples(&self) -> usize {
        self.rows.iter().map(Vec::len).sum()
    }

    /// All pairs, ordered so that consecutive pairs cover the classes evenly.
    pub fn iter_pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        let k = self.len();
        (1..k).flat_map(move |offset| (offset..k).map(move |b| (b - offset, b)))
    }
}
