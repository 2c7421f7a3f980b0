// Softmax, cross-entropy and the norms.
#include "cuda/run.h"

namespace tg::cuda {
namespace {

using kernel::Reducer;
using kernel::Reduction;

Rows rows_of(const Array& x) {
  const int64_t length = x.ndim() ? x.size(-1) : 1;
  return {length ? x.numel() / length : 0, length};
}

template <class... Fields>
void launch_rows(Gpu& gpu, const char* kernel, DType dtype, const Rows& rows,
                 const Fields&... fields) {
  launch(gpu, {"rows", instance(kernel, type_of(dtype))}, rows.blocks(),
         Arguments(rows.fields(), fields...));
}

// The kernels take contiguous rows, so columns go through copies.
void launch_softmax(Gpu& gpu, const char* kernel, bool is_log, Arrays inputs, const Array& output) {
  if (output.is_contiguous())
    return launch_rows(gpu, kernel, output.dtype, rows_of(output), inputs, Arrays{output}, is_log);
  ArrayList rows;
  for (const Array& input : inputs)
    copy(gpu, input, rows.emplace_back(gpu.scratch(input.shape, input.dtype)));
  const Array result = gpu.scratch(output.shape, output.dtype);
  launch_softmax(gpu, kernel, is_log, rows, result);
  copy(gpu, result, output);
}

// With the channels, which are last in memory, as the columns of a matrix.
Array by_channels(const Array& x) { return x.reshaped({x.numel() / x.size(1), x.size(1)}); }

Array or_number(const Array& parameter, double otherwise) {
  return parameter ? parameter : Array::real(otherwise);
}

// Appends each of a norm's four statistics, which lie along this axis.
void append_statistics(ArrayList& operands, const Array& statistics, int axis) {
  for (int i = 0; i < kernel::kNormStatistics; ++i)
    operands.push_back(axis == 0 ? statistics[i] : statistics.narrowed(1, i, 1));
}

// The gradients of a norm's weight and bias. One that nobody wants goes to scratch.
std::array<Array, 2> parameter_gradients(Gpu& gpu, Arrays inputs, Arrays outputs) {
  const Array& leader = inputs[0];
  std::array<Array, 2> sums;
  for (int i : {0, 1})
    sums[i] = outputs[i] ? outputs[i] : gpu.scratch({leader.size(1)}, leader.dtype);
  reduce(gpu, {Reducer::Sum, 1}, {"NormTerms", leader.dtype}, inputs, sums);
  return sums;
}

}  // namespace

Rows::Rows(int64_t count, int64_t length) : count(count), length(length) {
  const bool takes_block = length > (count < 1024 ? 256 : 1024);
  const int64_t lanes = std::clamp<int64_t>(length / 2, 1, 32);
  team_size = takes_block ? kThreads : int64_t(std::bit_floor(uint64_t(lanes)));
}

template <>
void run(Gpu& gpu, const kernel::Softmax& attributes, Arrays inputs, Arrays outputs) {
  launch_softmax(gpu, "Softmax", attributes.log, inputs, outputs[0]);
}

template <>
void run(Gpu& gpu, const kernel::SoftmaxBackward& attributes, Arrays inputs, Arrays outputs) {
  launch_softmax(gpu, "SoftmaxBackward", attributes.log, inputs, outputs[0]);
}

template <>
void run(Gpu& gpu, const kernel::CrossEntropy& loss, Arrays inputs, Arrays outputs) {
  const Array& logits = inputs[loss.kLogits];
  const Rows rows(logits.size(0), logits.size(1));
  const bool reduces = loss.reduction != Reduction::None;
  const Arguments fields(rows.fields(), inputs,
                         reduces ? gpu.scratch({rows.count}, logits.dtype) : outputs[loss.kLoss],
                         outputs[loss.kStatistics], loss.ignore_index,
                         loss.reduction == Reduction::Mean);
  const KernelName name{"rows", instance("CrossEntropy", type_of(logits))};
  // One block adds up the losses. If they are few it also finds them, which saves a launch.
  const bool is_small = reduces && rows.blocks() <= 2;
  if (!is_small) launch(gpu, name, rows.blocks(), Arguments(fields, rows.blocks(), Array()));
  if (reduces)
    launch(gpu, name, 1, Arguments(fields, is_small ? rows.blocks() : 0, outputs[loss.kLoss]));
}

template <>
void run(Gpu& gpu, const kernel::CrossEntropyBackward& loss, Arrays inputs, Arrays outputs) {
  launch_rows(gpu, "CrossEntropyBackward", inputs[loss.kLogits].dtype,
              rows_of(inputs[loss.kLogits]), inputs, outputs, loss.ignore_index,
              loss.reduction == Reduction::Mean, loss.reduction != Reduction::None);
}

template <>
void run(Gpu& gpu, const kernel::LayerNorm& norm, Arrays inputs, Arrays outputs) {
  const int64_t count = outputs[norm.kStatistics].size(0);
  launch_rows(gpu, "LayerNorm", inputs[norm.kX].dtype, {count, inputs[norm.kX].numel() / count},
              inputs, outputs, norm.epsilon, norm.centres);
}

template <>
void run(Gpu& gpu, const kernel::LayerNormBackward& norm, Arrays inputs, Arrays outputs) {
  const Array& statistics = inputs[norm.kStatistics];
  const Rows rows(statistics.size(0), inputs[norm.kDY].numel() / statistics.size(0));
  if (outputs[norm.kDX])
    launch_rows(gpu, "LayerNormBackward", inputs[norm.kDY].dtype, rows, inputs, outputs[norm.kDX],
                norm.centres);
  if (!outputs[norm.kDWeight] && !outputs[norm.kDBias]) return;
  const Dims shape{rows.count, rows.length};
  ArrayList operands{inputs[norm.kDY].reshaped(shape), inputs[norm.kX].reshaped(shape)};
  append_statistics(operands, statistics, 1);
  parameter_gradients(gpu, operands, outputs.subspan(norm.kDWeight));
}

template <>
void run(Gpu& gpu, const kernel::BatchNorm& norm, Arrays inputs, Arrays outputs) {
  const Array x = by_channels(inputs[norm.kX]), statistics = outputs[norm.kStatistics].transposed();
  const Array moments = gpu.scratch({3, x.size(1)}, x.dtype);
  reduce(gpu, {Reducer::Mean, 1}, {"Copy", x.dtype}, {x}, {moments[0]});
  reduce(gpu, {Reducer::Mean, 1}, {"HalfGap", x.dtype}, {x, moments[0]}, {moments[1]});
  reduce(gpu, {Reducer::RootMeanSquare, 1}, {"HalfGap", x.dtype}, {x, moments[0]}, {moments[2]});
  ArrayList results{outputs[norm.kMean], outputs[norm.kVariance]}, operands{x};
  append_statistics(results, statistics, 0);
  map(gpu, {"BatchStatistics", x.dtype},
      {moments[0], moments[1], moments[2], Array::real(norm.epsilon)}, results);
  append_statistics(operands, statistics, 0);
  operands.append(Arrays{or_number(inputs[norm.kWeight], 1), or_number(inputs[norm.kBias], 0)});
  map(gpu, {"BatchNormalise", x.dtype}, operands, {by_channels(outputs[norm.kY])});
}

template <>
void run(Gpu& gpu, const kernel::BatchNormBackward& norm, Arrays inputs, Arrays outputs) {
  const Array g = by_channels(inputs[norm.kDY]);
  ArrayList operands{g, by_channels(inputs[norm.kX])};
  append_statistics(operands, inputs[norm.kStatistics].transposed(), 0);
  const auto [d_weight, d_bias] =
      parameter_gradients(gpu, operands, outputs.subspan(norm.kDWeight));
  if (!outputs[norm.kDX]) return;
  operands.append(Arrays{or_number(inputs[norm.kWeight], 1), d_weight, d_bias,
                         Array::real(1 / double(g.size(0)))});
  map(gpu, {"BatchNormGradient", g.dtype}, operands, {by_channels(outputs[norm.kDX])});
}

}  // namespace tg::cuda
