// Comparisons that write bools, with no pass through the compute type's 0 and 1.
#include <functional>

#include "cpu/kernels/simd.h"
#include "cpu/loops.h"

namespace tg::cpu {
namespace {

template <class T, class Relation, int kArity, int kSingles>
struct ComparisonLoop {
  static void loop(int64_t count, void* result, const void* a, const void* b, const void*) {
    const T *x = static_cast<const T*>(a), *y = static_cast<const T*>(b);
    const T x0 = *x, y0 = *y;
    uint8_t* out = static_cast<uint8_t*>(result);
    int64_t i = 0;
#if defined(__AVX512F__)
    for (; i + 64 <= count; i += 64) {
      uint64_t trues = 0;
      unrolled<64 / kLanes<T>>([&](int k) TG_LAMBDA {
        const int64_t at = i + k * kLanes<T>;
        trues |= Relation()(kSingles & 1 ? Vec<T>(x0) : load(x + at),
                            kSingles & 2 ? Vec<T>(y0) : load(y + at))
                     .mask()
                 << k * kLanes<T>;
      });
      _mm512_storeu_si512(out + i, _mm512_maskz_set1_epi8(trues, 1));
    }
#endif
    TG_INDEPENDENT_ITERATIONS
    for (; i < count; ++i) out[i] = Relation()(kSingles & 1 ? x0 : x[i], kSingles & 2 ? y0 : y[i]);
  }
};

}  // namespace

void add_comparison_loops(LoopTable& table, DType dtype) {
  with_compute_type(dtype, [&]<class T> {
    if constexpr (sizeof(T) >= 4) {
      add_loops<ComparisonLoop, T, Opcode::Less>(table, std::less());
      add_loops<ComparisonLoop, T, Opcode::LessEqual>(table, std::less_equal());
      add_loops<ComparisonLoop, T, Opcode::Equal>(table, std::equal_to());
      add_loops<ComparisonLoop, T, Opcode::NotEqual>(table, std::not_equal_to());
    }
  });
}

}  // namespace tg::cpu
