// Describes operations to cuDNN.
#include "cuda/dnn.h"

namespace tg::cuda {
namespace {

constexpr int64_t kFirstVirtualId = 1000;

cudnnDataType_t data_type(DType dtype) {
  using enum DType;
  // clang-format off
  switch (dtype) {
    case Bool: return CUDNN_DATA_BOOLEAN;
    case Int32: return CUDNN_DATA_INT32;
    case Float16: return CUDNN_DATA_HALF;
    case BFloat16: return CUDNN_DATA_BFLOAT16;
    case Float32: return CUDNN_DATA_FLOAT;
    case Float64: return CUDNN_DATA_DOUBLE;
    case UInt8: case Int8: case Int16: case Int64: break;
  }
  // clang-format on
  fail_without_kernel(dtype);
}

struct ConvolutionNames {
  cudnnBackendDescriptorType_t operation;
  cudnnBackendAttributeName_t convolution, alpha, beta, x, weight, y;
};
#define TG_NAMES(operation, kind, x, weight, y)                  \
  {CUDNN_BACKEND_OPERATION_CONVOLUTION_##operation##_DESCRIPTOR, \
   CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_CONV_DESC,          \
   CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_ALPHA,              \
   CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_BETA,               \
   CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_##x,                \
   CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_##weight,           \
   CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_##y}
// For each unknown.
constexpr ConvolutionNames kConvolutionNames[] = {TG_NAMES(FORWARD, FORWARD, X, W, Y),
                                                  TG_NAMES(BACKWARD_DATA, BWD_DATA, DX, W, DY),
                                                  TG_NAMES(BACKWARD_FILTER, BWD_FILTER, X, DW, DY)};
#undef TG_NAMES

}  // namespace

using Tensor = DnnGraph::Tensor;

DnnGraph::DnnGraph(Arrays operands)
    : precision_(data_type(compute_type(operands[0].dtype))), first_number_(operands.size() + 1) {
  for (const Array& x : operands)
    operands_.push_back(add_tensor(int64_t(operands_.size()) + 1, x.shape, x.strides, x.dtype));
}

Tensor DnnGraph::add_tensor(int64_t id, const Dims& shape, const Dims& strides, DType dtype) {
  const bool is_virtual = id >= kFirstVirtualId, is_number = !is_virtual && id >= first_number_;
  return {&add(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
               .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
               .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, data_type(dtype))
               .set(CUDNN_ATTR_TENSOR_DIMENSIONS, shape)
               .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
               .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, int64_t{16})
               .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual)
               .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, is_number)
               .finish(),
          shape};
}

Tensor DnnGraph::number(float value) {
  numbers.push_back({value});
  const Dims ones = Dims::filled(4, 1);
  return add_tensor(first_number_ + int64_t(numbers.size()) - 1, ones, ones, DType::Float32);
}

Tensor DnnGraph::virtual_tensor(const Dims& shape, DType dtype) {
  return virtual_tensor(shape, contiguous_strides(shape), dtype);
}

Tensor DnnGraph::virtual_tensor(const Dims& shape, const Dims& strides, DType dtype) {
  return add_tensor(kFirstVirtualId + virtual_tensors_++, shape, strides, dtype);
}

Tensor DnnGraph::pointwise(cudnnPointwiseMode_t mode, std::initializer_list<Tensor> inputs,
                           Tensor result, int64_t axis) {
  Descriptor& function = add(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
                             .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
                             .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE,
                                  mode == CUDNN_POINTWISE_CMP_GE ? CUDNN_DATA_BOOLEAN : precision_);
  if (axis >= 0) function.set(CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64, axis);
  Descriptor& operation = add(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
                              .set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finish())
                              .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, *result.descriptor);
  constexpr cudnnBackendAttributeName_t kInputs[] = {CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
                                                     CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                                                     CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
  for (const Tensor& input : inputs)
    operation.set(kInputs[&input - inputs.begin()], *input.descriptor);
  add_operation(operation);
  return result;
}

Tensor DnnGraph::multiply(const Tensor& a, const Tensor& b, Tensor result) {
  const Descriptor& product =
      add(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
          .set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, precision_)
          .finish();
  add_operation(add(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
                    .set(CUDNN_ATTR_OPERATION_MATMUL_DESC, product)
                    .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, *a.descriptor)
                    .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, *b.descriptor)
                    .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, *result.descriptor));
  return result;
}

Tensor DnnGraph::reduce(cudnnReduceTensorOp_t reducer, const Tensor& x, Tensor result) {
  const Descriptor& reduction =
      add(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
          .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, reducer)
          .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, precision_)
          .finish();
  add_operation(add(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
                    .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC, reduction)
                    .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, *x.descriptor)
                    .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, *result.descriptor));
  return result;
}

Tensor DnnGraph::reshape(const Tensor& x, Tensor result) {
  add_operation(add(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR)
                    .set(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, *x.descriptor)
                    .set(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, *result.descriptor));
  return result;
}

// cuDNN finds the number of groups from the channels.
void DnnGraph::convolve(const kernel::Convolution& attributes, const Tensor& x,
                        const Tensor& weight, const Tensor& y) {
  const kernel::Window& window = attributes.window;
  const int64_t axes = x.shape.size() - 2;
  const auto present = [&](const kernel::Triple& sizes) { return std::span(sizes).last(axes); };
  const Descriptor& convolution =
      add(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
          .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, precision_)
          .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
               CUDNN_CROSS_CORRELATION)
          .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, axes)
          .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, present(window.padding))
          .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, present(window.padding))
          .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, present(window.dilation))
          .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, present(window.stride))
          .finish();
  const ConvolutionNames& names = kConvolutionNames[attributes.unknown];
  Descriptor& operation = add(names.operation)
                              .set(names.convolution, convolution)
                              .set(names.x, *x.descriptor)
                              .set(names.weight, *weight.descriptor)
                              .set(names.y, *y.descriptor);
  if (precision_ == CUDNN_DATA_DOUBLE) {
    operation.set(names.alpha, CUDNN_TYPE_DOUBLE, 1.0).set(names.beta, CUDNN_TYPE_DOUBLE, 0.0);
  } else {
    operation.set(names.alpha, CUDNN_TYPE_FLOAT, 1.f).set(names.beta, CUDNN_TYPE_FLOAT, 0.f);
  }
  add_operation(operation);
}

}  // namespace tg::cuda
