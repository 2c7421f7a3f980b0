// Prints the instruction set whose kernels the package will load on this x86-64 processor.
#include <cstdio>

int main() {
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                          __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  std::fputs(has_avx512 ? "avx512" : has_avx2 ? "avx2" : "baseline", stdout);
}
