// How a kernel of each pattern runs on all the samples of the innermost vmap. What a rule submits
// may still be batched at outer levels, and comes back here.
#include "core/batch.h"
#include "core/submit.h"

namespace tg {
namespace {

using enum kernel::Matmul::In;

View empty_like(const View& model, const Dims& shape) {
  return Tensor::empty(shape, model.dtype, *model.storage->backend).view();
}

View packed(const View& view) {
  if (view.is_contiguous()) return view;
  const View copy = empty_like(view, view.shape);
  submit_copy(view, copy);
  return copy;
}

std::optional<View> with_first_axes_merged(const View& view) {
  const Dims shape = Dims{view.shape[0] * view.shape[1]} + view.shape.from(2);
  const auto strides = reshaped_strides(view.shape, view.strides, shape);
  return strides ? std::optional(view.restrided(shape, *strides)) : std::nullopt;
}

// One operand. `all` has the samples along its first axis, repeated if it is shared by them.
struct Lifted {
  const View* sample;
  bool is_batched = false;
  View all = {};

  // For an operand that broadcasts against `ndim` axes.
  View aligned(int ndim) const {
    if (!is_batched) return *sample;
    const int missing = ndim - sample->ndim();
    return all.restrided(all.shape.first(1) + Dims::filled(missing, 1) + all.shape.from(1),
                         all.strides.first(1) + Dims::filled(missing, 0) + all.strides.from(1));
  }
};

// The operands of the instruction that a rule submits.
class Operands {
 public:
  void add(std::optional<View> view) { views_.push_back(std::move(view)); }
  void submit(const Kernel& kernel, size_t outputs) const {
    SmallVector<const View*, 16> views;
    for (const auto& view : views_) views.push_back(view ? &*view : nullptr);
    const Views all(views.data(), views.size());
    tg::submit({kernel, all.first(all.size() - outputs), all.last(outputs)});
  }

 private:
  SmallVector<std::optional<View>, 8> views_;
};

// (samples, batch, channels, ...) as images that the kernels take, with the samples
// joined to the batch or to the channels.
struct Images {
  View all, memory, merged;

  Images(const View& all, bool joins_channels) : all(all) {
    const Dims sides = identity_order(all.ndim()).from(3);
    const Dims order = joins_channels ? Dims{1} + sides + Dims{0, 2} : Dims{0, 1} + sides + Dims{2};
    const View ordered = all.permuted(order);
    const View dense = ordered.is_contiguous() ? ordered : empty_like(all, ordered.shape);
    Dims shape = all.shape.from(1);
    shape[joins_channels] *= all.shape[0];
    memory = dense.permuted(inverse_order(order));
    merged = dense.restrided(shape, kernel::channels_last_strides(shape));
  }
  bool is_copy() const { return memory.storage.get() != all.storage.get(); }
  View read() const {
    if (is_copy()) submit_copy(all, memory);
    return merged;
  }
  void write_back() const {
    if (is_copy()) submit_copy(memory, all);
  }
};

class Rules {
 public:
  Rules(const Instruction& instruction, const Level& level)
      : kernel_(instruction.kernel), level_(level) {
    for (const View* output : instruction.outputs) {
      if (output) give_samples(*output->storage, level);
      outputs_.push_back(lift(output));
      if (output && outputs_.back().all.may_repeat_elements()) {
        fail(Fault::Runtime, "vmap: the samples of this tensor are the same memory, as after ",
             "expand(); write to a clone()");
      }
    }
    for (const View* input : instruction.inputs) inputs_.push_back(apart_from_outputs(lift(input)));
  }

  void run() const {
    using Pattern = kernel::Pattern;
    switch (traits_of(kernel_).pattern) {
      case Pattern::Elementwise:
        return broadcast();
      case Pattern::Lines:
        return along_new_axis(kernel_);
      case Pattern::Images:
        return join_images();
      case Pattern::Reduce:
        return reduce(std::get<kernel::Reduce>(kernel_));
      case Pattern::Matmul:
        return multiply(std::get<kernel::Matmul>(kernel_));
      case Pattern::Gather:
        return index(inputs_[0], outputs_[0]);
      case Pattern::Scatter:
        return index(outputs_[0], inputs_[0]);
      case Pattern::Convolution:
        return convolve(std::get<kernel::Convolution>(kernel_));
      case Pattern::Opaque:
        fail(Fault::Runtime, "vmap: ", traits_of(kernel_).name, " cannot be batched");
    }
  }

 private:
  void multiply(const kernel::Matmul& matmul) const {
    if (matmul.epilogue || outputs_[0].sample->ndim() > 2 ||
        !(try_one_product(false) || try_one_product(true))) {
      broadcast();
    }
  }

  void reduce(kernel::Reduce reduce) const {
    reduce.axes = (reduce.axes & all_axes(inputs_[0].sample->ndim())) << 1;
    along_new_axis(reduce);
  }

