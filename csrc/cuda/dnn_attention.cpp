// cuDNN recognises attention by the pattern of its operations, so their order here is the one in
// NVIDIA's frontend library, down to a product with 1 where dropout's scale would be.
#include "cuda/dnn_attention.h"

#include <cmath>

#include "cuda/dnn.h"
#include "cuda/run.h"

namespace tg::cuda {
namespace {

using Tensor = DnnGraph::Tensor;

using Forward = kernel::Attention;
using Backward = kernel::AttentionBackward;

// Why cuDNN gets only some attention:
// - Its dropout would differ from the CPU's, and a mask can leave a query with no key.
// - Each new length costs a compilation, so a growing text should seldom come here.
// - It pads its last tile of 128, which can put NaN in a gradient if all scores are very negative.
// - Its kernels lay the batch and the heads along a grid's short axes.
bool applies(const kernel::Attention& attributes, Arrays inputs) {
  const Array &q = inputs[Forward::kQ], &k = inputs[Forward::kK], &v = inputs[Forward::kV];
  const auto is_length = [](int64_t size) { return size >= 128 && size % 128 == 0; };
  const auto is_width = [](int64_t size) { return size <= 128 && size % 8 == 0; };
  return is_half(q.dtype) && !inputs[Forward::kMask] && attributes.dropout == 0 &&
         attributes.scale > 0 && q.ndim() == 4 && is_length(q.size(2)) && is_length(k.size(2)) &&
         is_width(q.size(3)) && is_width(v.size(3)) &&
         std::max(q.size(0), q.size(1)) <= UINT16_MAX && !host.settings->deterministic;
}

// Moves operands that cuDNN cannot use where they are to scratch, and results back.
class Staging {
 public:
  explicit Staging(Gpu& gpu) : gpu_(gpu), scope_(gpu) {}

  Array input(const Array& x) {
    const Array place = place_for(x);
    if (!suits(x)) copy(gpu_, x, place);
    return place;
  }
  Array output(const Array& x) {
    const Array place = place_for(x);
    if (!suits(x)) results_.emplace_back(place, x);
    return place;
  }
  bool run(const kernel::Attention& attributes, Arrays operands,
           const std::function<void(DnnGraph&)>& describe) {
    // A convolution's key starts with its unknown, which is never -1.
    const std::vector<int64_t> key{-1, attributes.is_causal,
                                   std::bit_cast<int64_t>(attributes.scale)};
    if (!dnn_run(gpu_, key, operands, describe)) return false;
    for (const auto& [place, result] : results_) copy(gpu_, place, result);
    return true;
  }

 private:
  static bool suits(const Array& x) {
    const auto is_even = [](int64_t stride) { return stride > 0 && stride % 8 == 0; };
    return x.is_aligned() &&
           (x.size(3) == 1 ||
            (x.strides[3] == 1 && std::all_of(x.strides.begin(), x.strides.end() - 1, is_even)));
  }
  Array place_for(const Array& x) { return suits(x) ? x : gpu_.scratch(x.shape, x.dtype); }

