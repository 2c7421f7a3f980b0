// An instruction is a header word, its attributes, and for each operand a word of flags followed
// by any sizes and strides. The key ends with a word for each storage, and then their count.
#include "jit/trace.h"

#include "core/describe.h"

namespace tg::jit {
namespace {

static_assert(std::variant_size_v<Kernel> <= 64, "a header word has six bits for the kernel");

enum OperandKind { kAbsent, kZero, kNumber, kMemory };

template <class Kind>
constexpr size_t kWordsOf = std::is_empty_v<Kind> ? 0 : ceil_div(sizeof(Kind), 8);

int64_t* write_attributes(const Kernel& kernel, int64_t* word) {
  if (const auto* map = std::get_if<kernel::Map>(&kernel)) {  // The one struct that has padding.
    word[0] = reinterpret_cast<intptr_t>(map->program);
    word[1] = int64_t(map->compute);
    return word + 2;
  }
  return std::visit(
      [word]<class Kind>(const Kind& attributes) {
        if constexpr (kWordsOf<Kind> > 0) {
          word[kWordsOf<Kind> - 1] = 0;
          std::memcpy(word, &attributes, sizeof attributes);
        }
        return word + kWordsOf<Kind>;
      },
      kernel);
}

template <size_t kIndex = 0>
Kernel read_attributes(size_t index, const int64_t*& word) {
  if constexpr (kIndex + 1 < std::variant_size_v<Kernel>) {
    if (index != kIndex) return read_attributes<kIndex + 1>(index, word);
  }
  using Kind = std::variant_alternative_t<kIndex, Kernel>;
  Kind attributes{};
  if constexpr (kWordsOf<Kind> > 0)
    std::memcpy(static_cast<void*>(&attributes), word, sizeof attributes);
  word += kWordsOf<Kind>;
  return attributes;
}

}  // namespace

Trace::Slot* Trace::find(const Storage& storage) {
  if (storage.queues == 0) return nullptr;
  if (storage.slot < slots_.size() && slots_[storage.slot].storage.get() == &storage)
    return &slots_[storage.slot];
  // Another thread's queue has the hint.
  const auto found =
      std::ranges::find(slots_, &storage, [](const Slot& slot) { return slot.storage.get(); });
  return found == slots_.end() ? nullptr : &*found;
}

int64_t Trace::slot_of(Storage& storage) {
  if (const Slot* slot = find(storage)) return storage.slot = unsigned(slot - slots_.data());
  slots_.push_back({Ref(&storage), storage.data == nullptr});
  ++storage.queues;
  if (storage.data) unweighed_bytes_ += storage.bytes;
  return storage.slot = unsigned(slots_.size() - 1);
}

bool Trace::holds_much() {
  unweighed_bytes_ = 0;
  int64_t held = 0;
  for (const Slot& slot : slots_)
    held += !slot.is_fresh && slot.storage.unique() ? slot.storage->bytes : 0;
  return held >= kMostHeldBytes;
}

void Trace::append(const Instruction& instruction) {
  const auto& [kernel, inputs, outputs] = instruction;
  const size_t operands = inputs.size() + outputs.size();
  int64_t* word = key_.extend_by_at_most(1 + sizeof(Kernel) / 8 + operands * (1 + 2 * kMaxDims));
  int64_t* value = values_.extend_by_at_most(operands);
  // Nothing may fail once the first storage has been marked.
  if (slots_.size() + operands > slots_.capacity()) slots_.reserve(2 * (slots_.size() + operands));
  const Program* program = program_of(kernel);
  *word++ = int64_t(kernel.index() | inputs.size() << 6 | outputs.size() << 14 |
                    (program ? program->id << 22 : 0));
  word = write_attributes(kernel, word);
  static_assert(kDTypeCount <= 16, "a dtype has four bits of the key");
  const auto write_operand = [&](const View* view) TG_LAMBDA {
    if (!view) {
      *word++ = kAbsent;
    } else if (view->is_number()) {
      // Filling with zeros is structure, because a pass can do without it.
      const bool is_zero_fill = view->integer == 0 && program && program->is_copy();
      *word++ = (is_zero_fill ? kZero : kNumber) | int(view->dtype) << 2;
      if (!is_zero_fill) *value++ = view->integer;
    } else {
      const int ndim = view->ndim();
      *word++ = kMemory | int(view->dtype) << 2 | ndim << 6 | slot_of(*view->storage) << 12;
      *value++ = view->offset;
      for (int axis = 0; axis < ndim; ++axis) {
        *word++ = view->shape[axis];
        *word++ = view->strides[axis];
      }
    }
  };
  for (const View* input : inputs) write_operand(input);
  for (const View* output : outputs) {
    write_operand(output);
    if (!output) continue;
    output->storage->writer = this;
    slots_[output->storage->slot].index_bound = 0;
  }
  key_.end_at(word);
  values_.end_at(value);
  ++length_;
  // Moving an element through memory takes about as long as 64 operations of a matrix product.
  const View* largest = outputs[0] ? outputs[0] : inputs[0];
  if (!std::holds_alternative<kernel::Map>(kernel)) {
    flops_ += flops_of(instruction);
    if (inputs[0]->numel() > largest->numel()) largest = inputs[0];
  }
  flops_ += 64 * double(largest->numel());
}

void Trace::close() {
  int64_t* word = key_.extend_by_at_most(slots_.size() + 1);
  for (const Slot& slot : slots_) {
    const Storage& storage = *slot.storage;
    // The size and fate of what is only read do not matter to a plan.
    const bool is_written = slot.is_fresh || storage.writer == this;
    *word++ =
        is_written ? storage.bytes << 2 | (storage.references > 1) << 1 | slot.is_fresh : 0b10;
  }
  *word++ = int64_t(slots_.size());
  key_.end_at(word);
}

void Trace::lose_results() {
  for (const Slot& slot : slots_) {
    Storage& storage = *slot.storage;
    if (!slot.is_fresh) continue;
    if (storage.data) storage.backend->release(std::exchange(storage.data, nullptr), storage.bytes);
    storage.is_lost = true;
  }
}

void Trace::clear() {
  for (const Slot& slot : slots_) {
    --slot.storage->queues;
    if (slot.storage->writer == this) slot.storage->writer = nullptr;
  }
  slots_.clear();
  key_.clear();
  values_.clear();
  length_ = unweighed_bytes_ = 0;
  flops_ = 0;
}

Graph decode(std::span<const int64_t> key, bool with_programs) {
  Graph graph;
  const int64_t *word = key.data(), *end = &key.back() - key.back();
  for (int64_t flags : std::span(end, key.back()))
    graph.buffers.push_back({flags >> 2, bool(flags & 1), bool(flags & 2)});
  int values = 0;
  const auto read_operand = [&](Access& operand) {
    const int64_t flags = *word++, kind = flags & 3;
    if (kind == kAbsent) return;
    operand.buffer = kind == kMemory ? int(flags >> 12) : Access::kNumber;
    operand.value = kind == kZero ? -1 : values++;
    operand.view.dtype = DType(flags >> 2 & 15);
    for (int axis = 0; axis < (flags >> 6 & 63); ++axis) {
      operand.view.shape.push_back(*word++);
      operand.view.strides.push_back(*word++);
    }
  };
  while (word < end) {
    const int64_t header = *word++;
    Node& node = graph.nodes.emplace_back(Node{read_attributes(header & 63, word), {}, {}, {}});
    if (with_programs && program_of(node.kernel)) node.set_program(*program_of(node.kernel));
    node.inputs.resize(header >> 6 & 255);
    node.outputs.resize(header >> 14 & 255);
    std::ranges::for_each(node.inputs, read_operand);
    std::ranges::for_each(node.outputs, read_operand);
  }
  return graph;
}

}  // namespace tg::jit
