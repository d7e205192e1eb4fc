//! Linear algebra on many small systems at once, one per vector lane.
//!
//! A matrix is stored as panels of four rows, `panel[column][row]`, and processed in 4 × 4 tiles.
//! Lanes are independent, so a result depends on neither the other lanes nor the vector width.

use pulp::Simd;

pub const TILE_SIZE: usize = 4;
pub type TileColumn<S> = [<S as Simd>::f32s; TILE_SIZE];
/// Indexed `[column][row]`, so that it is also four consecutive entries of a panel.
pub type Tile<S> = [TileColumn<S>; TILE_SIZE];

#[inline(always)]
pub fn zero_tile<S: Simd>(simd: S) -> Tile<S> {
    [[simd.splat_f32s(0.0); TILE_SIZE]; TILE_SIZE]
}

/// `tile[j][i] += Σₜ rows(t)[i]·columns(t)[j]`, for `t` below `depth`.
#[inline(always)]
pub fn add_products<S: Simd>(
    simd: S,
    tile: &mut Tile<S>,
    depth: usize,
    rows: impl Fn(usize) -> TileColumn<S>,
    columns: impl Fn(usize) -> TileColumn<S>,
) {
    // Sixteen registers hold only half a tile and its operands.
    let width = if S::REGISTER_COUNT >= 32 { TILE_SIZE } else { TILE_SIZE / 2 };
    let mut sums = *tile;
    macro_rules! accumulate {
        ($first:expr) => {
            for t in 0..depth {
                let (rows, columns) = (rows(t), columns(t));
                for j in $first..$first + width {
                    for i in 0..TILE_SIZE {
                        sums[j][i] = simd.mul_add_e_f32s(rows[i], columns[j], sums[j][i]);
                    }
                }
            }
        };
    }
    accumulate!(0);
    if width < TILE_SIZE {
        accumulate!(TILE_SIZE / 2);
    }
    *tile = sums;
}

#[inline(always)]
fn subtract_tile<S: Simd>(simd: S, mut a: Tile<S>, b: &Tile<S>) -> Tile<S> {
    for j in 0..TILE_SIZE {
        for i in 0..TILE_SIZE {
            a[j][i] = simd.sub_f32s(a[j][i], b[j][i]);
        }
    }
    a
}

/// The lower triangle of a symmetric matrix `A`, and below it right-hand sides `Bᵀ`, in tiles.
#[derive(Clone, Copy)]
pub struct SystemLayout {
    pub n_panels: usize,
    pub n_rhs_panels: usize,
}

impl SystemLayout {
    pub fn new(n_unknowns: usize, n_rhs: usize) -> Self {
        Self { n_panels: n_unknowns.div_ceil(TILE_SIZE), n_rhs_panels: n_rhs.div_ceil(TILE_SIZE) }
    }

    /// The index of the first tile of `panel`.
    #[inline(always)]
    pub fn get_panel_start(self, panel: usize) -> usize {
        let n_triangular = panel.min(self.n_panels);
        n_triangular * (n_triangular + 1) / 2 + (panel - n_triangular) * self.n_panels
    }

    #[inline(always)]
    pub fn n_tiles(self) -> usize {
        self.get_panel_start(self.n_panels + self.n_rhs_panels)
    }
}

/// Solves `(A + ridge·I)·X = B` by Cholesky factorisation, for the system `total − held_out`. `Xᵀ`
/// is stored in `scratch`, at the offset of `Bᵀ`.
#[inline(always)]
pub fn solve_difference<S: Simd>(
    simd: S,
    layout: SystemLayout,
    (total, held_out): (&[Tile<S>], &[Tile<S>]),
    ridge: f32,
    scratch: &mut [Tile<S>],
) {
    let ridge = simd.splat_f32s(ridge);
    // Including the right-hand sides in the factorisation performs the forward substitution.
    for q in 0..layout.n_panels {
        let pivots = layout.get_panel_start(q);
        for p in q..layout.n_panels + layout.n_rhs_panels {
            let (start, index) = (layout.get_panel_start(p), layout.get_panel_start(p) + q);
            let (rows, columns) =
                (scratch[start..index].as_flattened(), &scratch[pivots..pivots + q]);
            let columns = columns.as_flattened();
            let mut tile = held_out[index];
            add_products(simd, &mut tile, TILE_SIZE * q, |t| rows[t], |t| columns[t]);
            let mut tile = subtract_tile(simd, total[index], &tile);
            if p == q {
                factorise_diagonal(simd, &mut tile, ridge);
            } else {
                solve_triangular::<S, false>(simd, &mut tile, &scratch[pivots + q]);
            }
            scratch[index] = tile;
        }
    }
    let (factor, rhs) = scratch.split_at_mut(layout.get_panel_start(layout.n_panels));
    for solution in rhs.chunks_exact_mut(layout.n_panels) {
        for q in (0..layout.n_panels).rev() {
            let mut sums = zero_tile(simd);
            for p in q + 1..layout.n_panels {
                let (rows, l) = (&solution[p], &factor[layout.get_panel_start(p) + q]);
                add_products(simd, &mut sums, TILE_SIZE, |t| rows[t], |t| get_tile_row::<S>(l, t));
            }
            solution[q] = subtract_tile(simd, solution[q], &sums);
            solve_triangular::<S, true>(
                simd,
                &mut solution[q],
                &factor[layout.get_panel_start(q) + q],
            );
        }
    }
}

#[inline(always)]
pub fn get_tile_row<S: Simd>(tile: &Tile<S>, row: usize) -> TileColumn<S> {
    [tile[0][row], tile[1][row], tile[2][row], tile[3][row]]
}

/// Replaces `tile` by its Cholesky factor, with reciprocals on the diagonal.
#[inline(always)]
fn factorise_diagonal<S: Simd>(simd: S, tile: &mut Tile<S>, ridge: S::f32s) {
    for j in 0..TILE_SIZE {
        // An exact pivot is at least the ridge, so clamping only removes rounding error.
        let pivot = simd.max_f32s(simd.add_f32s(tile[j][j], ridge), ridge);
        tile[j][j] = simd.div_f32s(simd.splat_f32s(1.0), simd.sqrt_f32s(pivot));
        for i in j + 1..TILE_SIZE {
            tile[j][i] = simd.mul_f32s(tile[j][i], tile[j][j]);
        }
        for k in j + 1..TILE_SIZE {
            for i in k..TILE_SIZE {
                tile[k][i] = simd.mul_add_e_f32s(simd.neg_f32s(tile[j][k]), tile[j][i], tile[k][i]);
            }
        }
    }
}

/// Right-multiplies `tile` by the inverse of `Lᵀ`, or of `L` if `BACKWARD`.
#[inline(always)]
fn solve_triangular<S: Simd, const BACKWARD: bool>(simd: S, tile: &mut Tile<S>, l: &Tile<S>) {
    let order = if BACKWARD { [3, 2, 1, 0] } else { [0, 1, 2, 3] };
    for step in 0..TILE_SIZE {
        let j = order[step];
        for entry in &mut tile[j] {
            *entry = simd.mul_f32s(*entry, l[j][j]);
        }
        let solved = tile[j];
        for &k in &order[step + 1..] {
            let coupling = simd.neg_f32s(l[j.min(k)][j.max(k)]);
            for (entry, &solved) in tile[k].iter_mut().zip(&solved) {
                *entry = simd.mul_add_e_f32s(coupling, solved, *entry);
            }
        }
    }
}
