// Views, and the ops that rearrange elements.
#include "ops/views.h"

#include "autograd/variable.h"
#include "bindings/bind.h"
#include "bindings/function.h"
#include "ops/arrange.h"
#include "ops/copy.h"

namespace tg::python {
namespace {

Tensor view(Self x, py::handle shape) {
  return is_dtype(shape) ? ops::reinterpret(x, to_dtype(shape)) : ops::view(x, to_dims(shape));
}

Tensors split(Self x, py::handle sizes, int64_t axis) {
  if (PyIndex_Check(sizes.ptr())) return ops::split(x, to_integer(sizes), axis);
  return ops::split_with_sizes(x, to_integers(sizes), axis);
}

Tensor matrix_transpose(Self x) {
  if (x.ndim() > 2)
    fail(Fault::Shape, "t: needs at most 2 dims, got shape ", x.shape(),
         "; use transpose() or .mT");
  return ops::reverse_axes(x);
}

// Makes x itself the view that `take_view` gives of it.
template <class TakeView>
Tensor become_view(Self x, const TakeView& take_view) {
  const bool is_inner = !is_leaf(x);
  if (requires_grad(x) && !is_inner && grad_enabled) {
    fail(Fault::Runtime,
         "a leaf tensor that requires grad cannot be reshaped in place; use the form without _");
  }
  const GradMode mode(true);
  const Tensor view = take_view(), base = base_of(x);
  if (is_inner) set_history(x, edge_of(view));
  set_data(x, view);
  x->base = base;
  return x;
}

}  // namespace

void bind_views() {
  using namespace ops;
  def("view", "input, *shape", python::view,
      "The same memory with another shape, or as another dtype. One size may be -1.", kMethod);
  def("reshape", "input, *shape", reshape,
      "Another shape: a view if possible, else a copy. One size may be -1.");
  def(
      "view_as", "input, other", [](Self x, Self other) { return ops::view(x, other.shape()); },
      "view(other.shape).", kMethod);
  def(
      "reshape_as", "input, other", [](Self x, Self other) { return reshape(x, other.shape()); },
      "reshape(other.shape).", kMethod);
  def("flatten", "input, start_dim=0, end_dim=-1", flatten, "Merges a range of dims into one.");
  def(
      "ravel", "input", [](Self x) { return reshape(contiguous(x), {-1}); },
      "All elements as a contiguous vector.");
  def("unflatten", "input, dim, sizes", unflatten, "Splits one dim into several.");
  def("squeeze", "input, dim=None", squeeze, "Drops dims of size 1: all of them, or those named.");
  def("unsqueeze", "input, dim", unsqueeze, "Adds a dim of size 1.");
  def(
      "squeeze_", "input, dim=None",
      [](Self x, std::optional<Dims> axes) {
        return become_view(x, [&] { return squeeze(x, axes); });
      },
      "squeeze, in place.", kMethod);
  def(
      "unsqueeze_", "input, dim",
      [](Self x, int64_t axis) { return become_view(x, [&] { return unsqueeze(x, axis); }); },
      "unsqueeze, in place.", kMethod);
  def("permute", "input, *dims", permute, "Reorders the dims.");
  def("transpose", "input, dim0, dim1", transpose, "Swaps two dims.");
  def("t", "input", matrix_transpose, "The transpose of a matrix.");
  def("movedim", "input, source, destination", movedim, "Moves dims to new places.");
  def("expand", "input, *size", expand, "Repeats dims of size 1 without copying. -1 keeps a size.",
      kMethod);
  def("broadcast_to", "input, size", expand, "Repeats dims of size 1 without copying.");
  def(
      "expand_as", "input, other", [](Self x, Self other) { return expand(x, other.shape()); },
      "expand(other.shape).", kMethod);
  def(
      "broadcast_tensors", "*tensors",
      [](py::handle tensors) { return broadcast_tensors(one_or_many(tensors)); },
      "The tensors, expanded to their common shape.", kFunction);
  def(
      "meshgrid", "*tensors, indexing='ij'",
      [](py::handle tensors, std::string_view indexing) {
        return meshgrid(one_or_many(tensors), indexing);
      },
      "Coordinate grids from coordinate vectors.", kFunction);

  def("narrow", "input, dim, start, length", narrow, "A range along one dim.");
  def("select", "input, dim, index", ops::select, "One slice along a dim, without that dim.");
  def("split", "input, split_size_or_sections, dim=0", python::split,
      "Parts of one size, or of the sizes listed.");
  def("chunk", "input, chunks, dim=0", chunk, "At most this many parts, equal but for the last.");
  def("unbind", "input, dim=0", unbind, "All slices along a dim.");
  def("diagonal", "input, offset=0, dim1=0, dim2=1", diagonal,
      "The diagonal of two dims, as a new last dim.");
  def("unfold", "input, dimension, size, step", unfold,
      "Sliding windows along a dim, as a new last dim.", kMethod);

  def("cat", "tensors, dim=0", cat, "Joins tensors along a dim that they have.", kFunction);
  def("stack", "tensors, dim=0", stack, "Joins tensors along a new dim.", kFunction);
  def("hstack", "tensors", hstack, "Joins tensors side by side.", kFunction);
  def("vstack", "tensors", vstack, "Joins tensors as rows.", kFunction);
  def("flip", "input, *dims", flip, "A copy, reversed along these dims.");
  def(
      "roll", "input, shifts, dims=None",
      [](Self x, const Dims& shifts, std::optional<Dims> axes) {
        return roll(x, shifts, axes.value_or(Dims()));
      },
      "Shifts elements along dims, around the ends.");
  def("repeat", "input, *repeats", repeat, "Copies of the whole tensor along each dim.", kMethod);
  def("tile", "input, *dims", tile, "repeat, with missing counts taken as 1.");
  def("repeat_interleave", "input, repeats, dim=None", repeat_interleave,
      "Repeats each element in its place.");
  def("diff", "input, n=1, dim=-1", diff, "The differences between neighbours, taken n times.");
  def("tril", "input, diagonal=0", tril, "Zeroes what lies above a diagonal.");
  def("triu", "input, diagonal=0", triu, "Zeroes what lies below a diagonal.");
  def(
      "tril_", "input, diagonal=0",
      [](Self x, int64_t offset) { return copy_(x, tril(x, offset)); }, "tril, in place.", kMethod);
  def(
      "triu_", "input, diagonal=0",
      [](Self x, int64_t offset) { return copy_(x, triu(x, offset)); }, "triu, in place.", kMethod);
  def("diag", "input, diagonal=0", diag,
      "A matrix from its diagonal, or a diagonal from a matrix.");
  def("diag_embed", "input, offset=0", diag_embed, "Matrices whose diagonals are the last dim.");

  alias("concat", "cat");
  alias("concatenate", "cat");
  alias("swapaxes", "transpose");
  alias("moveaxis", "movedim");
}

}  // namespace tg::python
