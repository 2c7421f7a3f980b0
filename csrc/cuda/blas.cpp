// cuBLASLt thinks in columns, where a row-major matrix is its own transpose. So it is asked for
// out^T = b^T a^T.
#include "cuda/blas.h"

#include <cublasLt.h>

#include <map>

#define TG_BLAS(name, ...) check(blas->name(__VA_ARGS__), #name)

namespace tg::cuda {
namespace {

constexpr uint64_t kMostWorkspaceBytes = 32 << 20;  // What NVIDIA advises for Hopper.
constexpr size_t kMostPlans = 4096;

struct Blas {
  SharedLibrary library{"cublasLt"};
  TG_FUNCTION(cublasLtCreate);
  TG_FUNCTION(cublasLtGetStatusName);
  TG_FUNCTION(cublasLtMatmulDescCreate);
  TG_FUNCTION(cublasLtMatmulDescSetAttribute);
  TG_FUNCTION(cublasLtMatmulDescDestroy);
  TG_FUNCTION(cublasLtMatrixLayoutCreate);
  TG_FUNCTION(cublasLtMatrixLayoutSetAttribute);
  TG_FUNCTION(cublasLtMatrixLayoutDestroy);
  TG_FUNCTION(cublasLtMatmulPreferenceCreate);
  TG_FUNCTION(cublasLtMatmulPreferenceSetAttribute);
  TG_FUNCTION(cublasLtMatmulPreferenceDestroy);
  TG_FUNCTION(cublasLtMatmulAlgoGetHeuristic);
  TG_FUNCTION(cublasLtMatmul);
};
const Blas* blas = nullptr;

void check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail(status == CUBLAS_STATUS_ALLOC_FAILED ? Fault::Memory : Fault::Runtime, "CUDA: ", call,
       " failed with ", blas->cublasLtGetStatusName(status));
}

cublasLtHandle_t handle_of(const Gpu& gpu) {
  static std::map<int, cublasLtHandle_t> handles;
  cublasLtHandle_t& handle = handles[gpu.index];
  if (!handle) TG_BLAS(cublasLtCreate, &handle);
  return handle;
}

cudaDataType_t data_type(DType dtype) {
  if (is_half(dtype)) return dtype == DType::Float16 ? CUDA_R_16F : CUDA_R_16BF;
  return with_float_type(dtype, []<class T> { return sizeof(T) == 4 ? CUDA_R_32F : CUDA_R_64F; });
}

// No algorithm gains from more than 16 bytes.
uint32_t alignment_of(const Matrices& x) {
  return 1u << std::countr_zero(reinterpret_cast<uint64_t>(x.address) | 16);
}

class Plan {
 public:
  Plan() = default;
  Plan(const Plan&) = delete;
  ~Plan() {
    if (preference_) blas->cublasLtMatmulPreferenceDestroy(preference_);
    if (operation_) blas->cublasLtMatmulDescDestroy(operation_);
    for (cublasLtMatrixLayout_t layout : layouts_) {
      if (layout) blas->cublasLtMatrixLayoutDestroy(layout);
    }
  }

  // The matrices are in cuBLASLt's order: b, a, out.
  void choose(const Gpu& gpu, int64_t batch, const Matrices (&matrices)[3], const char* bias) {
    const DType dtype = matrices[0].dtype;
    const bool rounds = dtype == DType::Float32 && host.settings->matmul_tf32;
    TG_BLAS(cublasLtMatmulDescCreate, &operation_,
            dtype == DType::Float64 ? CUBLAS_COMPUTE_64F
            : rounds                ? CUBLAS_COMPUTE_32F_FAST_TF32
                                    : CUBLAS_COMPUTE_32F,
            data_type(compute_type(dtype)));
    set(CUBLASLT_MATMUL_DESC_TRANSA, int32_t(matrices[0].is_row_major ? CUBLAS_OP_N : CUBLAS_OP_T));
    set(CUBLASLT_MATMUL_DESC_TRANSB, int32_t(matrices[1].is_row_major ? CUBLAS_OP_N : CUBLAS_OP_T));
    if (bias) {
      set(CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t(CUBLASLT_EPILOGUE_BIAS));
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);  // The choice depends on its alignment.
    }
    for (int i = 0; i < 3; ++i) describe(layouts_[i], matrices[i], int32_t(batch));

