//! Branch-free elementary functions, so that loops over them vectorise.

use std::f32::consts::{LN_2, LOG2_E};

/// Above this `x`, `1 − e⁻ˣ` rounds to 1 in single precision.
pub const SATURATION_EXPONENT: f32 = 18.0;

/// Returns `(2ᵏ, eʳ − 1)`, where `−x = k·ln 2 + r` and `|r| ≤ ½·ln 2`. Requires `|x| < 87`.
#[inline(always)]
fn split_exp(x: f32, multiply_add: impl Fn(f32, f32, f32) -> f32) -> (f32, f32) {
    // Adding 1.5·2²³ rounds to an integer, which is stored in the low mantissa bits.
    const ROUNDING_OFFSET: f32 = 12_582_912.0;
    let shifted = multiply_add(x, -LOG2_E, ROUNDING_OFFSET);
    let r = multiply_add(ROUNDING_OFFSET - shifted, LN_2, -x);
    let mut series = 1.0 / 5040.0;
    for coefficient in [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5] {
        series = multiply_add(series, r, coefficient);
    }
    let power = f32::from_bits(1.0_f32.to_bits().wrapping_add(shifted.to_bits() << 23));
    (power, multiply_add(r * r, series, r))
}

/// `1 − e⁻ˣ` for `x ≥ 0`, to full relative precision even near 0.
#[inline(always)]
pub fn one_minus_exp(x: f32) -> f32 {
    let x = if x < SATURATION_EXPONENT { x } else { SATURATION_EXPONENT };
    let (power, series) = split_exp(x, |a, b, c| a * b + c);
    (1.0 - power) - power * series
}

/// `1 / (1 + e⁻ˣ)` to about 2e-7. Clamping `x` keeps products of results from being subnormal.
#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    let (power, series) = split_exp(x.clamp(-20.0, 20.0), f32::mul_add);
    1.0 / power.mul_add(series, 1.0 + power)
}

/// `log₂ x` of a positive, normal `x` to about 1e-11.
#[inline(always)]
pub fn log2(x: f64) -> f64 {
    // x = 2ᵏ·m with m in [√½, √2), and ln m = 2·atanh((m − 1) / (m + 1)).
    const TWO_52: f64 = (1_u64 << 52) as f64;
    let offset = 1.0_f64.to_bits() - std::f64::consts::FRAC_1_SQRT_2.to_bits();
    let biased = x.to_bits().wrapping_add(offset) >> 52;
    let k = f64::from_bits(TWO_52.to_bits() | biased) - (TWO_52 + 1023.0);
    let m = f64::from_bits(x.to_bits().wrapping_sub(biased.wrapping_sub(1023) << 52));
    let s = (m - 1.0) / (m + 1.0);
    let q = s * s;
    let coefficients = [1.0 / 9.0, 1.0 / 7.0, 0.2, 1.0 / 3.0, 1.0];
    let series = coefficients.into_iter().fold(1.0 / 11.0, |sum: f64, c| sum.mul_add(q, c));
    series.mul_add(2.0 * std::f64::consts::LOG2_E * s, k)
}

/// `2ˣ` in double precision, to about 1e-11. `x` is clamped to ±500, so that squares stay finite.
#[inline(always)]
pub fn exp2(x: f64) -> f64 {
    const ROUNDING_OFFSET: f64 = (3_u64 << 51) as f64;
    let x = x.clamp(-500.0, 500.0);
    let shifted = x + ROUNDING_OFFSET;
    let r = (x - (shifted - ROUNDING_OFFSET)) * std::f64::consts::LN_2;
    let factorials = [40320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0];
    let series =
        factorials.into_iter().fold(1.0 / 362_880.0, |sum: f64, f: f64| sum.mul_add(r, 1.0 / f));
    series * f64::from_bits(1.0_f64.to_bits().wrapping_add(shifted.to_bits() << 52))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sigmoid_log2_and_exp2_match_the_standard_library() {
        for x in (-8000..8000).map(|step| step as f32 / 100.0) {
            let exp = f64::from(-x).exp();
            assert!((f64::from(sigmoid(x)) - 1.0 / (1.0 + exp)).abs() < 2e-7, "sigmoid {x}");
            assert!((log2(exp) - exp.log2()).abs() < 1e-10, "log2 {exp}");
            assert!((exp2(exp.log2()) / exp - 1.0).abs() < 1e-10, "exp2 {x}");
        }
    }

    #[test]
    fn one_minus_exp_has_full_relative_precision() {
        for x in (-400..80).map(|power| (power as f32 / 10.0).exp2()) {
            let expected = -(-f64::from(x)).exp_m1();
            assert!((f64::from(one_minus_exp(x)) / expected - 1.0).abs() < 3e-7, "{x}");
        }
        assert_eq!([one_minus_exp(0.0), one_minus_exp(f32::INFINITY)], [0.0, 1.0]);
    }
}
