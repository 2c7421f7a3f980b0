// Element types: one table of their traits, and what follows from it.
#pragma once

#include <cstdint>
#include <string>
#include <type_traits>

#include "core/error.h"

namespace tg {

enum class DType : uint8_t {
  // clang-format off
  Bool, UInt8, Int8, Int16, Int32, Int64, Float16, BFloat16, Float32, Float64,
  // clang-format on
};

// Dtypes have no order: neither of uint8 and int8 holds the other. Ask `promote` or a trait.
void operator<(DType, DType) = delete;
void operator<=(DType, DType) = delete;
void operator>(DType, DType) = delete;
void operator>=(DType, DType) = delete;
void operator<=>(DType, DType) = delete;

enum class DTypeKind : uint8_t { Bool, Unsigned, Signed, Float, Complex };

struct DTypeTraits {
  const char* name;
  DType dtype;
  DTypeKind kind;
  uint8_t size;    // In bytes.
  uint8_t digits;  // Significant bits, without the sign.
  int16_t range;   // Finite values lie within 2^range of zero.
  DType compute;   // The type in which kernels do its arithmetic.
};

// In the order of the enum, and within a category from the smallest.
inline constexpr DTypeTraits kDTypes[] = {
    // clang-format off
    {"bool",     DType::Bool,     DTypeKind::Bool,     1,  1,    1, DType::UInt8},
    {"uint8",    DType::UInt8,    DTypeKind::Unsigned, 1,  8,    8, DType::UInt8},
    {"int8",     DType::Int8,     DTypeKind::Signed,   1,  7,    7, DType::Int8},
    {"int16",    DType::Int16,    DTypeKind::Signed,   2, 15,   15, DType::Int16},
    {"int32",    DType::Int32,    DTypeKind::Signed,   4, 31,   31, DType::Int32},
    {"int64",    DType::Int64,    DTypeKind::Signed,   8, 63,   63, DType::Int64},
    {"float16",  DType::Float16,  DTypeKind::Float,    2, 11,   16, DType::Float32},
    {"bfloat16", DType::BFloat16, DTypeKind::Float,    2,  8,  128, DType::Float32},
    {"float32",  DType::Float32,  DTypeKind::Float,    4, 24,  128, DType::Float32},
    {"float64",  DType::Float64,  DTypeKind::Float,    8, 53, 1024, DType::Float64},
    // clang-format on
};
inline constexpr int kDTypeCount = sizeof kDTypes / sizeof kDTypes[0];

constexpr const DTypeTraits& traits_of(DType dtype) { return kDTypes[int(dtype)]; }

consteval bool all_dtypes(bool (*test)(const DTypeTraits&)) {
  for (const DTypeTraits& row : kDTypes) {
    if (!test(row)) return false;
  }
  return true;
}
static_assert(all_dtypes([](auto& row) { return &row == &traits_of(row.dtype); }));

constexpr const char* name_of(DType dtype) { return traits_of(dtype).name; }
inline std::string to_text(DType dtype) { return name_of(dtype); }
constexpr int64_t size_of(DType dtype) { return traits_of(dtype).size; }
constexpr DTypeKind kind_of(DType dtype) { return traits_of(dtype).kind; }
constexpr DType compute_type(DType dtype) { return traits_of(dtype).compute; }

constexpr bool is_float(DType dtype) { return kind_of(dtype) == DTypeKind::Float; }
constexpr bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }
// A float that is stored as it is computed.
constexpr bool is_full_float(DType dtype) {
  return is_float(dtype) && compute_type(dtype) == dtype;
}
constexpr bool is_integer(DType dtype) {
  return kind_of(dtype) == DTypeKind::Unsigned || kind_of(dtype) == DTypeKind::Signed;
}
constexpr bool is_signed(DType dtype) {
  return kind_of(dtype) != DTypeKind::Bool && kind_of(dtype) != DTypeKind::Unsigned;
}

// A dtype holds every integer from 0 to this.
constexpr int64_t largest_count(DType dtype) {
  return int64_t((uint64_t{1} << traits_of(dtype).digits) - !is_float(dtype));
}
constexpr int64_t lowest_integer(DType integers) {
  return is_signed(integers) ? ~largest_count(integers) : 0;
}

