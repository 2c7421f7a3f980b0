// cuDNN's descriptors, and the choice and running of its engines.
#include "cuda/dnn.h"

#include <map>

#define TG_DNN(name, ...) check(dnn->name(__VA_ARGS__), #name)

namespace tg::cuda {
namespace {

constexpr int64_t kPartForWorkspace = 16;  // Of the GPU's memory, at most.

struct Dnn {
  SharedLibrary library{"cudnn"};
  TG_FUNCTION(cudnnCreate);
  TG_FUNCTION(cudnnSetStream);
  TG_FUNCTION(cudnnGetErrorString);
  TG_FUNCTION(cudnnBackendCreateDescriptor);
  TG_FUNCTION(cudnnBackendDestroyDescriptor);
  TG_FUNCTION(cudnnBackendSetAttribute);
  TG_FUNCTION(cudnnBackendGetAttribute);
  TG_FUNCTION(cudnnBackendFinalize);
  TG_FUNCTION(cudnnBackendExecute);
};
const Dnn* dnn = nullptr;

void check(cudnnStatus_t status, const char* call) {
  if (status != CUDNN_STATUS_SUCCESS)
    fail(Fault::Runtime, "CUDA: ", call, " failed with ", dnn->cudnnGetErrorString(status));
}

// False if cuDNN declines. Raises on any other failure.
bool is_supported(cudnnStatus_t status, const char* call) {
  if (CUDNN_STATUS_CATEGORY(int(status)) == CUDNN_STATUS_NOT_SUPPORTED) return false;
  check(status, call);
  return true;
}

cudnnHandle_t handle_of(const Gpu& gpu) {
  static std::map<int, cudnnHandle_t> handles;
  if (const auto found = handles.find(gpu.index); found != handles.end()) return found->second;
  cudnnHandle_t handle = nullptr;
  TG_DNN(cudnnCreate, &handle);
  TG_DNN(cudnnSetStream, handle, gpu.stream);
  return handles[gpu.index] = handle;
}

// Winograd's algorithm and the FFT lose digits, and let a NaN spoil outputs that never read it.
bool is_acceptable(cudnnBackendNumericalNote_t note, DType dtype) {
  switch (note) {
    case CUDNN_NUMERICAL_NOTE_FFT:
    case CUDNN_NUMERICAL_NOTE_WINOGRAD:
      return false;
    case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:
    case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION:
      return is_half(dtype);
    case CUDNN_NUMERICAL_NOTE_TENSOR_CORE:
      return dtype != DType::Float32 || host.settings->convolution_tf32;
    case CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC:
      return !host.settings->deterministic;
    default:
      return true;
  }
}

bool is_acceptable(const Descriptor& configuration, DType dtype) {
  Descriptor engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  configuration.get(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &engine.handle);
  cudnnBackendNumericalNote_t notes[64];
  const int64_t count =
      engine.get(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, 64, notes);
  return std::all_of(notes, notes + count, [&](auto note) { return is_acceptable(note, dtype); });
}

std::deque<Descriptor> configurations_for(const Descriptor& whole, cudnnBackendHeurMode_t mode) {
  std::deque<Descriptor> configurations;
  Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, whole)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  if (!heuristics.try_finishing()) return configurations;
  std::vector<cudnnBackendDescriptor_t> handles(
      heuristics.get(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr));
  if (handles.empty()) return configurations;
  for (auto& handle : handles)
    handle = configurations.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).handle;
  const size_t count = heuristics.get(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                      int64_t(handles.size()), handles.data());
  while (configurations.size() > count) configurations.pop_back();
  return configurations;
}

