// Reading and writing through index tensors.
#include "cuda/run.h"

namespace tg::cuda {
namespace {

// As in kernels/index.cuh.
enum Action { kRead, kAdd, kWrite, kClearBoard, kClaim, kWriteIfLast };

// `listed` has the shape (index shape, rest), and `indexed` the shape (indexed axes, rest).
class Pairing {
 public:
  Pairing(const Array& indexed, const Array& listed, Arrays indices)
      : indexed_(indexed),
        listed_(listed),
        indices_(indices),
        axes_(int(indices.size())),
        index_shape_(listed.shape.first(listed.ndim() - (indexed.ndim() - axes_))) {}

  int64_t cells() const { return indexed_.shape.first(axes_).product(); }

  // The most slices that could go to one place.
  int64_t most_repeats() const {
    int64_t repeats = 1;
    for (int axis = 0; axis < index_shape_.size(); ++axis)
      repeats *= axis < axes_ && !indices_[axis] ? 1 : index_shape_[axis];
    return repeats;
  }

  // Whether two writes to one place could bring different values.
  bool order_matters() const {
    for (int axis = 0; axis < index_shape_.size(); ++axis) {
      if (broadcast_stride(listed_, axis, listed_.ndim()) != 0) return true;
    }
    return false;
  }

  void run(Gpu& gpu, Action action, const char* board = nullptr) const {
    const Dims cell_strides = contiguous_strides(indexed_.shape.first(axes_)),
               ticket_strides = contiguous_strides(index_shape_);
    Arguments fields(listed_, indexed_);
    SmallVector<const Array*, 4> given;
    for (int axis = 0; axis < axes_; ++axis) {
      if (!indices_[axis]) continue;
      given.push_back(&indices_[axis]);
      fields.add(indices_[axis], indexed_.shape[axis], indexed_.strides[axis], cell_strides[axis]);
    }
    const int ndim = index_shape_.size();
    LoopNest loops(4 + given.size());
    for (int64_t axis : memory_order(listed_)) {
      LoopNest::Offsets strides(4 + given.size());
      strides[0] = listed_.strides[axis];
      if (axis >= ndim) {
        if (action == kClearBoard || action == kClaim) continue;
        strides[1] = indexed_.strides[axis - ndim + axes_];
      } else {
        if (axis < axes_ && !indices_[axis])
          strides[1] = indexed_.strides[axis], strides[2] = cell_strides[axis];
        strides[3] = ticket_strides[axis];
        for (size_t i = 0; i < given.size(); ++i)
          strides[4 + i] = broadcast_stride(*given[i], int(axis), ndim);
      }
      loops.add_loop(listed_.shape[axis], [&](size_t i) { return strides[i]; });
    }
    const Nest nest{loops};
    fields.add(nest, loops.count(), int(action), board);
    launch(gpu, {"index", instance("Pairing", type_of(indexed_), given.size(), nest.depth)},
           blocks_for(loops.count()), fields);
  }

 private:
  const Array &indexed_, &listed_;
  Arrays indices_;
  int axes_;
  Dims index_shape_;
};

}  // namespace

template <>
void run(Gpu& gpu, const kernel::Gather&, Arrays inputs, Arrays outputs) {
  Pairing(inputs[0], outputs[0], inputs.subspan(1)).run(gpu, kRead);
}

template <>
void run(Gpu& gpu, const kernel::Scatter& attributes, Arrays inputs, Arrays outputs) {
  if (inputs[0].numel() == 0) return;
  const Pairing pairing(outputs[0], inputs[0], inputs.subspan(1));
  if (attributes.adds && outputs[0].dtype == DType::Float32 &&
      pairing.most_repeats() > kernel::kMostPlainAdditions) {
    const auto in_double = [&](const Array& x) {
      const Array wide = gpu.scratch(x.shape, DType::Float64);
      copy(gpu, x, wide);
      return wide;
    };
    const Array totals = in_double(outputs[0]), values = in_double(inputs[0]);
    Pairing(totals, values, inputs.subspan(1)).run(gpu, kAdd);
    return copy(gpu, totals, outputs[0]);
  }
  if (attributes.adds) return pairing.run(gpu, kAdd);
  if (!pairing.order_matters()) return pairing.run(gpu, kWrite);
  const char* board = gpu.scratch({pairing.cells()}, DType::Int64).address();
  for (Action action : {kClearBoard, kClaim, kWriteIfLast}) pairing.run(gpu, action, board);
}

template <>
void run(Gpu& gpu, const kernel::Nonzero&, Arrays inputs, Arrays outputs) {
  if (outputs[0].numel() == 0) return;
  const Dims& shape = inputs[0].shape;
  const Array mask = inputs[0].reshaped({shape.product()}),
              counts = gpu.scratch(mask.shape, DType::Int64);
  dispatch(gpu, kernel::Scan{kernel::Reducer::Sum}, {mask}, {counts});
  Arguments fields(mask, counts, outputs[0], mask.numel(), shape.size());
  for (int axis = 0; axis < kMaxDims; ++axis) fields.add(axis < shape.size() ? shape[axis] : 1);
  launch(gpu, {"index", "Nonzero"}, blocks_for(mask.numel()), fields);
}

}  // namespace tg::cuda
