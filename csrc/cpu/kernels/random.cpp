// Random draws from Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). Element i depends only on
// the seed, the counter and i, so any thread can make any part.
#include "cpu/kernels/random.h"

#include <cmath>
#include <numbers>

#include "cpu/kernels/simd.h"
#include "cpu/parallel.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

using kernel::Distribution;
using enum kernel::Random::In;

// Draws come in groups of 64, made from 16 counters, or 32 when a draw takes 64 bits.
constexpr int kGroup = 64, kCounters = 16;

// Each 32-bit word sits in the low half of a 64-bit lane; the high half is ignored.
using Words = Vec<uint64_t>;

TG_INLINE Words wide_product(Words a, Words b) {
#if defined(__AVX512F__)
  return _mm512_mul_epu32(a, b);
#elif defined(__AVX2__)
  return _mm256_mul_epu32(a, b);
#elif defined(__x86_64__)
  return _mm_mul_epu32(a, b);
#else
  return vmull_u32(vmovn_u64(a), vmovn_u64(b));
#endif
}

// Writes the four words of 16 successive counters, word by word.
void philox(uint64_t seed, uint64_t first, uint32_t* bits) {
  constexpr int kVectors = kCounters / kLanes<uint64_t>;
  uint64_t lanes[4 * kCounters];
  for (int i = 0; i < kCounters; ++i) lanes[i] = first + i;
  Words x[kVectors][4];
  unrolled<kVectors>([&](int v) TG_LAMBDA {
    x[v][0] = load(lanes + v * kLanes<uint64_t>);
    x[v][1] = x[v][0] >> 32;
    x[v][2] = x[v][3] = Words(0);
  });
  Words key0(seed), key1(seed >> 32);
  for (int round = 0; round < 10; ++round, key0 += 0x9E3779B9, key1 += 0xBB67AE85) {
    unrolled<kVectors>([&](int v) TG_LAMBDA {
      const Words p0 = wide_product(x[v][0], 0xD2511F53), p1 = wide_product(x[v][2], 0xCD9E8D57);
      x[v][0] = (p1 >> 32) ^ x[v][1] ^ key0;
      x[v][2] = (p0 >> 32) ^ x[v][3] ^ key1;
      x[v][1] = p1;
      x[v][3] = p0;
    });
  }
  unrolled<4 * kVectors>(
      [&](int i) TG_LAMBDA { store(lanes + i * kLanes<uint64_t>, x[i % kVectors][i / kVectors]); });
  for (int i = 0; i < 4 * kCounters; ++i) bits[i] = uint32_t(lanes[i]);
}

// Fills `out` a group at a time with `transform(bits, values)`.
template <class Bits, class T, class Transform>
void draw(Views inputs, const View& out, const Transform& transform) {
  constexpr int kCalls = sizeof(Bits) / 4;
  const uint64_t seed = inputs[kSeed]->integer, counter = inputs[kCounter]->integer;
  const int64_t count = out.numel();
  parallel_for(ceil_div(count, kGroup), 16 * kGroup, [&](int64_t begin, int64_t end) {
    for (int64_t group = begin; group < end; ++group) {
      uint32_t words[kGroup * kCalls];
      for (int call = 0; call < kCalls; ++call) {
        philox(seed, counter + (group * kCalls + call) * kCounters, words + call * kGroup);
      }
      Bits bits[kGroup];
      std::memcpy(bits, words, sizeof bits);
      T values[kGroup];
      transform(bits, values);
      const int64_t start = group * kGroup;
      std::copy_n(values, std::min<int64_t>(kGroup, count - start), out.data<T>() + start);
    }
  });
}

// Multiples of the type's spacing below 1, from 0 up.
template <class T, class Bits>
TG_INLINE T unit_interval(Bits bits) {
  constexpr int kDigits = std::numeric_limits<T>::digits;
  return T(std::make_signed_t<Bits>(bits >> (8 * sizeof(Bits) - kDigits))) / T(Bits{1} << kDigits);
}

template <class T>
void draw_floats(Distribution distribution, Views inputs, const View& out) {
  using Bits = std::make_unsigned_t<IntegerOf<T>>;
  const T a = T(inputs[kA]->number()), b = T(inputs[kB]->number());
  if (distribution == Distribution::Uniform) {
    const T highest = std::nextafter(b, a);  // Rounding must not reach b.
    return draw<Bits, T>(inputs, out, [=](const Bits* bits, T* values) {
      for (int i = 0; i < kGroup; ++i) {
        values[i] = std::min(a + (b - a) * unit_interval<T>(bits[i]), highest);
      }
    });
  }
  draw<Bits, T>(inputs, out, [=](const Bits* bits, T* values) {  // Box-Muller
    for (int i = 0; i < kGroup; ++i) values[i] = unit_interval<T>(bits[i]);
    for (T* first = values; first < values + kGroup / 2; first += kLanes<T>) {
      T* second = first + kGroup / 2;
      const Vec<T> radius = b * sqrt(T(-2) * log(T(1) - load(first)));
      const auto [sine, cosine] = sincos(2 * std::numbers::pi_v<T> * load(second));
      store(first, a + radius * cosine);
      store(second, a + radius * sine);
    }
  });
}

}  // namespace

void draw_bools(uint64_t seed, uint64_t counter, double p, int64_t first, int64_t count,
                uint8_t* out) {
  const uint64_t threshold = uint64_t(p * 0x1p32);
  const uint8_t certain = uint8_t(threshold >> 32);
  while (count > 0) {
    uint32_t bits[kGroup];
    philox(seed, counter + first / kGroup * kCounters, bits);
    const int64_t skipped = first % kGroup, taken = std::min(kGroup - skipped, count);
    for (int64_t i = 0; i < taken; ++i)
      out[i] = (bits[skipped + i] < uint32_t(threshold)) | certain;
    first += taken, out += taken, count -= taken;
  }
}

template <>
void run(const kernel::Random& random, Views inputs, Views outputs) {
  const View& out = *outputs[0];
  if (random.distribution == Distribution::Bernoulli) {
    parallel_for(out.numel(), 8, [&](int64_t begin, int64_t end) {
      draw_bools(inputs[kSeed]->integer, inputs[kCounter]->integer, inputs[kA]->number(), begin,
                 end - begin, out.data<uint8_t>() + begin);
    });
  } else if (random.distribution == Distribution::Integer) {
    const uint64_t lowest = inputs[kA]->integer, range = inputs[kB]->integer - lowest;
    draw<uint64_t, int64_t>(inputs, out, [=](const uint64_t* bits, int64_t* values) {
      for (int i = 0; i < kGroup; ++i)
        values[i] = lowest + uint64_t(system::UInt128(bits[i]) * range >> 64);
    });
  } else {
    with_float_type(out.dtype, [&]<class T> { draw_floats<T>(random.distribution, inputs, out); });
  }
}

}  // namespace tg::cpu