  void convolve(const kernel::Convolution& given) const {
    const auto stacked = [](const Lifted& weights) -> std::optional<View> {
      return weights.sample ? with_first_axes_merged(packed(weights.all)) : std::nullopt;
    };
    // Samples with weights of their own are groups.
    kernel::Convolution grouped = given;
    grouped.groups *= level_.size;
    Operands operands;
    if (given.unknown == kernel::Convolution::Weight) {
      for (const Lifted& input : inputs_) operands.add(Images(input.all, true).read());
      for (const Lifted& output : outputs_) operands.add(stacked(output));
      return operands.submit(grouped, outputs_.size());
    }
    const bool has_groups = inputs_[1].is_batched || inputs_[2].is_batched;
    const Images result(outputs_[0].all, has_groups);
    operands.add(Images(inputs_[0].all, has_groups).read());
    for (const Lifted& weights : {inputs_[1], inputs_[2]}) {
      operands.add(has_groups || !weights.sample ? stacked(weights) : *weights.sample);
    }
    operands.add(result.merged);
    operands.submit(has_groups ? grouped : given, 1);
    result.write_back();
  }

  void join_images() const {
    Operands operands;
    std::vector<Images> results;
    for (const Lifted& input : inputs_) operands.add(Images(input.all, false).read());
    for (const Lifted& output : outputs_)
      operands.add(results.emplace_back(output.all, false).merged);
    operands.submit(kernel_, results.size());
    for (const Images& result : results) result.write_back();
  }

  Lifted lift(const View* view) const {
    if (!view || view->is_number()) return {view};
    return {view, is_batched(*view) && view->storage->batch->level == level_,
            unbatched(*view, level_)};
  }

  // The op saw only that one sample's views are apart, and two batched storages can share memory.
  Lifted apart_from_outputs(Lifted input) {
    for (const Lifted& output : outputs_) {
      if (!input.all.storage || !output.sample ||
          input.sample->storage.get() == output.sample->storage.get() ||
          overlap_of(input.all, output.all) != Overlap::Partial) {
        continue;
      }
      const View copy = empty_like(input.all, input.all.shape);
      submit_copy(input.all, copy);
      return {input.sample, true, copy};
    }
    return input;
  }

  void broadcast() const {
    Operands operands;
    for (const Lifted& input : inputs_) {
      operands.add(input.sample ? std::optional(input.aligned(outputs_[0].sample->ndim()))
                                : std::nullopt);
    }
    for (const Lifted& output : outputs_) operands.add(output.all);
    operands.submit(kernel_, outputs_.size());
  }

  void along_new_axis(const Kernel& kernel) const {
    Operands operands;
    for (const auto* list : {&inputs_, &outputs_}) {
      for (const auto& [sample, is_batched, all] : *list)
        operands.add(sample ? std::optional(sample->is_number() ? *sample : all) : std::nullopt);
    }
    operands.submit(kernel, outputs_.size());
  }

  // If all samples share one factor, the rows of the other are the rows of one product.
  bool try_one_product(bool transposes) const {
    const Lifted &rows = inputs_[transposes ? kRight : kLeft],
                 &shared = inputs_[transposes ? kLeft : kRight], &addend = inputs_[kAddend];
    if (shared.is_batched) return false;
    const auto merged = [&](const View& all) {
      return with_first_axes_merged(transposes ? all.transposed() : all);
    };
    const View& out = outputs_[0].all;
    const auto a = merged(rows.all), c = merged(out),
               d = addend.sample ? merged(addend.aligned(2).broadcast_to(out.shape)) : std::nullopt;
    if (!a || !c || (addend.sample && !d)) return false;
    Operands operands;
    for (const auto& view : {a, {transposes ? shared.sample->transposed() : *shared.sample}, d, c})
      operands.add(view);
    operands.submit(kernel_, 1);
    return true;
  }

  // The samples are one more indexed axis, along which each element takes its own position.
  void index(const Lifted& indexed, const Lifted& listed) const {
    const int index_ndim = listed.sample->ndim() - indexed.sample->ndim() + int(inputs_.size()) - 1;
    Operands operands;
    operands.add(inputs_[0].all);
    operands.add(std::nullopt);
    for (const Lifted& index : std::span(inputs_).subspan(1))
      operands.add(index.sample ? std::optional(index.aligned(index_ndim)) : std::nullopt);
    operands.add(outputs_[0].all);
    operands.submit(kernel_, 1);
  }

  const Kernel& kernel_;
  Level level_;
  SmallVector<Lifted, 4> inputs_, outputs_;
};

}  // namespace

void submit_batched(const Instruction& instruction) {
  Level innermost{};
  for (Views views : {instruction.inputs, instruction.outputs}) {
    for (const View* view : views) {
      if (view && is_batched(*view) && view->storage->batch->level.id > innermost.id)
        innermost = view->storage->batch->level;
    }
  }
  Rules(instruction, innermost).run();
}

}  // namespace tg
