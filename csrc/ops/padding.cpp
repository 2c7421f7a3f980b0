// Copies with something around the elements: borders, or the zeros beside a triangle or a diagonal.
#include "autograd/apply.h"
#include "core/submit.h"
#include "ops/arrange.h"
#include "ops/copy.h"
#include "ops/create.h"
#include "ops/elementwise.h"
#include "ops/fill_value.h"
#include "ops/reduce.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

// A tensor of one number, with its input in the view that `part` takes of it. The gradient is that
// view of the incoming one, which a write into the view would have to copy whole.
template <class Part>
struct Surround {
  const char* name;
  Dims shape;
  Operand value;
  Part part;

  Tensor forward(Inputs inputs) const {
    const GradMode mode(false);
    const Tensor result = full(shape, value, inputs[0].dtype(), inputs[0].backend());
    copy_(part(result), inputs[0]);
    result->is_shared = false;
    return result;
  }
  void backward(Backward& pass) const { pass.give(0, hide_layout(part(pass.grad()))); }
};

// Pads with copies of the input's own elements.
struct RepeatEdges {
  static constexpr const char* name = "pad";
  enum Mode { Reflect, Replicate, Circular } mode;
  Dims shape;
  Cuts inside;

  // A cut along an axis, counted from the input's first element. It spans the borders of the later
  // axes too, and so makes the corners.
  Tensor part(const Tensor& whole, int axis, Cut cut) const {
    Cuts cuts = inside;
    cuts.resize(axis + 1);
    cut.start += inside[axis].start;
    cuts[axis] = cut;
    return slice(whole, cuts);
  }

  // Calls `body(border, source)` with the cuts for either side of an axis.
  template <class Body>
  void for_borders(int axis, const Body& body) const {
    const int64_t before = inside[axis].start, size = inside[axis].length;
    for (const bool is_after : {false, true}) {
      const int64_t width = is_after ? shape[axis] - before - size : before;
      const Cut source = mode == Reflect ? Cut{Cut::Range, is_after ? size - 2 : width, width, -1}
                         : mode == Replicate ? Cut{Cut::Range, is_after ? size - 1 : 0}
                                             : Cut{Cut::Range, is_after ? 0 : size - width, width};
      if (width > 0) body(Cut{Cut::Range, is_after ? size : -width, width}, source);
    }
  }

  Tensor forward(Inputs inputs) const {
    const GradMode no_graph(false);
    // An ONNX export learns the shape from a first write of the whole.
    const Tensor &x = inputs[0], result = is_exporting() ? new_zeros(x, shape) : x.new_empty(shape);
    copy_(slice(result, inside), x);
    for (int axis = x.ndim() - 1; axis >= 0; --axis) {
      for_borders(axis, [&](Cut border, Cut source) {
        // Only corners are read from the result, because that costs a copy of the source.
        const bool has_corners = shape.from(axis + 1) != x.shape().from(axis + 1);
        copy_(part(result, axis, border),
              has_corners ? part(result, axis, source) : slice(x, axis, source));
      });
    }
    result->is_shared = false;
    return result;
  }
  void backward(Backward& pass) const {
    const Tensor folded = clone(pass.grad());
    for (int axis = 0; axis < shape.size(); ++axis) {
      for_borders(axis, [&](Cut border, Cut source) {
        const Tensor total = part(folded, axis, source);
        add.run_in_place({total, sum_to(part(folded, axis, border), total.shape())});
      });
    }
    pass.give(0, hide_layout(slice(folded, inside)));
  }
};

RepeatEdges::Mode edge_mode(std::string_view mode) {
  if (mode == "reflect") return RepeatEdges::Reflect;
  if (mode == "replicate") return RepeatEdges::Replicate;
  if (mode == "circular") return RepeatEdges::Circular;
  fail(Fault::Value, "pad: mode must be constant, reflect, replicate or circular, got '", mode,
       "'");
}

// For widths as `pad` takes them: calls `body(axis, before, after)`.
template <class Body>
void for_widths(const Tensor& x, const Dims& widths, const Body& body) {
  for (int pair = 0; pair < widths.size() / 2; ++pair)
    body(x.ndim() - 1 - pair, widths[2 * pair], widths[2 * pair + 1]);
}

// What the negative widths leave of x.
Tensor cropped(Tensor x, const Dims& widths) {
  for_widths(x, widths, [&](int axis, int64_t before, int64_t after) {
    const int64_t start = std::max<int64_t>(-before, 0),
                  end = x.size(axis) + std::min<int64_t>(after, 0);
    if (end - start < x.size(axis)) x = narrow(x, axis, start, end - start);
  });
  return x;
}

// The shape that the positive widths give x, and where x lies in it.
std::pair<Dims, Cuts> grown(const Tensor& x, const Dims& widths) {
  Dims shape = x.shape();
  Cuts inside;
  for (int64_t size : shape) inside.push_back({Cut::Range, 0, size});
  for_widths(x, widths, [&](int axis, int64_t before, int64_t after) {
    inside[axis].start = std::max<int64_t>(before, 0);
    shape[axis] += inside[axis].start + std::max<int64_t>(after, 0);
  });
  return {shape, inside};
}

