// The operations of cuDNN's graphs on 4-d and 5-d tensors, as its manual defines them.
#pragma once

#include <cudnn_graph.h>

#include <array>
#include <cmath>
#include <numeric>

#include "machine.h"

namespace stand_in {

struct Node {
  cudnnBackendDescriptorType_t type;
  bool is_final = false;
  std::map<int, std::vector<int64_t>> numbers = {};
  std::map<int, std::vector<Node>> children = {};

  int64_t number(int name, size_t index = 0) const { return numbers.at(name).at(index); }
  const Node& child(int name) const { return children.at(name)[0]; }
};

// A 4-d tensor gets a last axis of size 1.
using Index = std::array<int64_t, 5>;

inline int64_t offset_of(const Index& at, const Index& strides) {
  return std::inner_product(at.begin(), at.end(), strides.begin(), int64_t{0});
}

struct Values {
  Index shape;
  std::vector<double> items =
      std::vector<double>(shape[0] * shape[1] * shape[2] * shape[3] * shape[4]);

  // An axis of size 1 broadcasts.
  double& operator[](const Index& at) {
    int64_t offset = 0;
    for (int axis = 0; axis < 5; ++axis)
      offset = offset * shape[axis] + (shape[axis] > 1 ? at[axis] : 0);
    return items[offset];
  }
};

template <class Body>
void for_each(const Index& shape, const Body& body) {
  for (int64_t a = 0; a < shape[0]; ++a)
    for (int64_t b = 0; b < shape[1]; ++b)
      for (int64_t c = 0; c < shape[2]; ++c)
        for (int64_t d = 0; d < shape[3]; ++d)
          for (int64_t e = 0; e < shape[4]; ++e) body(Index{a, b, c, d, e});
}

struct Interpreter {
  Machine& machine;
  const Node& pack;
  bool is_tf32;
  std::map<int64_t, Values> virtuals = {};

  static Index five(const Node& node, int name, int64_t absent = 1) {
    Index index{absent, absent, absent, absent, absent};
    for (size_t i = 0; i < node.numbers.at(name).size(); ++i) index.at(i) = node.number(name, i);
    return index;
  }
  static Values zeros_like(const Node& tensor) {
    return {five(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS)};
  }

  // Reads a tensor into `values`, or writes it from them.
  void transfer(const Node& tensor, Values& values, bool writes) {
    const int64_t id = tensor.number(CUDNN_ATTR_TENSOR_UNIQUE_ID);
    if (tensor.number(CUDNN_ATTR_TENSOR_IS_VIRTUAL)) {
      writes ? void(virtuals.insert({id, values})) : void(values = virtuals.at(id));
      return;
    }
    const std::vector<int64_t>& ids = pack.numbers.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    const auto* address = reinterpret_cast<const float*>(pack.number(
        CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, std::ranges::find(ids, id) - ids.begin()));
    if (tensor.number(CUDNN_ATTR_TENSOR_IS_BY_VALUE)) return void(values.items[0] = *address);
    const Index strides = five(tensor, CUDNN_ATTR_TENSOR_STRIDES), &shape = values.shape;
    const int64_t dtype = tensor.number(CUDNN_ATTR_TENSOR_DATA_TYPE);
    const auto type = dtype == CUDNN_DATA_HALF       ? Elements::Half
                      : dtype == CUDNN_DATA_BFLOAT16 ? Elements::BFloat
                      : dtype == CUDNN_DATA_FLOAT    ? Elements::Float
                                                     : Elements::Double;
    const size_t count = offset_of(shape, strides) - offset_of({1, 1, 1, 1, 1}, strides) + 1;
    const Elements memory{type,
                          machine.memory(address, count * Elements::size_of(type),
                                         tensor.number(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT)),
                          is_tf32 && type == Elements::Float};
    for_each(shape, [&](const Index& at) {
      const int64_t offset = offset_of(at, strides);
      writes ? memory.set(offset, values[at]) : void(values[at] = memory.get(offset));
    });
  }
  Values read(const Node& operation, int name) {
    if (!operation.children.contains(name)) return {{1, 1, 1, 1, 1}};
    Values values = zeros_like(operation.child(name));
    transfer(operation.child(name), values, false);
    return values;
  }
  // `fill` gets the result, as zeros.
  void write(const Node& operation, int name, const auto& fill) {
    Values values = zeros_like(operation.child(name));
    fill(values);
    transfer(operation.child(name), values, true);
  }

  static double apply(const Node& function, const Index& at, double x, double b, double t) {
    switch (function.number(CUDNN_ATTR_POINTWISE_MODE)) {
        // clang-format off
      case CUDNN_POINTWISE_ADD: return x + b;
      case CUDNN_POINTWISE_SUB: return x - b;
      case CUDNN_POINTWISE_MUL: return x * b;
      case CUDNN_POINTWISE_DIV: return x / b;
      case CUDNN_POINTWISE_EXP: return std::exp(x);
      case CUDNN_POINTWISE_LOG: return std::log(x);
      case CUDNN_POINTWISE_IDENTITY: return x;
      case CUDNN_POINTWISE_CMP_GE: return x >= b;
      case CUDNN_POINTWISE_BINARY_SELECT: return t ? x : b;
      case CUDNN_POINTWISE_GEN_INDEX: return double(at[function.number(CUDNN_ATTR_POINTWISE_AXIS)]);
      default: return NAN;
        // clang-format on
    }
  }

