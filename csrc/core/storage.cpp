#include "core/storage.h"

#include "core/backend.h"
#include "core/batch.h"

namespace tg {

TG_NOINLINE void destroy(Storage* storage) {
  if (storage->release_owner) {
    storage->release_owner(storage->owner);
  } else if (storage->data) {
    storage->backend->release(storage->data, storage->bytes);
  }
  delete storage->batch;
  delete storage;
}

uint64_t Storage::version_of_samples() const { return batch->samples->current_version(); }

}  // namespace tg