class Plan {
 public:
  // Takes the first acceptable engine in cuDNN's order of preference, which involves no timing.
  Plan(Gpu& gpu, Arrays operands, const std::function<void(DnnGraph&)>& describe)
      : graph_(operands) {
    gpu.make_room_for_code();
    describe(graph_);
    whole_.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle_of(gpu))
        .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
             int64_t(graph_.operations.size()), graph_.operations.data());
    if (!whole_.try_finishing()) return;
    for (cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
      for (Descriptor& configuration : configurations_for(whole_, mode)) {
        if (is_acceptable(configuration, operands[0].dtype) && try_building(gpu, configuration))
          return;
      }
    }
  }

  bool run(Gpu& gpu, Arrays operands) {
    if (!plan_) return false;
    void* workspace = workspace_bytes_ ? gpu.scratch_bytes(workspace_bytes_) : nullptr;
    if (gpu.is_rehearsing()) return true;
    SmallVector<void*, 16> pointers;
    SmallVector<int64_t, 16> ids;
    for (const Array& operand : operands) pointers.push_back(operand.address());
    for (DnnGraph::Number& number : graph_.numbers) pointers.push_back(&number);
    while (ids.size() < pointers.size()) ids.push_back(int64_t(ids.size()) + 1);
    Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, int64_t(pointers.size()),
             pointers.data())
        .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
        .finish();
    if (!is_supported(dnn->cudnnBackendExecute(handle_of(gpu), plan_->handle, pack.handle),
                      "cudnnBackendExecute")) {
      plan_.reset();
      return false;
    }
    ++gpu.counts.library_calls;
    return true;
  }

 private:
  // An engine that fails to build, for whatever reason, only makes way for the next.
  bool try_building(const Gpu& gpu, Descriptor& configuration) {
    auto plan = std::make_unique<Descriptor>(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan->set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle_of(gpu))
        .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
    if (dnn->cudnnBackendFinalize(plan->handle) != CUDNN_STATUS_SUCCESS) return false;
    plan->get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &workspace_bytes_);
    if (workspace_bytes_ > gpu.total_bytes / kPartForWorkspace) return false;
    std::swap(configuration_.handle, configuration.handle);
    plan_ = std::move(plan);
    return true;
  }

  // What the plan was made from lives as long as it does.
  DnnGraph graph_;
  Descriptor whole_{CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR};
  Descriptor configuration_{CUDNN_BACKEND_ENGINECFG_DESCRIPTOR};
  std::unique_ptr<Descriptor> plan_;
  int64_t workspace_bytes_ = 0;
};

}  // namespace

void load_dnn() {
  if (!dnn) dnn = new Dnn;
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) {
  TG_DNN(cudnnBackendCreateDescriptor, type, &handle);
}

Descriptor::~Descriptor() { dnn->cudnnBackendDestroyDescriptor(handle); }

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                            int64_t count, const void* values) {
  TG_DNN(cudnnBackendSetAttribute, handle, name, type, count, values);
  return *this;
}

int64_t Descriptor::get(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                        int64_t room, void* values) const {
  int64_t count = 0;
  TG_DNN(cudnnBackendGetAttribute, handle, name, type, room, &count, values);
  return count;
}

Descriptor& Descriptor::finish() {
  TG_DNN(cudnnBackendFinalize, handle);
  return *this;
}

bool Descriptor::try_finishing() {
  return is_supported(dnn->cudnnBackendFinalize(handle), "cudnnBackendFinalize");
}

bool dnn_run(Gpu& gpu, std::vector<int64_t> key, Arrays operands,
             const std::function<void(DnnGraph&)>& describe) {
  key.insert(key.end(), {gpu.index, host.settings->convolution_tf32, host.settings->deterministic,
                         int64_t(operands.size())});
  for (const Array& operand : operands) {
    key.push_back(int64_t(operand.dtype));
    for (const Dims* dims : {&operand.shape, &operand.strides})
      key.insert(key.end(), dims->begin(), dims->end());
  }
  // A plan owns its kernels, which a CUDA graph may hold, so plans are never destroyed.
  static auto& plans = *new std::map<std::vector<int64_t>, Plan>;
  return plans.try_emplace(key, gpu, operands, describe).first->second.run(gpu, operands);
}

}  // namespace tg::cuda
