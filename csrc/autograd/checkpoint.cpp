#include "autograd/checkpoint.h"

#include <map>
#include <set>

#include "autograd/node.h"
#include "core/batch.h"
#include "core/submit.h"

namespace tg {
namespace {

View as_bytes(const Ref<Storage>& storage) {
  return {storage, {0}, DType::UInt8, {storage->bytes}, {1}};
}

// These copies are no part of any segment, and leave the version as it was.
void copy_unnoticed(const View& source, const View& destination) {
  const uint64_t version = destination.storage->version;
  const ObserverScope unobserved(nullptr);
  submit_copy(source, destination);
  destination.storage->version = version;
}

View snapshot(const Ref<Storage>& storage) {
  const View copy = Tensor::empty({storage->bytes}, DType::UInt8, *storage->backend).view();
  copy_unnoticed(as_bytes(storage), copy);
  return copy;
}

// A vmap inside a segment is a new level each time that it runs.
Tensor at_levels(const Tensor& tensor, const Levels& levels) {
  const Levels own = levels_of(tensor.view());
  if (own == levels) return tensor;
  if (!std::ranges::equal(own, levels, {}, &Level::size, &Level::size)) return {};
  const Tensor result = alias(tensor);
  result->view = unbatched(tensor.view());
  for (size_t i = levels.size(); i-- > 0;) result->view = batched(result.view(), levels[i]);
  return result;
}

}  // namespace

// One run of a checkpointed function. It notes which older storages and which numbers the run
// depends on, so that a second run either sees the same values or raises.
class Segment final : public Counted, public Observer {
 public:
  // What a node of the segment saved.
  struct SavedValue {
    Tensor tensor;
    uint64_t version;
    Levels levels;
    bool is_wanted = true;
  };

  // A second run has no `again`.
  explicit Segment(std::function<void()> again) : again_(std::move(again)) {}

  void run(const std::function<void()>& body) {
    struct Running {
      Running() { ++running_segments; }
      ~Running() { --running_segments; }
    } running;
    const ObserverScope scope(this);
    outer_ = scope.outer;
    body();
    end_ = ++epoch;
  }

  void see(const Instruction& instruction) override {
    if (outer_) outer_->see(instruction);
    for (const View* input : instruction.inputs) note(input, false);
    for (const View* output : instruction.outputs) note(output, true);
  }

  bool is_replay() const { return !again_; }
  bool made(const Storage& storage) const { return storage.born >= start_; }

  const SavedValue& value(size_t index) {
    if (!values[index].tensor) replay();
    return values[index];
  }

  std::vector<SavedValue> values;

 private:
  struct Source {
    Ref<Storage> storage;
    uint64_t version;
    View before = {};  // What it held, if the run wrote to it, as to running statistics.
  };

  void note(const View* view, bool writes) {
    if (view && view->is_number()) numbers_.insert(view->integer);
    if (!view || view->is_number() || made(*view->storage)) return;
    Source& source =
        sources_.try_emplace(view->storage.get(), view->storage, view->storage->version)
            .first->second;
    if (writes && !source.before.storage) source.before = snapshot(view->storage);
  }

  [[noreturn]] static void refuse(const char* what) {
    fail(Fault::Runtime, "checkpoint: ", what,
         " since the forward pass, so its values cannot be computed again; call backward() first");
  }

  void replay() {
    struct Rewind {
      std::vector<Source> present;
      ~Rewind() {
        for (const auto& [storage, version, values] : present) {
          copy_unnoticed(values, as_bytes(storage));
          storage->version = version;
        }
      }
    } rewind;
    for (const auto& [key, source] : sources_) {
      const auto& [storage, version, before] = source;
      if (!before.storage) {
        if (storage->version != version) refuse("a tensor that the function reads was modified");
        continue;
      }
      rewind.present.push_back({storage, storage->version, snapshot(storage)});
      copy_unnoticed(before, as_bytes(storage));
    }
    const Ref second(new Segment({}));
    const GradMode mode(true);
    {
      const LevelScope as_before(levels_);
      second->run(again_);
    }
    for (const auto& [storage, source] : second->sources_) {
      if (!sources_.contains(storage) && !(made(*storage) && storage->born < end_))
        refuse("a tensor that the function reads was replaced");
    }
    if (second->values.size() != values.size()) refuse("the function has changed what it does");
    if (!std::ranges::includes(numbers_, second->numbers_))
      refuse("a number or a random generator that the function uses has changed");
    for (size_t i = 0; i < values.size(); ++i) {
      if (!values[i].is_wanted) continue;
      values[i].version = second->values[i].version;
      values[i].tensor = at_levels(second->values[i].tensor, values[i].levels);
      if (!values[i].tensor) refuse("the function has changed what it does");
    }
  }

  std::function<void()> again_;
  Observer* outer_ = nullptr;
  uint64_t start_ = ++epoch, end_ = 0;
  std::map<const Storage*, Source> sources_;
  std::set<int64_t> numbers_;  // As bits.
  Levels levels_ = active_levels;
};

void destroy(Segment* segment) { delete segment; }

void destroy(Dropped* dropped) {
  dropped->segment->values[dropped->index] = {{}, 0, {}, false};
  delete dropped;
}

Tensor Dropped::recompute() const {
  const Segment::SavedValue& value = segment->value(index);
  return value.tensor.view().storage->current_version() == value.version ? alias(value.tensor)
                                                                         : Tensor();
}

Ref<Dropped> try_dropping(const Tensor& tensor) {
  auto* segment = dynamic_cast<Segment*>(observer);
  if (!segment || tensor.is_number() || !segment->made(*tensor.view().storage)) return {};
  segment->values.push_back(
      {alias(tensor), tensor.view().storage->current_version(), levels_of(tensor.view())});
  if (segment->is_replay()) return {};
  const Ref dropped(new Dropped);
  dropped->segment = Ref(segment);
  dropped->index = segment->values.size() - 1;
  return dropped;
}

void run_checkpointed(const std::function<void()>& run, std::function<void()> again) {
  const Ref segment(new Segment(std::move(again)));
  segment->run(run);
  // They were kept so far, because the function may differentiate its own results.
  for (Segment::SavedValue& value : segment->values) value.tensor = {};
}

}  // namespace tg
