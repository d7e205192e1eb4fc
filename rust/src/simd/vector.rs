use pulp::Simd;

macro_rules! define_dot {
    ($name:ident, $float:ty, $split:ident, $splat:ident, $load:ident, $fma:ident, $add:ident, $sum:ident) => {
        /// `Σ a·b` over two slices of equal length.
        #[inline(always)]
        pub fn $name<S: Simd>(simd: S, a: &[$float], b: &[$float]) -> $float {
            let ((a, a_tail), (b, b_tail)) = (S::$split(a), S::$split(b));
            let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
            let mut sums = [simd.$splat(0.0); 4];
            for (a, b) in a_chunks.iter().zip(b_chunks) {
                for k in 0..4 {
                    sums[k] = simd.$fma(a[k], b[k], sums[k]);
                }
            }
            for (&a, &b) in a_rest.iter().zip(b_rest) {
                sums[0] = simd.$fma(a, b, sums[0]);
            }
            sums[1] = simd.$fma(simd.$load(a_tail), simd.$load(b_tail), sums[1]);
            simd.$sum(simd.$add(simd.$add(sums[0], sums[1]), simd.$add(sums[2], sums[3])))
        }
    };
}

#[rustfmt::skip]
define_dot!(dot_f32, f32, as_simd_f32s, splat_f32s, partial_load_f32s, mul_add_e_f32s, add_f32s, reduce_sum_f32s);
#[rustfmt::skip]
define_dot!(dot_f64, f64, as_simd_f64s, splat_f64s, partial_load_f64s, mul_add_e_f64s, add_f64s, reduce_sum_f64s);

/// `y += scale·x`.
#[inline(always)]
pub fn axpy<T>(y: &mut [T], scale: T, x: &[T])
where
    T: Copy + std::ops::Mul<Output = T> + std::ops::AddAssign,
{
    for (y, &x) in y.iter_mut().zip(x) {
        *y += scale * x;
    }
}

/// `Σ term(value)`, in an order that vectorises and is identical on every CPU.
#[inline(always)]
pub fn sum_by<T: Copy>(values: &[T], term: impl Fn(T) -> f64) -> f64 {
    let (blocks, tail) = values.as_chunks::<16>();
    let mut sums = [0.0; 16];
    for block in blocks {
        for k in 0..16 {
            sums[k] += term(block[k]);
        }
    }
    sums.iter().sum::<f64>() + tail.iter().map(|&value| term(value)).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dot_and_sum_handle_every_tail_length() {
        for n in 0..70 {
            let a: Vec<f64> = (0..n).map(f64::from).collect();
            let expected: f64 = a.iter().map(|v| v * v).sum();
            assert_eq!(dot_f64(pulp::Scalar::new(), &a, &a), expected);
            assert_eq!(crate::vectorised!(sum_by(&a, |v| v * v)), expected);
        }
    }
}