// bool < integer < float < complex. An in-place result may not fall to a lower category.
constexpr int category_of(DType dtype) {
  constexpr int8_t kCategoryOfKind[] = {0, 1, 1, 2, 3};
  return kCategoryOfKind[int(kind_of(dtype))];
}

// For promotion, any float counts as holding any integer.
consteval bool holds(DType wide, DType narrow) {
  if (category_of(wide) < category_of(narrow)) return false;
  if (category_of(wide) > category_of(narrow) && !is_float(narrow)) return true;
  return traits_of(wide).digits >= traits_of(narrow).digits &&
         traits_of(wide).range >= traits_of(narrow).range && is_signed(wide) >= is_signed(narrow);
}

// PyTorch's rule: the one that holds the other, or else the first in the table that holds both.
consteval DType smallest_holder(DType a, DType b) {
  if (holds(a, b)) return a;
  if (holds(b, a)) return b;
  const DTypeTraits* row = kDTypes;
  while (!holds(row->dtype, a) || !holds(row->dtype, b)) ++row;
  return row->dtype;
}

inline constexpr struct Promotions {
  DType of[kDTypeCount][kDTypeCount];

  consteval Promotions() {
    for (int a = 0; a < kDTypeCount; ++a) {
      for (int b = 0; b < kDTypeCount; ++b) of[a][b] = smallest_holder(DType(a), DType(b));
    }
  }
} kPromotions;
constexpr DType promote(DType a, DType b) { return kPromotions.of[int(a)][int(b)]; }

// What Python floats and creation functions give.
inline DType default_float = DType::Float32;

constexpr DType dtype_of(const uint8_t*) { return DType::UInt8; }
constexpr DType dtype_of(const int32_t*) { return DType::Int32; }
constexpr DType dtype_of(const int64_t*) { return DType::Int64; }
constexpr DType dtype_of(const float*) { return DType::Float32; }
constexpr DType dtype_of(const double*) { return DType::Float64; }
template <class T>
inline constexpr DType kDTypeOf = dtype_of(static_cast<const T*>(nullptr));

// Sums, products and narrowing give the same bits with or without a sign, so the integers of one
// size can share the code for this type.
template <class T>
using Signless = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                             std::type_identity<T>>::type;

[[noreturn]] inline void fail_without_kernel(DType dtype) {
  fail(Fault::DType, "this op has no kernel for ", dtype, "; convert with .float()");
}

// Each of these calls `body.operator()<T>()` with the C++ type that fits. A switch over dtypes has
// no default, so that leaving one out fails to compile.
template <class Body>
decltype(auto) with_compute_type(DType dtype, Body&& body) {
  using enum DType;
  // clang-format off
  switch (dtype) {
    case Bool: case UInt8: return body.template operator()<uint8_t>();
    case Int8: return body.template operator()<int8_t>();
    case Int16: return body.template operator()<int16_t>();
    case Int32: return body.template operator()<int32_t>();
    case Int64: return body.template operator()<int64_t>();
    case Float16: case BFloat16: case Float32: return body.template operator()<float>();
    case Float64: return body.template operator()<double>();
  }
  // clang-format on
  fail_without_kernel(dtype);
}

template <class Body>
decltype(auto) with_float_type(DType dtype, Body&& body) {
  if (compute_type(dtype) == DType::Float32) return body.template operator()<float>();
  if (dtype == DType::Float64) return body.template operator()<double>();
  fail_without_kernel(dtype);
}
static_assert(all_dtypes([](auto& row) {
  return !is_float(row.dtype) || row.compute == DType::Float32 || row.dtype == DType::Float64;
}));

// For kernels that only move elements.
template <class Body>
decltype(auto) with_bits_type(DType dtype, Body&& body) {
  if (size_of(dtype) == 4) return body.template operator()<uint32_t>();
  if (size_of(dtype) == 8) return body.template operator()<uint64_t>();
  if (size_of(dtype) == 2) return body.template operator()<uint16_t>();
  return body.template operator()<uint8_t>();
}
static_assert(all_dtypes([](auto& row) { return 8 % row.size == 0; }));

}  // namespace tg
