// The attention that cuDNN does not take, as batched matrix products around one kernel for the
// weights. The scores live only in scratch, a bounded piece at a time, and the backward pass
// computes them again.
#include "cuda/dnn_attention.h"
#include "cuda/run.h"

namespace tg::cuda {
namespace {

using enum kernel::Attention::In;
using enum kernel::AttentionBackward::In;
using enum kernel::AttentionBackward::Out;

constexpr int64_t kPartForScores = 256;  // Of the GPU's memory, at most.

// Some heads, or some queries of one head. Going forwards, the gradients are absent.
struct Piece {
  Array q, mask, y, g, dq;  // These have a row for each query,
  Array k, v, dk, dv;       // and these for each key.
  int64_t first_row = 0;
  bool accumulates = false;  // Earlier queries have already given to dk and dv.

  Piece narrowed(int axis, int64_t start, int64_t length) const {
    const bool cuts_queries = axis == q.ndim() - 2;
    Piece part = *this;
    for (Array* x : {&part.q, &part.mask, &part.y, &part.g, &part.dq})
      *x = x->narrowed(axis, start, length);
    for (Array* x : {&part.k, &part.v, &part.dk, &part.dv})
      *x = cuts_queries ? *x : x->narrowed(axis, start, length);
    part.first_row += start * q.shape.first(q.ndim() - 1).from(axis + 1).product();
    part.accumulates |= cuts_queries && start > 0;
    return part;
  }
};

class Attender {
 public:
  Attender(Gpu& gpu, const kernel::Attention& attributes, Arrays inputs, const Array& statistics)
      : gpu_(gpu),
        attributes_(attributes),
        stream_(inputs.subspan(kSeed, 2)),
        statistics_(statistics),
        queries_(inputs[kQ].size(-2)),
        stored_(inputs[kQ].dtype),
        compute_(compute_type(stored_)) {}

  void run(const Piece& piece) const {
    const Dims shape = piece.q.shape.with(piece.q.ndim() - 1, piece.k.size(-2));
    int axis = 0;
    while (axis < shape.size() - 1 && shape[axis] == 1) ++axis;
    if (axis == shape.size() - 1 ||
        shape.product() * size_of(compute_) <= gpu_.total_bytes / kPartForScores) {
      return attend(piece, shape);
    }
    const int64_t half = shape[axis] / 2;
    run(piece.narrowed(axis, 0, half));
    run(piece.narrowed(axis, half, shape[axis] - half));
  }

 private:
  void attend(const Piece& p, const Dims& shape) const {
    const ScratchScope scope(gpu_);
    // A product in full precision, and the place for what is made of it.
    const auto product = [&](const Array& a, const Array& b) {
      const Array wide = gpu_.scratch(shape, compute_);
      multiply(gpu_, a, b.transposed(), {}, wide);
      return std::pair(wide, stored_ == compute_ ? wide : gpu_.scratch(shape, stored_));
    };
    const auto [scores, weights] = product(p.q, p.k);
    const auto [d_weights, d_scores] = p.g ? product(p.g, p.v) : std::pair<Array, Array>();

    const int last = shape.size() - 1;
    const Rows rows(shape.first(last).product(), shape.back());
    const LoopNest mask_rows = loops_over(shape, identity_order(last), {p.mask});
    const Nest nest{mask_rows};
    launch(gpu_,
           {"attention", instance("AttentionWeights", type_of(compute_), type_of(stored_),
                                  p.mask ? type_of(p.mask) : "Bool", nest.depth)},
           rows.blocks(),
           Arguments(rows.fields(), scores, weights, d_weights, d_scores, p.mask, stream_,
                     statistics_, nest, broadcast_stride(p.mask, last, shape.size()), p.first_row,
                     queries_, attributes_.scale, attributes_.dropout, attributes_.is_causal));

    if (!p.g) return multiply(gpu_, weights, p.v, {}, p.y);
    multiply(gpu_, d_scores, p.k, {}, p.dq);
    multiply(gpu_, d_scores.transposed(), p.q, p.accumulates ? p.dk : Array(), p.dk);
    multiply(gpu_, weights.transposed(), p.g, p.accumulates ? p.dv : Array(), p.dv);
  }

  Gpu& gpu_;
  const kernel::Attention& attributes_;
  Arrays stream_;  // The seed and the counter.
  const Array& statistics_;
  int64_t queries_;
  DType stored_, compute_;
};

}  // namespace

template <>
void run(Gpu& gpu, const kernel::Attention& attributes, Arrays in, Arrays out) {
  if (try_dnn_attention(gpu, attributes, in, out)) return;
  Attender(gpu, attributes, in, out[attributes.kStatistics])
      .run({in[kQ], in[kMask], out[attributes.kY], {}, {}, in[kK], in[kV], {}, {}});
}

template <>
void run(Gpu& gpu, const kernel::AttentionBackward& attributes, Arrays in, Arrays out) {
  if (try_dnn_attention_backward(gpu, attributes, in, out)) return;
  Attender(gpu, attributes, in, in[kStatistics])
      .run({in[kQ], in[kMask], {}, in[kDY], out[kDQ], in[kK], in[kV], out[kDK], out[kDV]});
}

}  // namespace tg::cuda