    TG_BLAS(cublasLtMatmulPreferenceCreate, &preference_);
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostWorkspaceBytes);
    // Parts of a sum must not be rounded to a half type on their way.
    if (is_half(matrices[2].dtype)) {
      prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
             uint32_t(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE));
    }
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(matrices[0]));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(matrices[1]));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(matrices[2]));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(matrices[2]));
    int found = 0;
    const cublasStatus_t status = blas->cublasLtMatmulAlgoGetHeuristic(
        handle_of(gpu), operation_, layouts_[0], layouts_[1], layouts_[2], layouts_[2], preference_,
        1, &choice_, &found);
    if (status != CUBLAS_STATUS_NOT_SUPPORTED) check(status, "cublasLtMatmulAlgoGetHeuristic");
    is_usable_ = status == CUBLAS_STATUS_SUCCESS && found > 0 && choice_.state == status;
  }

  template <class Scale>
  bool run(Gpu& gpu, const Matrices (&matrices)[3], Scale beta, const char* bias) {
    if (!is_usable_) return false;
    char* workspace = choice_.workspaceSize ? gpu.scratch_bytes(choice_.workspaceSize) : nullptr;
    if (gpu.is_rehearsing()) return true;
    if (bias) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
    const Scale alpha = 1;
    const cublasStatus_t status = blas->cublasLtMatmul(
        handle_of(gpu), operation_, &alpha, matrices[0].address, layouts_[0], matrices[1].address,
        layouts_[1], &beta, matrices[2].address, layouts_[2], matrices[2].address, layouts_[2],
        &choice_.algo, workspace, choice_.workspaceSize, gpu.stream);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return is_usable_ = false;
    check(status, "cublasLtMatmul");
    ++gpu.counts.library_calls;
    return true;
  }

 private:
  void set(cublasLtMatmulDescAttributes_t attribute, const auto& value) {
    TG_BLAS(cublasLtMatmulDescSetAttribute, operation_, attribute, &value, sizeof value);
  }
  void prefer(cublasLtMatmulPreferenceAttributes_t attribute, const auto& value) {
    TG_BLAS(cublasLtMatmulPreferenceSetAttribute, preference_, attribute, &value, sizeof value);
  }
  static void describe(cublasLtMatrixLayout_t& layout, const Matrices& x, int32_t batch) {
    TG_BLAS(cublasLtMatrixLayoutCreate, &layout, data_type(x.dtype),
            x.is_row_major ? x.columns : x.rows, x.is_row_major ? x.rows : x.columns, x.pitch);
    if (batch == 1) return;
    TG_BLAS(cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch,
            sizeof batch);
    TG_BLAS(cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
            &x.batch_stride, sizeof x.batch_stride);
  }

  cublasLtMatmulDesc_t operation_ = nullptr;
  cublasLtMatrixLayout_t layouts_[3] = {};
  cublasLtMatmulPreference_t preference_ = nullptr;
  cublasLtMatmulHeuristicResult_t choice_{};
  bool is_usable_ = false;
};

}  // namespace

void load_blas() {
  if (!blas) blas = new Blas;
}

std::optional<Matrices> Matrices::of(const Array& array, const Dims& batch) {
  const int64_t rows = array.size(-2), columns = array.size(-1);
  const Dims strides = array.broadcast_to(batch + Dims{rows, columns}).strides;
  const auto flat = reshaped_strides(batch, strides.first(batch.size()), {batch.product()});
  if (!array.is_fixed() || !flat) return std::nullopt;
  const int64_t batch_stride = batch.product() > 1 ? (*flat)[0] : 0;
  const int64_t down = strides[batch.size()], across = strides.back();
  const bool is_row_major = (columns == 1 || across == 1) && (rows == 1 || down >= columns);
  const bool is_column_major = (rows == 1 || down == 1) && (columns == 1 || across >= rows);
  const int64_t pitch = is_row_major ? (rows == 1 ? columns : down) : across;
  if ((!is_row_major && !is_column_major) || batch_stride < 0 || pitch > INT32_MAX)
    return std::nullopt;
  return Matrices{array.address(), array.dtype, rows, columns, pitch, batch_stride, is_row_major};
}

bool blas_multiply(Gpu& gpu, int64_t batch, const Matrices& a, const Matrices& b,
                   const Matrices& out, bool accumulates, const char* bias) {
  if (std::max({batch, a.rows, a.columns, b.columns}) > INT32_MAX) return false;
  const Matrices matrices[] = {b, a, out};
  std::vector<int64_t> key{gpu.index, batch, bias != nullptr, host.settings->matmul_tf32};
  for (const Matrices& x : matrices) {
    key.insert(key.end(), {int64_t(x.dtype), x.rows, x.columns, x.pitch, x.batch_stride,
                           x.is_row_major, alignment_of(x)});
  }
  // Never destroyed: at exit, the library may have gone first.
  static auto& plans = *new std::map<std::vector<int64_t>, std::unique_ptr<Plan>>;
  if (plans.size() > kMostPlans) plans.clear();
  std::unique_ptr<Plan>& plan = plans[key];
  if (!plan) {
    gpu.make_room_for_code();
    auto made = std::make_unique<Plan>();
    made->choose(gpu, batch, matrices, bias);
    plan = std::move(made);
  }
  return a.dtype == DType::Float64 ? plan->run(gpu, matrices, double(accumulates), bias)
                                   : plan->run(gpu, matrices, float(accumulates), bias);
}

}  // namespace tg::cuda
