// Matrix products. cuBLASLt takes the large ones. A small one costs about as much as its launch, so
// our own kernel takes it, with any strides and its whole epilogue.
#include "cuda/blas.h"
#include "cuda/run.h"

namespace tg::cuda {
namespace {

constexpr int64_t kMostOwnProducts = 1 << 25, kMostOwnDepth = 2048;

Dims batch_of(const Array& x) { return x.shape.first(x.ndim() - 2); }

int64_t tiles_of(const Array& out) {
  return batch_of(out).product() * tiles_for(out.size(-2), out.size(-1));
}

void multiply_tiles(Gpu& gpu, const Array& a, const Array& b, const Epilogue& epilogue,
                    Arrays outputs) {
  const Array& out = outputs[0];
  const int ndim = out.ndim();
  ArrayList all{a, b};
  all.append(epilogue.inputs);
  all.append(outputs);
  Arguments fields(out.size(-2), out.size(-1), a.size(-1), Arrays(all));
  for (const Array& x : all)
    fields.add(broadcast_stride(x, ndim - 2, ndim), broadcast_stride(x, ndim - 1, ndim));
  const LoopNest batches = loops_over(out.shape, identity_order(ndim - 2), all);
  const Nest nest{batches};
  fields.add(nest);
  const Formula& formula = epilogue.formula;
  launch(gpu,
         {"matmul",
          instance("Matmul", formula.type(), type_of(formula.compute), type_of(a),
                   types_of(epilogue.inputs), types_of(outputs), nest.depth),
          formula.program},
         tiles_of(out), fields);
}

Matrices readable(Gpu& gpu, const Array& x, const Dims& batch) {
  if (const auto matrices = Matrices::of(x, batch)) return *matrices;
  // A copy that keeps the finest axis is the quickest, and one matrix serves a whole batch.
  const bool flips = x.strides[x.ndim() - 2] == 1 && x.strides.back() != 1;
  const Array source = flips ? x.transposed() : x;
  const Dims matrix = source.shape.from(x.ndim() - 2);
  const Array packed =
      gpu.scratch(batch_of(x).product() == 1 ? source.shape : batch + matrix, x.dtype);
  copy(gpu, source, packed);
  return *Matrices::of(flips ? packed.transposed() : packed, batch);
}

bool are_same(const Array& a, const Array& b) {
  return a.is_fixed() && a.address() == b.address() && a.dtype == b.dtype && a.shape == b.shape &&
         a.has_strides(b.strides);
}

bool is_bias(const Array& addend, const Array& out) {
  return addend.is_aligned() && addend.dtype == out.dtype && addend.ndim() > 0 &&
         addend.size(-1) == out.size(-1) && addend.numel() > 0 && addend.strides.back() == 1 &&
         addend.reach() == std::pair<int64_t, int64_t>(0, out.size(-1) - 1);
}

// Writes the output in place, with no more of an epilogue than cuBLASLt has. Its activations are
// not used, because they differ from ours at NaN and in GELU's formula.
bool try_directly(Gpu& gpu, const Matrices& a, const Matrices& b, const Epilogue& epilogue,
                  const Array& out) {
  const Dims batch = batch_of(out);
  const std::optional<Matrices> result = Matrices::of(out, batch);
  if (!result || epilogue.formula.program ||
      (out.dtype != a.dtype && out.dtype != compute_type(a.dtype))) {
    return false;
  }
  const Array addend = epilogue.formula.adds ? epilogue.inputs[0] : Array();
  const bool accumulates = are_same(addend, out);
  const bool adds_bias =
      !accumulates && is_bias(addend, out) && result->is_row_major && out.dtype == a.dtype;
  if (addend && !accumulates && !adds_bias) return false;
  if (result->is_row_major) {
    return blas_multiply(gpu, batch.product(), a, b, *result, accumulates,
                         adds_bias ? addend.address() : nullptr);
  }
  return blas_multiply(gpu, batch.product(), b.transposed(), a.transposed(), result->transposed(),
                       accumulates, nullptr);
}

bool try_blas(Gpu& gpu, const Array& a, const Array& b, const Epilogue& epilogue, Arrays outputs) {
  const ScratchScope scope(gpu);
  const Array& out = outputs[0];
  const Dims batch = batch_of(out);
  if (std::max({out.size(-2), out.size(-1), a.size(-1)}) > INT32_MAX) return false;
  if (batch.product() > UINT16_MAX) return false;  // Its kernels lay a batch along a short axis.
  const Matrices left = readable(gpu, a, batch), right = readable(gpu, b, batch);
  if (try_directly(gpu, left, right, epilogue, out)) return true;
  const Array product =
      gpu.scratch(out.shape, out.dtype == a.dtype ? a.dtype : compute_type(a.dtype));
  if (!blas_multiply(gpu, batch.product(), left, right, *Matrices::of(product, batch), false,
                     nullptr)) {
    return false;
  }
  epilogue.run(gpu, product, outputs);
  return true;
}

void multiply(Gpu& gpu, const Array& a, const Array& b, const Epilogue& epilogue, Arrays outputs) {
  const int64_t depth = a.size(-1), tiles = tiles_of(outputs[0]);
  if (tiles == 0) return;
  const bool is_small = depth <= kMostOwnDepth && tiles * kTile * kTile * depth <= kMostOwnProducts;
  if (is_small || !is_float(a.dtype) || !try_blas(gpu, a, b, epilogue, outputs))
    multiply_tiles(gpu, a, b, epilogue, outputs);
}

}  // namespace

void multiply(Gpu& gpu, const Array& a, const Array& b, const Array& addend, const Array& output) {
  multiply(gpu, a, b, Epilogue(nullptr, compute_type(a.dtype), addend, {}), {output});
}

template <>
void run(Gpu& gpu, const kernel::Matmul& attributes, Arrays inputs, Arrays outputs) {
  const Epilogue epilogue(attributes.epilogue, compute_type(inputs[attributes.kLeft].dtype),
                          inputs[attributes.kAddend], inputs.subspan(attributes.kEpilogueInputs));
  multiply(gpu, inputs[attributes.kLeft], inputs[attributes.kRight], epilogue, outputs);
}

}  // namespace tg::cuda