  // The names are those of the convolution, x, the weight and y.
  void convolve(const Node& operation, int unknown, const std::array<int, 4>& names) {
    const Node& window = operation.child(names[0]);
    const Index padding = five(window, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 0),
                stride = five(window, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES),
                dilation = five(window, CUDNN_ATTR_CONVOLUTION_DILATIONS);
    std::vector<Values> parts;
    for (int i = 0; i < 3; ++i)
      parts.push_back(i == unknown ? zeros_like(operation.child(names[i + 1]))
                                   : read(operation, names[i + 1]));
    Values &x = parts[0], &w = parts[1], &y = parts[2];
    const int64_t outputs_in_group = w.shape[0] / (x.shape[1] / w.shape[1]);
    for_each(y.shape, [&](const Index& out) {
      for_each({1, w.shape[1], w.shape[2], w.shape[3], w.shape[4]}, [&](const Index& tap) {
        Index in{out[0], out[1] / outputs_in_group * w.shape[1] + tap[1]};
        for (int i = 0; i < 3; ++i) {
          in[2 + i] = out[2 + i] * stride[i] - padding[i] + tap[2 + i] * dilation[i];
          if (in[2 + i] < 0 || in[2 + i] >= x.shape[2 + i]) return;
        }
        double* terms[] = {&x[in], &w[{out[1], tap[1], tap[2], tap[3], tap[4]}], &y[out]};
        *terms[unknown] += *terms[(unknown + 1) % 3] * *terms[(unknown + 2) % 3];
      });
    });
    transfer(operation.child(names[unknown + 1]), parts[unknown], true);
  }

#define NAME(suffix) CUDNN_ATTR_OPERATION_##suffix
#define NAMES(kind, x, w, y)                                             \
  {NAME(CONVOLUTION_##kind##_CONV_DESC), NAME(CONVOLUTION_##kind##_##x), \
   NAME(CONVOLUTION_##kind##_##w), NAME(CONVOLUTION_##kind##_##y)}

  void run(const Node& op) {
    if (op.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR) {
      convolve(op, 2, NAMES(FORWARD, X, W, Y));
    } else if (op.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR) {
      convolve(op, 0, NAMES(BWD_DATA, DX, W, DY));
    } else if (op.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR) {
      convolve(op, 1, NAMES(BWD_FILTER, X, DW, DY));
    } else if (op.type == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR) {
      Values x = read(op, NAME(POINTWISE_XDESC)), b = read(op, NAME(POINTWISE_BDESC)),
             t = read(op, NAME(POINTWISE_TDESC));
      const Node& function = op.child(NAME(POINTWISE_PW_DESCRIPTOR));
      write(op, NAME(POINTWISE_YDESC), [&](Values& y) {
        for_each(y.shape,
                 [&](const Index& at) { y[at] = apply(function, at, x[at], b[at], t[at]); });
      });
    } else if (op.type == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR) {
      Values a = read(op, NAME(MATMUL_ADESC)), b = read(op, NAME(MATMUL_BDESC));
      write(op, NAME(MATMUL_CDESC), [&](Values& c) {
        for_each(c.shape, [&](const Index& at) {
          for (int64_t k = 0; k < a.shape[3]; ++k)
            c[at] += a[{at[0], at[1], at[2], k}] * b[{at[0], at[1], k, at[3]}];
        });
      });
    } else if (op.type == CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR) {
      Values x = read(op, NAME(REDUCTION_XDESC));
      const bool adds = op.child(NAME(REDUCTION_DESC)).number(CUDNN_ATTR_REDUCTION_OPERATOR) ==
                        CUDNN_REDUCE_TENSOR_ADD;
      write(op, NAME(REDUCTION_YDESC), [&](Values& y) {
        std::ranges::fill(y.items, adds ? 0 : -INFINITY);
        for_each(x.shape,
                 [&](const Index& at) { y[at] = adds ? y[at] + x[at] : std::max(y[at], x[at]); });
      });
    } else {  // A reshape sees the same memory through other strides.
      Values x = read(op, NAME(RESHAPE_XDESC));
      const auto place = [&](int name, const Index& at) {
        return offset_of(at, five(op.child(name), CUDNN_ATTR_TENSOR_STRIDES));
      };
      std::map<int64_t, double> memory;
      for_each(x.shape, [&](const Index& at) { memory[place(NAME(RESHAPE_XDESC), at)] = x[at]; });
      write(op, NAME(RESHAPE_YDESC), [&](Values& y) {
        for_each(y.shape,
                 [&](const Index& at) { y[at] = memory.at(place(NAME(RESHAPE_YDESC), at)); });
      });
    }
  }
#undef NAMES
#undef NAME
};

}  // namespace stand_in
