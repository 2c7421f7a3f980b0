// Types, conversions and the ways in which kernels get their operands.
//
// Every field of a kernel is made of 64-bit words, which the host writes in order (launch.h).
#pragma once

#include "hardware.cuh"

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

constexpr int kThreads = 256, kWarp = 32;

template <class A, class B>
constexpr bool kSame = false;
template <class A>
constexpr bool kSame<A, A> = true;
template <class T>
constexpr bool kIsFloat = kSame<T, float> || kSame<T, double>;

template <class To, class From>
__forceinline__ To bits_as(From value) {
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}

template <class T>
__forceinline__ T infinity() {
  return T(bits_as<float>(0x7f800000));
}

__forceinline__ i64 lesser(i64 a, i64 b) { return a < b ? a : b; }
__forceinline__ i64 greater(i64 a, i64 b) { return a > b ? a : b; }
__forceinline__ i64 ceil_div(i64 a, i64 b) { return (a + b - 1) / b; }
__forceinline__ i64 thread_index() { return i64(blockIdx.x) * kThreads + threadIdx.x; }

// Removes the finest coordinate from a flat index, and returns it.
__forceinline__ i64 peel(i64& index, i64 size) {
  const i64 outer = i64(u64(index) / u64(size)), position = index - outer * size;
  index = outer;
  return position;
}

// Types that are stored but not computed in.
struct Bool {
  u8 byte;
};
struct Half {
  u16 bits;
};
struct BFloat {
  u16 bits;
};

template <class T>
__forceinline__ T widen(T value) {
  return value;
}
__forceinline__ u8 widen(Bool value) { return value.byte != 0; }
__forceinline__ float widen(Half value) { return from_half_bits(value.bits); }
__forceinline__ float widen(BFloat value) { return bits_as<float>(u32(value.bits) << 16); }

// Rounds and overflows as the CPU does.
template <class To, class From>
__forceinline__ To convert(From stored) {
  auto value = widen(stored);
  if constexpr (kSame<To, Bool>) {
    return {u8(value != 0)};
  } else if constexpr (kSame<To, Half>) {
    return {to_half_bits(float(value))};
  } else if constexpr (kSame<To, BFloat>) {
    const u32 wide = bits_as<u32>(float(value));
    return {u16(value != value ? 0x7fc0 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16)};
  } else if constexpr (!kIsFloat<To> && kIsFloat<decltype(value)>) {
    return To(fabs(value) < 0x1p63f ? i64(value) : i64(1ull << 63));
  } else {
    return To(value);
  }
}

// An address or a number. In a graph, one that changes from call to call is read from a table.
struct Value {
  i64 fixed;
  const i64* moving;

  __forceinline__ i64 integer() const { return moving ? fixed + at(moving) : fixed; }
  __forceinline__ double real() const { return bits_as<double>(integer()); }
  // Null if the operand is absent.
  template <class T>
  __forceinline__ T* pointer() const {
    return reinterpret_cast<T*>(integer());
  }
};

// Nested loops over several strided operands, from the innermost.
template <int kOperands, int kDepth>
struct Nest {
  i64 depth;
  struct {
    i64 size, strides[kOperands];
  } loops[kDepth];

  __forceinline__ void advance(i64 index, i64* offsets) const {
    for (int level = 0; level < depth; ++level) {
      const i64 position = level + 1 < depth ? peel(index, loops[level].size) : index;
#pragma unroll
      for (int i = 0; i < kOperands; ++i) offsets[i] += position * loops[level].strides[i];
    }
  }
};

template <int kOperands>
struct Nest<kOperands, 0> {
  i64 depth;

  __forceinline__ void advance(i64, i64*) const {}
};

// The stored types of a list of operands. A number is a `Real` or an `Integer`.
template <class... Stored>
struct Types {
  static constexpr int kCount = sizeof...(Stored);
};
struct Real {};
struct Integer {};

template <class T, class Stored>
__forceinline__ T load(i64 word, i64 offset) {
  if constexpr (kSame<Stored, Real>) {
    return convert<T>(bits_as<double>(word));
  } else if constexpr (kSame<Stored, Integer>) {
    return convert<T>(word);
  } else {
    return convert<T>(at(reinterpret_cast<const Stored*>(word) + offset));
  }
}

template <class T, class... Stored>
__forceinline__ void load_all(Types<Stored...>, const Value* operands, const i64* offsets,
                              T* values) {
  int i = 0;
  ((values[i] = load<T, Stored>(operands[i].integer(), offsets[i]), ++i), ...);
}

template <class T, class... Stored>
__forceinline__ void store_all(Types<Stored...>, const Value* operands, const i64* offsets,
                               const T* values) {
  int i = 0;
  ((at(operands[i].pointer<Stored>() + offsets[i]) = convert<Stored>(values[i]), ++i), ...);
}
