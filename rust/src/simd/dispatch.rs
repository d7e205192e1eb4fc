use std::sync::LazyLock;

use pulp::Arch;

/// The widest instruction set of this CPU. `GENESEL_SIMD=avx2` disables AVX-512.
pub fn get_arch() -> Arch {
    static ARCH: LazyLock<Arch> = LazyLock::new(|| {
        #[cfg(target_arch = "x86_64")]
        if std::env::var("GENESEL_SIMD").is_ok_and(|name| name == "avx2")
            && let Some(avx2) = pulp::x86::V3::try_new()
        {
            return Arch::V3(avx2);
        }
        Arch::new()
    });
    *ARCH
}

/// The `FnOnce` bound avoids a call shim that would not be inlined.
#[inline(always)]
pub fn run_vectorised<T>(body: impl FnOnce() -> T) -> T {
    get_arch().dispatch(body)
}

/// Compiles an expression once per instruction set, for the compiler to vectorise.
#[macro_export]
macro_rules! vectorised {
    ($body:expr) => {
        $crate::simd::run_vectorised(
            #[inline(always)]
            || $body,
        )
    };
}
