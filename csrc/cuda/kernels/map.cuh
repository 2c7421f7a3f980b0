// Runs a formula on every element. A thread takes four neighbours of a row, at once if it can.
#pragma once

#include "formulas.cuh"

constexpr int kPack = 4;

template <class Stored>
struct alignas(sizeof(Stored) < 4 ? kPack * sizeof(Stored) : 16) Pack {
  Stored items[kPack];

  static __forceinline__ Pack* of(i64 word, i64 offset, i64 step, int count) {
    const i64 address = word + offset * i64(sizeof(Stored));
    const bool is_whole = step == 1 && count == kPack && address % alignof(Pack) == 0;
    return is_whole ? reinterpret_cast<Pack*>(address) : nullptr;
  }
};

template <class Formula, class T, class Inputs, class Outputs, int kDepth>
struct Map {
  static constexpr int kInputs = Inputs::kCount, kOperands = kInputs + Outputs::kCount;

  i64 packs, length;
  Value operands[kOperands];
  i64 steps[kOperands];  // Along a row.
  Nest<kOperands, kDepth> rows;

  __forceinline__ void run() const { run_pack(thread_index()); }

  __forceinline__ void run_pack(i64 index) const {
    if (index >= packs) return;
    const i64 column = kPack * (rows.depth ? peel(index, ceil_div(length, kPack)) : index);
    i64 offsets[kOperands];
#pragma unroll
    for (int i = 0; i < kOperands; ++i) offsets[i] = column * steps[i];
    rows.advance(index, offsets);
    compute(Inputs(), Outputs(), offsets, int(lesser(length - column, kPack)));
  }

  template <class... In, class... Out>
  __forceinline__ void compute(Types<In...>, Types<Out...>, const i64* offsets, int count) const {
    T in[kPack][kInputs + 1], out[kPack][Formula::kOutputs];
    int i = 0;
    ((read<In>(i, offsets[i], count, in), ++i), ...);
#pragma unroll
    for (int j = 0; j < kPack; ++j) Formula::apply(in[j], out[j]);
    ((write<Out>(i, offsets[i], count, out), ++i), ...);
  }

  template <class Stored>
  __forceinline__ void read(int i, i64 offset, int count, T (*in)[kInputs + 1]) const {
    const i64 word = operands[i].integer();
    if constexpr (!kSame<Stored, Real> && !kSame<Stored, Integer>) {
      if (const auto* address = Pack<Stored>::of(word, offset, steps[i], count)) {
        const Pack<Stored> pack = at(address);
#pragma unroll
        for (int j = 0; j < kPack; ++j) in[j][i] = convert<T>(pack.items[j]);
        return;
      }
    }
#pragma unroll
    for (int j = 0; j < kPack; ++j)
      in[j][i] = load<T, Stored>(word, offset + (j < count ? j * steps[i] : 0));
  }

  template <class Stored>
  __forceinline__ void write(int i, i64 offset, int count, T (*out)[Formula::kOutputs]) const {
    const i64 word = operands[i].integer();
    Pack<Stored> pack;
#pragma unroll
    for (int j = 0; j < kPack; ++j) pack.items[j] = convert<Stored>(out[j][i - kInputs]);
    if (auto* address = Pack<Stored>::of(word, offset, steps[i], count)) {
      at(address) = pack;
      return;
    }
#pragma unroll
    for (int j = 0; j < kPack; ++j) {
      if (j < count) at(reinterpret_cast<Stored*>(word) + offset + j * steps[i]) = pack.items[j];
    }
  }
};

// One launch for several maps of one kind, such as an optimizer's updates.
template <class Job, int kJobs>
struct Maps {
  i64 first_blocks[kJobs];
  Job jobs[kJobs];

  __forceinline__ void run() const {
    int job = 0;
    while (job + 1 < kJobs && first_blocks[job + 1] <= blockIdx.x) ++job;
    jobs[job].run_pack(thread_index() - first_blocks[job] * kThreads);
  }
};
