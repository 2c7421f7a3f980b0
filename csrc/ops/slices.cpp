// Views of some of the elements. Their gradients are added into the matching part of a whole one.
#include "autograd/apply.h"
#include "ops/create.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

template <class Op>
void add_into_part(const Op& op, Backward& pass) {
  Tensor whole = pass.take_collected_or_zeros(0);
  add.run_in_place({apply(op, {whole}), pass.grad()});
  pass.give(0, std::move(whole));
}

struct Slice {
  static constexpr const char* name = "slice";
  static constexpr bool kIsView = true;
  Cuts cuts;

  Tensor forward(Inputs inputs) const {
    const View& x = inputs[0].view();
    Dims shape, strides;
    int64_t shift = 0;
    int axis = 0;
    for (const Cut& cut : cuts) {
      const int64_t stride = cut.kind == Cut::NewAxis ? 1 : x.strides[axis++];
      if (cut.length > 0) shift += cut.start * stride;
      if (cut.kind == Cut::Point) continue;
      shape.push_back(cut.length);
      strides.push_back(cut.length > 1 ? stride * cut.step : stride);
    }
    for (; axis < x.ndim(); ++axis) {
      shape.push_back(x.shape[axis]);
      strides.push_back(x.strides[axis]);
    }
    return inputs[0].restrided(shape, strides, shift);
  }
  void backward(Backward& pass) const { add_into_part(*this, pass); }
};

struct Diagonal {
  static constexpr const char* name = "diagonal";
  static constexpr bool kIsView = true;
  int64_t offset;
  int row_axis, column_axis;

  Tensor forward(Inputs inputs) const {
    const View& x = inputs[0].view();
    const int64_t row = std::max<int64_t>(-offset, 0), column = std::max<int64_t>(offset, 0);
    const int64_t length =
        std::max<int64_t>(std::min(x.shape[row_axis] - row, x.shape[column_axis] - column), 0);
    const auto [first, second] = std::minmax(row_axis, column_axis);
    const int64_t down = x.strides[row_axis], across = x.strides[column_axis];
    return inputs[0].restrided(x.shape.without(second).without(first) + Dims{length},
                               x.strides.without(second).without(first) + Dims{down + across},
                               length ? row * down + column * across : 0);
  }
  void backward(Backward& pass) const { add_into_part(*this, pass); }
};

struct Unfold {
  static constexpr const char* name = "unfold";
  static constexpr bool kIsView = true;
  int axis;
  int64_t size, step;

  Tensor forward(Inputs inputs) const {
    const View& x = inputs[0].view();
    return inputs[0].restrided(
        x.shape.with(axis, (x.shape[axis] - size) / step + 1) + Dims{size},
        x.strides.with(axis, x.strides[axis] * step) + Dims{x.strides[axis]});
  }
  // Windows overlap, so they are added by index.
  void backward(Backward& pass) const {
    Tensor whole = pass.take_collected_or_zeros(0);
    const Tensor positions = unfold(arange(whole.size(axis), whole.backend()), 0, size, step);
    put_(whole, {name, {axis}}, {positions}, movedim(pass.grad(), {-1}, {axis + 1}), true);
    pass.give(0, std::move(whole));
  }
};

}  // namespace

Tensor slice(const Tensor& x, const Cuts& cuts) { return apply(Slice{cuts}, x); }

Tensor slice(const Tensor& x, int axis, Cut cut) {
  Slice op;
  for (int before = 0; before < axis; ++before) op.cuts.push_back({Cut::Range, 0, x.size(before)});
  op.cuts.push_back(cut);
  return apply(op, x);
}

Tensor narrow(const Tensor& x, int64_t given_axis, int64_t start, int64_t length) {
  const int axis = real_axis("narrow", x, given_axis);
  const int64_t size = x.size(axis), first = start < 0 ? start + size : start;
  if (first < 0 || first > size) {
    fail(Fault::Index, "narrow: start ", start, " is out of range for size ", size);
  }
  if (length < 0 || length > size - first) {
    fail(Fault::Shape, "narrow: ", length, " elements from ", start, " do not fit size ", size);
  }
  return slice(x, axis, {Cut::Range, first, length});
}

