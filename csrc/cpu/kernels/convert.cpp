// Conversions between dtypes.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "cpu/block.h"
#include "cpu/kernels/simd.h"

namespace tg::cpu {
namespace {

struct BFloat16 {
  uint16_t bits;

  explicit BFloat16(float value) {
    const uint32_t wide = std::bit_cast<uint32_t>(value);
    const uint32_t to_nearest_even = wide + 0x7fff + (wide >> 16 & 1);
    bits = uint16_t(value != value ? 0x7fc0 : to_nearest_even >> 16);
  }
  operator float() const { return std::bit_cast<float>(uint32_t(bits) << 16); }
};

// Its subnormals are multiples of 2^-24, which is also the spacing of floats just above 0.5.
struct Float16 {
  static constexpr uint32_t kRebias = (127 - 15) << 23;
  uint16_t bits;

  explicit Float16(float value) {
    const float size = std::abs(value);
    const uint32_t wide = std::bit_cast<uint32_t>(size);
    const uint32_t normal = (wide - kRebias + 0xfff + (wide >> 13 & 1)) >> 13;
    const uint32_t subnormal = std::bit_cast<uint32_t>(size + 0.5f) - std::bit_cast<uint32_t>(0.5f);
    const uint32_t finite = wide < (113u << 23) ? subnormal : std::min(normal, 0x7c00u);
    const uint32_t sign = std::bit_cast<uint32_t>(value) >> 16 & 0x8000;
    bits = uint16_t(sign | (wide > 0x7f800000 ? 0x7e00 : finite));
  }
  operator float() const {
    const uint32_t size = bits & 0x7fff, sign = uint32_t(bits & 0x8000) << 16;
    const uint32_t subnormal = std::bit_cast<uint32_t>(float(int32_t(size)) * 0x1p-24f);
    const uint32_t normal = (size << 13) + (size >= 0x7c00 ? 2 * kRebias : kRebias);
    return std::bit_cast<float>(sign | (size < 0x400 ? subnormal : normal));
  }
};

// NumPy lets any non-zero byte be true.
struct Bool {
  uint8_t byte;

  template <class Number>
  explicit Bool(Number value) : byte(value != 0) {}
  operator uint8_t() const { return byte != 0; }
};

template <class To, class From>
To converted(From stored) {
  const auto value = +stored;
  if constexpr (std::is_integral_v<To> && std::is_floating_point_v<decltype(value)>) {
    // Out of range is undefined in C++; x86 gives the lowest integer.
    return To(std::abs(value) < 0x1p63f ? int64_t(value) : INT64_MIN);
  } else if constexpr (std::is_same_v<To, Float16> || std::is_same_v<To, BFloat16>) {
    return To(float(value));
  } else {
    return To(value);
  }
}

template <class Body>
void with_stored_type(DType dtype, const Body& body) {
  static_assert(std::ranges::count_if(kDTypes, [](auto& t) { return t.compute != t.dtype; }) == 3,
                "each dtype that is computed in another needs a struct here");
  if (dtype == DType::Bool) return body.template operator()<Bool>();
  if (dtype == DType::Float16) return body.template operator()<Float16>();
  if (dtype == DType::BFloat16) return body.template operator()<BFloat16>();
  with_compute_type(dtype, body);
}

// Converts the leading elements where the processor has a way that the compiler does not find, and
// returns how many.
template <class From, class To>
TG_INLINE int64_t convert_vectors([[maybe_unused]] int64_t count,
                                  [[maybe_unused]] const From* source,
                                  [[maybe_unused]] To* destination) {
  int64_t i = 0;
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<To, Bool> && std::is_arithmetic_v<From> && sizeof(From) >= 4) {
    for (; i + 64 <= count; i += 64) {
      uint64_t trues = 0;
      unrolled<64 / kLanes<From>>([&](int k) TG_LAMBDA {
        trues |= (load(source + i + k * kLanes<From>) != From(0)).mask() << k * kLanes<From>;
      });
      _mm512_storeu_si512(destination + i, _mm512_maskz_set1_epi8(trues, 1));
    }
  } else if constexpr (std::is_same_v<From, Float16> && std::is_floating_point_v<To>) {
    for (; i + 16 <= count; i += 16) {
      const __m512 values = _mm512_cvtph_ps(_mm256_loadu_epi16(source + i));
      if constexpr (sizeof(To) == 4) {
        _mm512_storeu_ps(destination + i, values);
      } else {
        _mm512_storeu_pd(destination + i, _mm512_cvtps_pd(_mm512_castps512_ps256(values)));
        _mm512_storeu_pd(destination + i + 8, _mm512_cvtps_pd(_mm512_extractf32x8_ps(values, 1)));
      }
    }
  } else if constexpr (std::is_floating_point_v<From> && std::is_same_v<To, Float16>) {
    for (; i + 16 <= count; i += 16) {
      __m512 values;
      if constexpr (sizeof(From) == 4) {
        values = load(source + i);
      } else {
        values = _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(load(source + i))),
                                    _mm512_cvtpd_ps(load(source + i + 8)), 1);
      }
      _mm256_storeu_epi16(destination + i, _mm512_cvtps_ph(values, _MM_FROUND_NO_EXC));
    }
  }
#endif
  return i;
}

template <class From, class To>
TG_NOINLINE void convert_all(int64_t count, const From* TG_RESTRICT source,
                             To* TG_RESTRICT destination) {
  if (count == 1) {
    *destination = converted<To>(*source);
    return;
  }
  for (int64_t i = convert_vectors(count, source, destination); i < count; ++i)
    destination[i] = converted<To>(source[i]);
}

}  // namespace

void convert(int64_t count, const void* source, DType from, void* destination, DType to) {
  const auto copy_bits = [&] { std::memmove(destination, source, count * size_of(from)); };
  if (from == to) return copy_bits();
  with_stored_type(from, [&]<class From> {
    with_stored_type(to, [&]<class To> {
      if constexpr (std::is_same_v<Signless<From>, Signless<To>>) {
        copy_bits();
      } else {
        convert_all(count, static_cast<const From*>(source),
                    static_cast<Signless<To>*>(destination));
      }
    });
  });
}

}  // namespace tg::cpu
