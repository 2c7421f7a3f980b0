// Convolution and pooling.
#include "cuda/dnn.h"
#include "cuda/run.h"

namespace tg::cuda {
namespace {

using enum kernel::Convolution::Unknown;
using kernel::channels_last_strides, kernel::sides_of;

// The three `Axis` structs of kernels/images.cuh.
Arguments axes_of(const kernel::Window& window, const Array& x, const Array& y) {
  Arguments fields;
  for (int axis = 0; axis < 3; ++axis) {
    fields.add(sides_of(x.shape)[axis], sides_of(y.shape)[axis], window.size[axis],
               window.stride[axis], window.padding[axis], window.dilation[axis]);
  }
  return fields;
}

bool suits_dnn(const Array& x) {
  return x.is_aligned() && x.has_strides(channels_last_strides(x.shape));
}

Array scratch_image(Gpu& gpu, const Dims& shape, DType dtype) {
  return gpu.scratch(shape, channels_last_strides(shape), dtype);
}

bool dnn_can_describe(const kernel::Window& window, const Array& x, const Array& weight,
                      const Array& y) {
  const auto& [size, stride, padding, dilation] = window;
  for (int axis = 0; axis < 3; ++axis) {
    // A transposed convolution's output_padding can add a row that would make another window.
    const int64_t room = sides_of(x.shape)[axis] + 2 * padding[axis] - window.extent(axis);
    if (room < 0 || room / stride[axis] + 1 != sides_of(y.shape)[axis]) return false;
    if (std::max({stride[axis], padding[axis], dilation[axis]}) > INT32_MAX) return false;
  }
  return std::min(x.numel(), y.numel()) > 0 &&
         std::max({x.numel(), weight.numel(), y.numel()}) <= INT32_MAX;
}

// `parts` is indexed by Unknown. Returns where the unknown one went, or nothing.
Array try_dnn(Gpu& gpu, const kernel::Convolution& attributes, std::array<Array, 3> parts) {
  const kernel::Window& window = attributes.window;
  if (!dnn_can_describe(window, parts[Input], parts[Weight], parts[Output])) return {};
  std::array<Array, 3> described;
  for (int i = 0; i < 3; ++i) {
    Array& part = parts[i];
    if (!suits_dnn(part)) {
      const Array moved = scratch_image(gpu, part.shape, part.dtype);
      if (i != attributes.unknown) copy(gpu, part, moved);
      part = moved;
    }
    // cuDNN needs a height, and reads the strides of axes of size 1 too.
    const Dims shape = part.ndim() == 3 ? part.shape.inserting(2, 1) : part.shape;
    described[i] = part.with(part.restrided(shape, channels_last_strides(shape)));
  }
  std::vector<int64_t> key{attributes.unknown};
  for (const kernel::Triple& sizes : {window.stride, window.padding, window.dilation})
    key.insert(key.end(), sizes.begin(), sizes.end());
  const bool ran = dnn_run(gpu, key, described, [&](DnnGraph& graph) {
    graph.convolve(attributes, graph.operand(Input), graph.operand(Weight), graph.operand(Output));
  });
  return ran ? parts[attributes.unknown] : Array();
}

void convolve_tiles(Gpu& gpu, const kernel::Convolution& attributes,
                    const std::array<Array, 3>& parts) {
  const Array &x = parts[Input], &weight = parts[Weight], &y = parts[Output];
  const int64_t x_channels = weight.size(1), y_channels = weight.size(0) / attributes.groups;
  const int64_t taps = weight.shape.from(2).product();
  const int64_t x_pixels = x.numel() / x.size(1), y_pixels = y.numel() / y.size(1);
  // The rows, columns and depth of each group's product.
  const int64_t sizes[3][3] = {{y_pixels, y_channels, taps * x_channels},
                               {x_pixels, x_channels, taps * y_channels},
                               {y_channels, taps * x_channels, y_pixels}};
  const auto [rows, columns, depth] = sizes[attributes.unknown];
  Arguments fields(rows, columns, depth);
  for (const Array* part : {&x, &weight, &y})
    fields.add(*part, part->strides[0], part->strides[1],
               std::span<const int64_t>(sides_of(part->strides)));
  fields.add(axes_of(attributes.window, x, y), x_channels, y_channels);
  launch(gpu,
         {"images", instance("Convolution", type_of(compute_type(x.dtype)), type_of(x),
                             int(attributes.unknown))},
         attributes.groups * tiles_for(rows, columns), fields);
}

// Gives where the unknown part went: its own place, or scratch.
Array convolve(Gpu& gpu, const kernel::Convolution& attributes, const std::array<Array, 3>& parts) {
  if (const Array result = try_dnn(gpu, attributes, parts)) return result;
  convolve_tiles(gpu, attributes, parts);
  return parts[attributes.unknown];
}

void convolve_into_place(Gpu& gpu, const kernel::Convolution& attributes,
                         const std::array<Array, 3>& parts) {
  const Array result = convolve(gpu, attributes, parts), &place = parts[attributes.unknown];
  if (result.base.fixed != place.base.fixed || result.base.moving != place.base.moving)
    copy(gpu, result, place);
}

void pool(Gpu& gpu, const kernel::Pooling& attributes, bool is_backward, const Array& input,
          const Array& output, const Array& positions) {
  const bool counts_inside = attributes.divisor == kernel::Pooling::kCountInside;
  const Array &x = is_backward ? output : input, &y = is_backward ? input : output;
  launch(gpu,
         {"images", instance("Pool", type_of(x), x.dtype == DType::Float32 ? "i32" : "i64",
                             literal(bool(positions)), literal(is_backward))},
         blocks_for(output.numel()),
         Arguments(input, output, positions, axes_of(attributes.window, x, y), x.size(1),
                   output.numel(), counts_inside ? 0 : attributes.divisor, counts_inside));
}

}  // namespace

template <>
void run(Gpu& gpu, const kernel::Convolution& attributes, Arrays inputs, Arrays outputs) {
  const Array &first = inputs[0], &second = inputs[1], &out = outputs[0];
  const DType compute = compute_type(first.dtype);
  if (attributes.unknown == Input)
    return convolve_into_place(gpu, attributes, {first, out, second});
  if (attributes.unknown == Weight) {
    convolve_into_place(gpu, attributes, {second, first, out});
    const AxisSet pixel_axes = all_axes(second.ndim()) & ~(1 << 1);
    if (outputs.size() > 1 && outputs[1])
      reduce(gpu, {kernel::Reducer::Sum, pixel_axes}, {"Copy", compute}, {second}, {outputs[1]});
    return;
  }
  const Array& bias = inputs[2];
  const Dims ones = Dims::filled(out.ndim() - 2, 1), zeros = Dims::filled(ones.size(), 0);
  const Epilogue epilogue(attributes.epilogue, compute,
                          bias.with(bias.restrided(Dims{out.size(1)} + ones, Dims{1} + zeros)),
                          inputs.subspan(3));
  if (epilogue.is_copy() && out.dtype == first.dtype)
    return convolve_into_place(gpu, attributes, {out, first, second});
  const Array product = scratch_image(gpu, out.shape, first.dtype);
  epilogue.run(gpu, convolve(gpu, attributes, {product, first, second}), outputs);
}

template <>
void run(Gpu& gpu, const kernel::MaxPool& attributes, Arrays inputs, Arrays outputs) {
  pool(gpu, attributes, false, inputs[0], outputs[0], outputs[1]);
}

template <>
void run(Gpu& gpu, const kernel::MaxPoolBackward& attributes, Arrays inputs, Arrays outputs) {
  pool(gpu, attributes, true, inputs[0], outputs[0], inputs[1]);
}

template <>
void run(Gpu& gpu, const kernel::AveragePool& attributes, Arrays inputs, Arrays outputs) {
  pool(gpu, attributes, false, inputs[0], outputs[0], {});
}

template <>
void run(Gpu& gpu, const kernel::AveragePoolBackward& attributes, Arrays inputs, Arrays outputs) {
  pool(gpu, attributes, true, inputs[0], outputs[0], {});
}

}  // namespace tg::cuda
