// Element types and the rules that combine them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

namespace tg {

// In order of promotion.
enum class DType : uint8_t { Bool, UInt8, Int32, Int64, Float16, BFloat16, Float32, Float64 };
inline constexpr int kDTypeCount = 8;

constexpr const char* name_of(DType dtype) {
  constexpr const char* kNames[] = {"bool",    "uint8",    "int32",   "int64",
                                    "float16", "bfloat16", "float32", "float64"};
  return kNames[int(dtype)];
}
inline std::string to_text(DType dtype) { return name_of(dtype); }

constexpr int64_t size_of(DType dtype) { return 0x84228411u >> (4 * int(dtype)) & 15; }
constexpr bool is_float(DType dtype) { return dtype >= DType::Float16; }
constexpr bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }
constexpr bool is_integer(DType dtype) { return dtype != DType::Bool && !is_float(dtype); }

// A dtype holds every integer from 0 to this.
constexpr int64_t largest_count(DType dtype) {
  constexpr int64_t kLargest[] = {1,       255,    INT32_MAX, INT64_MAX,
                                  1 << 11, 1 << 8, 1 << 24,   int64_t{1} << 53};
  return kLargest[int(dtype)];
}

// bool < integer < float. An in-place result may not fall to a lower category.
constexpr int category_of(DType dtype) { return is_float(dtype) ? 2 : dtype != DType::Bool; }

constexpr DType promote(DType a, DType b) {
  return is_half(a) && is_half(b) && a != b ? DType::Float32 : std::max(a, b);
}

// The type in which kernels do the arithmetic of a stored type.
constexpr DType compute_type(DType dtype) {
  return is_half(dtype) ? DType::Float32 : dtype == DType::Bool ? DType::UInt8 : dtype;
}

// What Python floats and creation functions give.
inline DType default_float = DType::Float32;

constexpr DType dtype_of(const uint8_t*) { return DType::UInt8; }
constexpr DType dtype_of(const int32_t*) { return DType::Int32; }
constexpr DType dtype_of(const int64_t*) { return DType::Int64; }
constexpr DType dtype_of(const float*) { return DType::Float32; }
constexpr DType dtype_of(const double*) { return DType::Float64; }
template <class T>
inline constexpr DType kDTypeOf = dtype_of(static_cast<const T*>(nullptr));

// Each of these calls `body.operator()<T>()` with the C++ type that fits.
template <class Body>
decltype(auto) with_float_type(DType dtype, Body&& body) {
  if (dtype == DType::Float64) return body.template operator()<double>();
  return body.template operator()<float>();
}

template <class Body>
decltype(auto) with_compute_type(DType dtype, Body&& body) {
  if (is_float(dtype)) return with_float_type(dtype, body);
  if (dtype == DType::Int64) return body.template operator()<int64_t>();
  if (dtype == DType::Int32) return body.template operator()<int32_t>();
  return body.template operator()<uint8_t>();
}

// For kernels that only move elements.
template <class Body>
decltype(auto) with_bits_type(DType dtype, Body&& body) {
  if (size_of(dtype) == 4) return body.template operator()<uint32_t>();
  if (size_of(dtype) == 8) return body.template operator()<uint64_t>();
  if (size_of(dtype) == 2) return body.template operator()<uint16_t>();
  return body.template operator()<uint8_t>();
}

}  // namespace tg
