#include "ops/subscript.h"

#include "ops/copy.h"
#include "ops/elementwise.h"
#include "ops/fill_value.h"
#include "ops/index.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

bool is_mask(const Subscript& subscript) {
  const Tensor& array = subscript.array;
  return array && (array.dtype() == DType::Bool || array.dtype() == DType::UInt8);
}

int axes_used(const Subscript& subscript) {
  if (subscript.kind == Subscript::NewAxis || subscript.kind == Subscript::Ellipsis) return 0;
  return is_mask(subscript) ? subscript.array.ndim() : 1;
}

Cut cut_of_slice(const Subscript& slice, int64_t size) {
  const int64_t lowest = slice.step < 0 ? -1 : 0;
  const auto place = [&](int64_t bound) {
    return std::clamp(bound < 0 ? bound + size : bound, lowest, size + lowest);
  };
  const int64_t start = place(slice.start),
                span = (place(slice.stop) - start) * (slice.step < 0 ? -1 : 1);
  return {Cut::Range, start, span > 0 ? (span - 1) / std::abs(slice.step) + 1 : 0, slice.step};
}

Cut cut_along(const Tensor& x, int axis, const Subscript& subscript) {
  if (subscript.kind == Subscript::Slice) return cut_of_slice(subscript, x.size(axis));
  return {Cut::Point, wrap_index("index", subscript.start, axis, x.size(axis))};
}

// The usual subscripts are integers and slices, one for each of the first axes. Null for others.
Tensor plain_slice(const Tensor& x, List<Subscript> subscripts) {
  if (std::ssize(subscripts) > x.ndim()) return {};
  for (const Subscript& subscript : subscripts) {
    if (subscript.kind != Subscript::Integer && subscript.kind != Subscript::Slice) return {};
  }
  Cuts cuts;
  for (const Subscript& subscript : subscripts)
    cuts.push_back(cut_along(x, int(cuts.size()), subscript));
  return slice(x, cuts);
}

// Integers, slices and None make a view. Arrays then index some axes of that view.
struct Selection {
  Tensor view;
  Indexing indexing{"index", {}, true};
  Tensors indices;

  Selection(const Tensor& x, List<Subscript> subscripts) {
    int used = 0, ellipses = 0;
    for (const Subscript& subscript : subscripts) {
      used += axes_used(subscript);
      ellipses += subscript.kind == Subscript::Ellipsis;
    }
    if (used > x.ndim())
      fail(Fault::Index, "index: too many indices (", used, ") for shape ", x.shape());
    if (ellipses > 1) fail(Fault::Index, "index: there can be only one ...");

    Cuts cuts;
    int axis = 0, points = 0;
    bool cuts_something = false;
    const auto keep_whole = [&] { cuts.push_back({Cut::Range, 0, x.size(axis++)}); };
    const auto add_index = [&](const Tensor& index) {
      indexing.axes.push_back(int64_t(cuts.size()) - points);
      indices.push_back(index);
    };
    for (const Subscript& subscript : subscripts) {
      if (subscript.kind == Subscript::Integer || subscript.kind == Subscript::Slice) {
        cuts.push_back(cut_along(x, axis++, subscript));
        points += subscript.kind == Subscript::Integer;
      } else if (subscript.kind == Subscript::NewAxis) {
        cuts.push_back({Cut::NewAxis});
      } else if (subscript.kind == Subscript::Ellipsis) {
        for (int i = used; i < x.ndim(); ++i) keep_whole();
      } else if (!is_mask(subscript)) {
        if (is_float(subscript.array.dtype())) {
          fail(Fault::Index, "index: indices must be integers or bool, got ",
               subscript.array.dtype(), "; convert with .long()");
        }
        add_index(subscript.array);
        keep_whole();
      } else if (subscript.array.ndim() == 0) {  // True and False add an axis of one or none.
        add_index(flatten(nonzero(flatten(subscript.array))));
        cuts.push_back({Cut::NewAxis});
        cuts_something = true;
      } else {
        check_mask(x, axis, subscript.array);
        for (const Tensor& coordinates : unbind(nonzero(subscript.array), 1)) {
          add_index(coordinates);
          keep_whole();
        }
      }
      cuts_something |= subscript.kind != Subscript::Array;
    }
    view = cuts_something || indices.empty() ? slice(x, cuts) : x;
    if (indices.size() > 1) group_points();
  }

  // Under vmap an integer may be a 0-d array. Right before the first other array, it has no say in
  // where the indexed axes go, as an integer has none.
  void group_points() {
    Dims points, others, order;
    Tensors sorted;
    for (bool is_point : {true, false}) {
      for (size_t i = 0; i < indices.size(); ++i) {
        if ((indices[i].ndim() == 0) != is_point) continue;
        (is_point ? points : others).push_back(indexing.axes[i]);
        sorted.push_back(indices[i]);
      }
    }
    if (points.size() == 0 || others.size() == 0) return;
    for (int64_t axis = 0; axis < view.ndim(); ++axis) {
      if (axis == others[0]) order = order + points;
      if (!std::ranges::count(points, axis)) order.push_back(axis);
    }
    view = permute(view, order);
    indices = std::move(sorted);
    indexing.axes = points + others;
    for (int64_t& axis : indexing.axes) axis = inverse_order(order)[axis];
  }

  static void check_mask(const Tensor& x, int axis, const Tensor& mask) {
    if (mask.shape() == x.shape().from(axis).first(mask.ndim())) return;
    fail(Fault::Index, "index: a mask of shape ", mask.shape(), " does not match shape ", x.shape(),
         " from dim ", axis);
  }
};

bool is_whole_mask(const Tensor& x, List<Subscript> subscripts) {
  return subscripts.size() == 1 && subscripts[0].array &&
         subscripts[0].array.dtype() == DType::Bool && subscripts[0].array.shape() == x.shape();
}

// NumPy lets a value have extra leading axes of size 1.
Operand without_leading_ones(const Operand& value) {
  int ones = 0;
  while (ones < value.ndim() && value.size(ones) == 1) ++ones;
  return ones ? Operand(view(value, value.shape().from(ones))) : value;
}

}  // namespace

Tensor get_item(const Tensor& x, List<Subscript> subscripts) {
  if (Tensor part = plain_slice(x, subscripts)) return part;
  if (is_whole_mask(x, subscripts)) return masked_select(x, subscripts[0].array);
  const Selection selection(x, subscripts);
  if (selection.indices.empty()) return selection.view;
  return take(selection.view, selection.indexing, selection.indices);
}

void set_item(const Tensor& x, List<Subscript> subscripts, const Operand& value, bool adds) {
  // `x[mask] = number` needs no list of positions. Unlike a fill, an assignment may overflow.
  if (is_whole_mask(x, subscripts) && value.is_number() && !adds && !overflows(value, x.dtype())) {
    const Call fill = masked_fill_call(x, subscripts[0].array, value);
    fill.op.run_in_place(fill.arguments);
    return;
  }
  const Operand values = without_leading_ones(value);
  Tensor part = plain_slice(x, subscripts);
  if (!part) {
    const Selection selection(x, subscripts);
    if (!selection.indices.empty()) {
      put_(selection.view, selection.indexing, selection.indices, values, adds);
      return;
    }
    part = selection.view;
  }
  if (!broadcasts_to(values.shape(), part.shape())) {
    fail(Fault::Shape, "index: a value of shape ", value.shape(),
         " does not broadcast to the indexed shape ", part.shape());
  }
  adds ? add.run_in_place({part, values}) : copy_(part, values);
}

}  // namespace tg::ops
