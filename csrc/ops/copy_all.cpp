#include "ops/copy_all.h"

#include <map>
#include <set>

#include "autograd/apply.h"
#include "autograd/variable.h"
#include "core/batch.h"
#include "core/submit.h"
#include "core/transfer.h"
#include "ops/copy.h"
#include "ops/write.h"

namespace tg::ops {
namespace {

// Memory for a result that is still queued is the jit's to find.
void secure_memory(const Tensor& x) {
  if (!is_batched(x.view()) && !x.view().storage->writer) give_memory(*x.view().storage);
}

// The source in a form that one transfer can take to the backend.
Tensor ready_to_cross(const Tensor& source, Backend& backend) {
  if (is_batched(source.view())) return to(source, backend);
  const Tensor packed_source = packed(source, source.dtype());
  return backend.capabilities.has_host_memory ? packed_source : to(packed_source, cpu_backend());
}

}  // namespace

void copy_all_(const char* op, Inputs destinations, Inputs sources) {
  if (!std::ranges::equal(destinations, sources, {}, &Tensor::shape, &Tensor::shape))
    fail(Fault::Shape, op, ": each tensor needs one source of its own shape");
  const GradMode mode(false);
  std::set<const Storage*> written;
  for (const Tensor& destination : destinations) {
    check_writable(op, destination, false);
    secure_memory(destination);
    written.insert(destination.view().storage.get());
  }
  const auto would_be_overwritten = [&](const View& source) {
    return (source.storage->exported || written.contains(source.storage.get())) &&
           std::ranges::any_of(destinations, [&](const Tensor& destination) {
             return overlap_of(destination.view(), source) != Overlap::None;
           });
  };

  // Sources on another device take turns in one buffer, so that the model need not fit twice.
  std::map<Backend*, int64_t> buffer_bytes;
  std::vector<std::pair<View, View>> copies;
  for (size_t i = 0; i < sources.size(); ++i) {
    const Tensor& destination = destinations[i];
    Tensor source = sources[i];
    if (overlap_of(destination.view(), source.view()) == Overlap::Same) continue;
    require_can_hold(op, destination, source);
    if (would_be_overwritten(source.view())) source = clone(source);
    Backend* backend = &destination.backend();
    if (&source.backend() != backend) source = ready_to_cross(source, *backend);
    if (&source.backend() != backend) {
      int64_t& bytes = buffer_bytes[backend];
      bytes = std::max(bytes, source.numel() * size_of(source.dtype()));
    }
    secure_memory(source);
    copies.emplace_back(source.view(), destination.view());
  }
  std::map<Backend*, Tensor> buffers;
  for (const auto& [backend, bytes] : buffer_bytes)
    secure_memory(buffers[backend] = Tensor::empty({bytes}, DType::UInt8, *backend));

  for (auto& [source, destination] : copies) {
    if (Backend* backend = destination.storage->backend; backend != source.storage->backend) {
      View arrived =
          buffers[backend].view().restrided(source.shape, contiguous_strides(source.shape));
      arrived.dtype = source.dtype;
      transfer(source, arrived);
      source = arrived;
    }
    submit_copy(source, destination);
  }
}

}  // namespace tg::ops