  Gpu& gpu_;
  ScratchScope scope_;
  std::vector<std::pair<Array, Array>> results_;
};

// The logarithm of each query's sum of exponentials takes the first half of the statistics.
Array log_sums_in(const Array& statistics) {
  return statistics.reshaped(statistics.shape.with(3, 1));
}

Tensor combine(DnnGraph& graph, cudnnPointwiseMode_t mode, std::initializer_list<Tensor> inputs) {
  return graph.pointwise(mode, inputs, graph.virtual_tensor(inputs.begin()->shape));
}

Tensor scaled(DnnGraph& graph, const Tensor& x, const Tensor& scale) {
  return combine(graph, CUDNN_POINTWISE_MUL, {x, scale});
}

Tensor product(DnnGraph& graph, const Tensor& a, const Tensor& b) {
  return graph.multiply(a, b, graph.virtual_tensor(a.shape.with(3, b.shape[3])));
}

Tensor masked(DnnGraph& graph, const kernel::Attention& attributes, const Tensor& scores) {
  if (!attributes.is_causal) return scores;
  const auto index = [&](int axis) {
    return graph.pointwise(CUDNN_POINTWISE_GEN_INDEX, {scores},
                           graph.virtual_tensor(scores.shape, DType::Int32), axis);
  };
  const Tensor is_visible = graph.pointwise(CUDNN_POINTWISE_CMP_GE, {index(2), index(3)},
                                            graph.virtual_tensor(scores.shape, DType::Bool));
  return combine(graph, CUDNN_POINTWISE_BINARY_SELECT,
                 {scores, graph.number(-INFINITY), is_visible});
}

Tensor transposed(DnnGraph& graph, const Tensor& x, const Dims& strides, DType dtype) {
  const Dims order{0, 1, 3, 2};
  return graph.reshape(
      x, graph.virtual_tensor(permuted(x.shape, order), permuted(strides, order), dtype));
}

}  // namespace

bool try_dnn_attention(Gpu& gpu, const kernel::Attention& attributes, Arrays in, Arrays out) {
  if (!applies(attributes, in)) return false;
  Staging staging(gpu);
  enum { kQ, kKeys, kV, kY, kLogSums };
  const Array operands[] = {staging.input(in[Forward::kQ]),
                            staging.input(in[Forward::kK]).transposed(),
                            staging.input(in[Forward::kV]), staging.output(out[Forward::kY]),
                            staging.output(log_sums_in(out[Forward::kStatistics]))};
  return staging.run(attributes, operands, [&](DnnGraph& graph) {
    const auto at = [&](size_t index) { return graph.operand(index); };
    const auto of_rows = [&] { return graph.virtual_tensor(at(kLogSums).shape); };
    const Tensor products = product(graph, at(kQ), at(kKeys));
    const Tensor scores =
        masked(graph, attributes, scaled(graph, products, graph.number(float(attributes.scale))));
    const Tensor largest = graph.reduce(CUDNN_REDUCE_TENSOR_MAX, scores, of_rows());
    const Tensor terms = combine(graph, CUDNN_POINTWISE_EXP,
                                 {combine(graph, CUDNN_POINTWISE_SUB, {scores, largest})});
    const Tensor sums = graph.reduce(CUDNN_REDUCE_TENSOR_ADD, terms, of_rows());
    graph.pointwise(CUDNN_POINTWISE_ADD, {largest, combine(graph, CUDNN_POINTWISE_LOG, {sums})},
                    at(kLogSums));
    const Tensor weights =
        graph.pointwise(CUDNN_POINTWISE_DIV, {terms, sums},
                        graph.virtual_tensor(scores.shape, in[Forward::kQ].dtype));
    graph.multiply(weights, at(kV), at(kY));
  });
}

bool try_dnn_attention_backward(Gpu& gpu, const kernel::Attention& attributes, Arrays in,
                                Arrays out) {
  if (!applies(attributes, in)) return false;
  Staging staging(gpu);
  const DType dtype = in[Forward::kQ].dtype;
  Array y = staging.input(in[Backward::kY]), g = staging.input(in[Backward::kDY]);
  if (y.strides != g.strides) {  // Its kernels take the two to lie alike.
    const auto packed = [&](const Array& x) {
      const Array place = gpu.scratch(x.shape, strides_like(y.shape, y.strides), dtype);
      if (x.strides != place.strides) copy(gpu, x, place);
      return x.strides == place.strides ? x : place;
    };
    g = packed(g), y = packed(y);
  }
  const Array log_sums = staging.input(log_sums_in(in[Backward::kStatistics]));
  enum { kQ, kKeys, kValues, kY, kG, kLogSums, kDq, kDk, kDv, kExpected, kWideDq };
  const Array operands[] = {staging.input(in[Forward::kQ]),
                            staging.input(in[Forward::kK]).transposed(),
                            staging.input(in[Forward::kV]).transposed(),
                            y,
                            g,
                            log_sums,
                            staging.output(out[Backward::kDQ]),
                            staging.output(out[Backward::kDK]),
                            staging.output(out[Backward::kDV]),
                            gpu.scratch(log_sums.shape, DType::Float32),
                            gpu.scratch(in[Forward::kQ].shape, DType::Float32)};
  return staging.run(attributes, operands, [&](DnnGraph& graph) {
    const auto at = [&](size_t index) { return graph.operand(index); };
    const Tensor scale = graph.number(float(attributes.scale));
    const Tensor dots = graph.reduce(CUDNN_REDUCE_TENSOR_ADD, scaled(graph, at(kG), at(kY)),
                                     graph.virtual_tensor(log_sums.shape));
    graph.pointwise(CUDNN_POINTWISE_MUL, {dots, graph.number(1)}, at(kExpected));

    const Tensor scores = scaled(graph, product(graph, at(kQ), at(kKeys)), scale);
    const Dims strides = contiguous_strides(scores.shape);
    const Tensor shifted = combine(graph, CUDNN_POINTWISE_SUB, {scores, at(kLogSums)});
    const Tensor weights =
        combine(graph, CUDNN_POINTWISE_EXP, {masked(graph, attributes, shifted)});
    graph.multiply(transposed(graph, weights, strides, dtype), at(kG), at(kDv));

    const Tensor gaps =
        combine(graph, CUDNN_POINTWISE_SUB, {product(graph, at(kG), at(kValues)), at(kExpected)});
    const Tensor slopes = scaled(graph, scaled(graph, gaps, weights), scale);
    graph.multiply(transposed(graph, slopes, strides, dtype), at(kQ), at(kDk));
    graph.multiply(slopes, transposed(graph, at(kKeys), operands[kKeys].strides, dtype),
                   at(kWideDq));
    graph.pointwise(CUDNN_POINTWISE_IDENTITY, {at(kWideDq)}, at(kDq));
  });
}

}  // namespace tg::cuda
