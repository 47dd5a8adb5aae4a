// Compiles a loop, written once, for each width of vector, and chooses among them at run time.
#pragma once

namespace krpc::exchange::internal {

// `flatten` inlines the loop, so that it takes the target of its caller. The loop runs from a copy, or the compiler
// would fear that each store changes what it has captured. So capture by value what it reads.
#ifdef __x86_64__
template <typename Loop>
[[gnu::flatten, gnu::target("avx2,bmi2,popcnt")]] void RunWithAvx2(const Loop& loop) {
  Loop{loop}();
}

template <typename Loop>
[[gnu::flatten, gnu::target("avx2,bmi2,popcnt,avx512f,avx512bw,avx512dq,avx512vl")]] void RunWithAvx512(
    const Loop& loop) {
  Loop{loop}();
}
#endif

template <typename Loop>
void Vectorized(const Loop& loop) {
#ifdef __x86_64__
  // The first processors with AVX-512 slow their clocks for it, and they lack VBMI2.
  if (__builtin_cpu_supports("avx512vbmi2")) return RunWithAvx512(loop);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) return RunWithAvx2(loop);
#endif
  loop();
}

}  // namespace krpc::exchange::internal