int64_t wrap_index(const char* op, int64_t index, int axis, int64_t size) {
  if (index < -size || index >= size) {
    fail(Fault::Index, op, ": index ", index, " is out of range for dim ", axis, " of size ", size);
  }
  return index < 0 ? index + size : index;
}

Tensor select(const Tensor& x, int64_t given_axis, int64_t index) {
  const int axis = real_axis("select", x, given_axis);
  return slice(x, axis, {Cut::Point, wrap_index("select", index, axis, x.size(axis))});
}

// An empty or expanded tensor can be of any length, but its parts would take over 40 GB.
static void check_part_count(const char* op, int64_t count) {
  if (count > 1 << 27)
    fail(Fault::Memory, op, ": ", count, " parts are too many; the most is 2**27");
}

Tensors split(const Tensor& x, int64_t size, int64_t given_axis) {
  const int axis = real_axis("split", x, given_axis);
  const int64_t total = x.size(axis);
  if (size < 0 || (size == 0 && total > 0)) {
    fail(Fault::Shape, "split: the size of the parts must be positive, got ", size);
  }
  if (total > 0) check_part_count("split", (total - 1) / size + 1);
  Tensors parts;
  int64_t start = 0;
  do {
    const int64_t length = std::min(size, total - start);
    parts.push_back(slice(x, axis, {Cut::Range, start, length}));
    start += length;
  } while (start < total);
  return parts;
}

Tensors split_with_sizes(const Tensor& x, List<int64_t> sizes, int64_t given_axis) {
  const int axis = real_axis("split", x, given_axis);
  Tensors parts;
  int64_t start = 0;
  for (int64_t size : sizes) {
    if (size < 0 || size > x.size(axis) - start) break;
    parts.push_back(slice(x, axis, {Cut::Range, std::exchange(start, start + size), size}));
  }
  if (start != x.size(axis) || parts.size() != sizes.size()) {
    fail(Fault::Shape, "split: the sizes must add up to ", x.size(axis), ", the size of dim ", axis,
         " of shape ", x.shape());
  }
  return parts;
}

Tensors chunk(const Tensor& x, int64_t chunks, int64_t axis) {
  if (chunks < 1) fail(Fault::Shape, "chunk: chunks must be positive, got ", chunks);
  const int64_t total = x.size(real_axis("chunk", x, axis));
  if (total == 0) check_part_count("chunk", chunks);
  if (total == 0) return split_with_sizes(x, std::vector<int64_t>(chunks), axis);
  return split(x, (total - 1) / chunks + 1, axis);
}

Tensors unbind(const Tensor& x, int64_t given_axis) {
  const int axis = real_axis("unbind", x, given_axis);
  check_part_count("unbind", x.size(axis));
  Tensors parts;
  for (int64_t i = 0; i < x.size(axis); ++i) parts.push_back(slice(x, axis, {Cut::Point, i}));
  return parts;
}

Tensor diagonal(const Tensor& x, int64_t offset, int64_t axis1, int64_t axis2) {
  const Diagonal op{std::clamp(offset, -INT64_MAX / 2, INT64_MAX / 2),
                    real_axis("diagonal", x, axis1), real_axis("diagonal", x, axis2)};
  if (op.row_axis == op.column_axis) fail(Fault::Shape, "diagonal: dim1 and dim2 must differ");
  return apply(op, x);
}

Tensor unfold(const Tensor& x, int64_t given_axis, int64_t size, int64_t step) {
  const int axis = real_axis("unfold", x, given_axis);
  if (size < 0 || size > x.size(axis) || step < 1) {
    fail(Fault::Shape, "unfold: windows of ", size, " in steps of ", step, " do not fit dim ", axis,
         " of shape ", x.shape());
  }
  return apply(Unfold{axis, size, std::min(step, x.size(axis) + 1)}, {x});
}

}  // namespace tg::ops