Tensor pad_with_value(const Tensor& x, const Dims& widths, const Operand& value) {
  check_fill_value("pad", value, x.dtype());
  const auto [shape, inside] = grown(x, widths);
  const auto middle = [cuts = inside](const Tensor& whole) { return slice(whole, cuts); };
  if (value.is_number()) return apply(Surround<decltype(middle)>{"pad", shape, value, middle}, {x});
  const Tensor padded = full(shape, value, x.dtype(), x.backend());
  copy_(middle(padded), x);
  return padded;
}

Tensor pad_with_edges(const Tensor& x, const Dims& widths, std::string_view name) {
  const RepeatEdges::Mode mode = edge_mode(name);
  for_widths(x, widths, [&](int axis, int64_t before, int64_t after) {
    const int64_t size = x.size(axis), width = std::max(before, after);
    if (width > size - (mode == RepeatEdges::Reflect) &&
        (mode != RepeatEdges::Replicate || !size)) {
      fail(Fault::Shape, "pad: ", name, " padding of ", Dims{before, after},
           " is too wide for size ", size);
    }
  });
  const auto [shape, inside] = grown(x, widths);
  return apply(RepeatEdges{mode, shape, inside}, {x});
}

const Elementwise keep_where{{"tril", "input, kept", Typing::Any, "", Exposure::Internal},
                             [](Expr x, Expr kept) { return where(kept, x, 0); }};

Tensor keep_triangle(const char* op, const Tensor& x, const Elementwise& compare, int64_t offset) {
  if (x.ndim() < 2) fail(Fault::Shape, op, ": needs at least 2 dims, got shape ", x.shape());
  // The mask is constant along diagonals, so its lines are windows of one vector. They run the way
  // that x lies, which lets the selection stream through both.
  const bool by_columns = x.strides().back() > x.strides()[x.ndim() - 2];
  const int64_t lines = x.size(by_columns ? -1 : -2), length = x.size(by_columns ? -2 : -1);
  const int64_t edge = std::clamp(offset, -x.size(-2), x.size(-1));
  const Tensor places = arange(lines + length, x.backend());
  const Tensor flags = by_columns ? compare(lines - edge, places) : compare(places, lines + edge);
  const View line = to(flags, x.dtype()).view();
  const Dims strides = by_columns ? Dims{1, -1} : Dims{-1, 1};
  const Tensor kept(line.restrided(x.shape().from(x.ndim() - 2), strides, lines));
  return hide_layout(keep_where(x, kept));
}

}  // namespace

Tensor pad(const Tensor& x, const Dims& widths, std::string_view mode,
           const std::optional<Operand>& value) {
  if (widths.size() % 2 || widths.size() > 2 * x.ndim()) {
    fail(Fault::Shape, "pad: needs (before, after) for some of the last dims of shape ", x.shape(),
         ", got ", widths);
  }
  for_widths(x, widths, [&](int axis, int64_t before, int64_t after) {
    const int64_t size = x.size(axis);
    if (std::min(before, after) < -size || std::max(before, after) > INT64_MAX / 4 ||
        before + after < -size)
      fail(Fault::Shape, "pad: cannot pad shape ", x.shape(), " by ", widths);
  });
  if (mode == "constant") return pad_with_value(cropped(x, widths), widths, value.value_or(0));
  // A mirror still shows what is cropped from the other side; a circle does not.
  const bool crops_first = edge_mode(mode) == RepeatEdges::Circular;
  if (value && item("pad", *value).number() != 0)
    fail(Fault::Shape, "pad: mode '", mode, "' takes no value");
  if (crops_first) return pad_with_edges(cropped(x, widths), widths, mode);
  const Tensor padded = pad_with_edges(x, widths, mode), result = cropped(padded, widths);
  return result.is(padded) ? padded : clone(result);
}

Tensor tril(const Tensor& x, int64_t offset) { return keep_triangle("tril", x, le, offset); }

Tensor triu(const Tensor& x, int64_t offset) { return keep_triangle("triu", x, ge, offset); }

Tensor diag(const Tensor& x, int64_t offset) {
  if (x.ndim() != 1 && x.ndim() != 2)
    fail(Fault::Shape, "diag: needs 1 or 2 dims, got shape ", x.shape());
  return x.ndim() == 1 ? diag_embed(x, offset) : clone(diagonal(x, offset, 0, 1));
}

Tensor diag_embed(const Tensor& x, int64_t offset) {
  const int last = real_axis("diag_embed", x, -1);
  const int64_t side = x.size(last) + std::abs(offset);
  const auto line = [offset](const Tensor& whole) { return diagonal(whole, offset, -2, -1); };
  return apply(
      Surround<decltype(line)>{"diag_embed", x.shape().first(last) + Dims{side, side}, 0, line},
      {x});
}

}  // namespace tg::ops
