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

// Sums a formula's two results down the columns. A sum that nobody wants goes to scratch.
std::array<Array, 2> sum_columns(Gpu& gpu, const char* formula, Arrays inputs, Arrays outputs) {
  const Array& leader = inputs[0];
  std::array<Array, 2> sums;
  for (int i : {0, 1})
    sums[i] = outputs[i] ? outputs[i] : gpu.scratch({leader.size(1)}, leader.dtype);
  reduce(gpu, Reducer::Sum, 1, {formula, leader.dtype}, inputs, sums);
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
void run(Gpu& gpu, const kernel::CrossEntropy& attributes, Arrays inputs, Arrays outputs) {
  const Array& logits = inputs[0];
  const Rows rows(logits.size(0), logits.size(1));
  const bool reduces = attributes.reduction != Reduction::None;
  const Arguments fields(rows.fields(), inputs,
                         reduces ? gpu.scratch({rows.count}, logits.dtype) : outputs[0], outputs[1],
                         attributes.ignore_index, attributes.reduction == Reduction::Mean);
  const KernelName name{"rows", instance("CrossEntropy", type_of(logits))};
  // One block adds up the losses. If they are few it also finds them, which saves a launch.
  const bool is_small = reduces && rows.blocks() <= 2;
  if (!is_small) launch(gpu, name, rows.blocks(), Arguments(fields, rows.blocks(), Array()));
  if (reduces) launch(gpu, name, 1, Arguments(fields, is_small ? rows.blocks() : 0, outputs[0]));
}

template <>
void run(Gpu& gpu, const kernel::CrossEntropyBackward& attributes, Arrays inputs, Arrays outputs) {
  launch_rows(gpu, "CrossEntropyBackward", inputs[1].dtype, rows_of(inputs[1]), inputs, outputs,
              attributes.ignore_index, attributes.reduction == Reduction::Mean,
              attributes.reduction != Reduction::None);
}

template <>
void run(Gpu& gpu, const kernel::LayerNorm& attributes, Arrays inputs, Arrays outputs) {
  const int64_t count = outputs[1].size(0);
  launch_rows(gpu, "LayerNorm", inputs[0].dtype, {count, inputs[0].numel() / count}, inputs,
              outputs, attributes.epsilon, attributes.centres);
}

template <>
void run(Gpu& gpu, const kernel::LayerNormBackward& attributes, Arrays inputs, Arrays outputs) {
  const Array& statistics = inputs[3];
  const Rows rows(statistics.size(0), inputs[0].numel() / statistics.size(0));
  if (outputs[0])
    launch_rows(gpu, "LayerNormBackward", inputs[0].dtype, rows, inputs, outputs[0],
                attributes.centres);
  if (!outputs[1] && !outputs[2]) return;
  const Dims shape{rows.count, rows.length};
  sum_columns(gpu, "LayerNormTerms",
              {inputs[0].reshaped(shape), inputs[1].reshaped(shape), statistics.narrowed(1, 0, 1),
               statistics.narrowed(1, 1, 1)},
              outputs.subspan(1));
}

template <>
void run(Gpu& gpu, const kernel::BatchNorm& attributes, Arrays inputs, Arrays outputs) {
  const Array x = by_channels(inputs[0]), &mean = outputs[1], &variance = outputs[2];
  reduce(gpu, Reducer::Mean, 1, {"Copy", x.dtype}, {x}, {mean});
  reduce(gpu, Reducer::Mean, 1, {"SquaredGap", x.dtype}, {x, mean}, {variance});
  map(gpu, {"BatchNormalise", x.dtype},
      {x, mean, variance, Array::real(attributes.epsilon), or_number(inputs[1], 1),
       or_number(inputs[2], 0)},
      {by_channels(outputs[0])});
}

template <>
void run(Gpu& gpu, const kernel::BatchNormBackward& attributes, Arrays inputs, Arrays outputs) {
  const Array g = by_channels(inputs[0]);
  ArrayList operands{g, by_channels(inputs[1]), inputs[3], inputs[4],
                     Array::real(attributes.epsilon)};
  const auto [d_weight, d_bias] = sum_columns(gpu, "BatchNormTerms", operands, outputs.subspan(1));
  if (!outputs[0]) return;
  operands.append(
      Arrays{or_number(inputs[2], 1), d_weight, d_bias, Array::real(1 / double(g.size(0)))});
  map(gpu, {"BatchNormGradient", g.dtype}, operands, {by_channels(outputs[0])});
}

}  // namespace tg::cuda
