// Einstein summation, as a series of batched matrix products.
#include <cctype>
#include <map>
#include <vector>

#include "ops/copy.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

// A tensor with a letter for each axis. The axes of "..." get the control characters 1, 2, ...,
// counted from the right.
struct Labelled {
  Tensor tensor;
  std::string labels;

  int64_t size(char label) const { return tensor.size(int(labels.find(label))); }
};

bool has(std::string_view labels, char label) { return labels.find(label) != labels.npos; }

std::string ellipsis_labels(int count) {
  std::string labels;
  while (count > 0) labels += char(count--);
  return labels;
}

[[noreturn]] void reject(std::string_view equation, const std::string& reason) {
  fail(Fault::Shape, "einsum: in '", equation.substr(0, 100), "', ", reason);
}

// The labels of one term, where "..." stands for `width(letters)` axes.
template <class Width>
std::string parse_term(std::string_view equation, std::string term, const Width& width) {
  const size_t dots = term.find("...");
  if (dots != term.npos) term.erase(dots, 3);
  if (!std::ranges::all_of(term, [](unsigned char c) { return c < 128 && std::isalpha(c); })) {
    reject(equation, "subscripts must be letters, with at most one ... in a term");
  }
  return dots == term.npos ? term : term.insert(dots, ellipsis_labels(width(int(term.size()))));
}

Tensor arranged(const Labelled& x, std::string_view labels) {
  Dims order;
  for (char label : labels) order.push_back(int64_t(x.labels.find(label)));
  return permute(x.tensor, order);
}

// Takes the diagonal of repeated labels, and sums over those that `needed` lacks.
Labelled simplified(Labelled x, std::string_view needed) {
  for (size_t i = 0; i < x.labels.size();) {
    const char label = x.labels[i];
    const size_t twin = x.labels.find(label, i + 1);
    if (twin == x.labels.npos) {
      ++i;
      continue;
    }
    x.tensor = diagonal(x.tensor, 0, int64_t(i), int64_t(twin));
    x.labels = x.labels.erase(twin, 1).erase(i, 1) + label;
  }
  Dims axes;
  for (size_t i = 0; i < x.labels.size(); ++i) {
    if (!has(needed, x.labels[i])) axes.push_back(int64_t(i));
  }
  if (!axes.empty()) x.tensor = sum(x.tensor, axes, false, x.tensor.dtype());
  std::erase_if(x.labels, [&](char label) { return !has(needed, label); });
  return x;
}

Labelled contract(Labelled a, Labelled b, const std::string& needed, Multiply multiply) {
  a = simplified(a, needed + b.labels);
  b = simplified(b, needed + a.labels);
  std::string batch, left, inner, right;
  for (char label : a.labels)
    (!has(b.labels, label) ? left : has(needed, label) ? batch : inner) += label;
  for (char label : b.labels) {
    if (!has(a.labels, label)) right += label;
  }
  const auto sizes = [](const Labelled& x, std::string_view labels) {
    Dims shape;
    for (char label : labels) shape.push_back(x.size(label));
    return shape;
  };
  // The batch axes stay apart, so that strided operands need no copy.
  const auto as_matrices = [&](const Labelled& x, const std::string& rows,
                               const std::string& columns) {
    const Tensor ordered = arranged(x, batch + rows + columns);
    const Dims shape =
        sizes(x, batch) + Dims{sizes(x, rows).product(), sizes(x, columns).product()};
    // A reshape would hide an expand() from the product's gradient.
    return ordered.shape() == shape ? ordered : reshape(ordered, shape);
  };
  const Tensor x = as_matrices(a, left, inner), y = as_matrices(b, inner, right);
  const Dims shape = sizes(a, batch) + sizes(a, left) + sizes(b, right);
  return {reshape_result(inner.empty() ? x * y : multiply(x, y), shape), batch + left + right};
}

// Contracts the pair with the smallest result first, since the order can change the cost hugely.
Tensor contract_all(std::vector<Labelled> terms, const std::string& output, Multiply multiply,
                    const std::map<char, int64_t>& sizes) {
  const auto needed_without = [&](size_t i, size_t j) {
    std::string needed = output;
    for (size_t other = 0; other < terms.size(); ++other) {
      if (other != i && other != j) needed += terms[other].labels;
    }
    return needed;
  };
  while (terms.size() > 1) {
    std::tuple<double, size_t, size_t> best{kInfinity, 0, 1};
    for (size_t i = 0; i < terms.size(); ++i) {
      for (size_t j = i + 1; j < terms.size(); ++j) {
        const std::string needed = needed_without(i, j),
                          present = terms[i].labels + terms[j].labels;
        double elements = 1;
        for (const auto& [label, size] : sizes)
          elements *= has(needed, label) && has(present, label) ? double(size) : 1;
        best = std::min(best, {elements, i, j});
      }
    }
    const auto [elements, i, j] = best;
    terms[i] = contract(terms[i], terms[j], needed_without(i, j), multiply);
    terms.erase(terms.begin() + j);
  }
  return arranged(simplified(terms[0], output), output);
}

}  // namespace

Tensor einsum(std::string_view equation, Inputs operands, Multiply multiply) {
  constexpr size_t kMaxOperands = 64;
  std::string text(equation);
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::string inputs = text.substr(0, arrow) + ",";
  if (operands.size() > kMaxOperands ||
      size_t(std::ranges::count(inputs, ',')) != operands.size()) {
    reject(equation, join("there must be one term for each of the ", operands.size(),
                          " operands (at most ", kMaxOperands, ")"));
  }
  std::vector<Labelled> terms;
  std::map<char, int64_t> sizes, uses;
  DType dtype = operands[0].dtype();
  size_t start = 0;
  for (const Tensor& operand : operands) {
    const size_t comma = inputs.find(',', start);
    const Labelled term{operand, parse_term(equation, inputs.substr(start, comma - start),
                                            [&](int letters) { return operand.ndim() - letters; })};
    start = comma + 1;
    if (term.labels.size() != size_t(operand.ndim())) {
      reject(equation, join("term ", terms.size() + 1, " does not suit shape ", operand.shape()));
    }
    for (int axis = 0; axis < operand.ndim(); ++axis) {
      const char label = term.labels[axis];
      int64_t& size = sizes.try_emplace(label, 1).first->second;
      if (size == 1) size = operand.size(axis);
      if ((size != operand.size(axis) && operand.size(axis) != 1) ||
          term.size(label) != operand.size(axis)) {
        reject(equation, join("dim ", axis, " of shape ", operand.shape(),
                              " disagrees with another of the same subscript"));
      }
      ++uses[label];
    }
    dtype = promote(dtype, operand.dtype());
    terms.push_back(term);
  }

  const int broadcast_axes =
      int(std::ranges::count_if(sizes, [](const auto& entry) { return entry.first <= kMaxDims; }));
  std::string output = ellipsis_labels(broadcast_axes);
  if (arrow == text.npos) {
    for (const auto& [label, count] : uses) {
      if (label > kMaxDims && count == 1) output += label;
    }
  } else {
    output = parse_term(equation, text.substr(arrow + 2), [&](int) { return broadcast_axes; });
    for (size_t i = 0; i < output.size(); ++i) {
      if (!sizes.contains(output[i]) || output.find(output[i]) != i) {
        reject(equation, "each output subscript must appear once there, and in some input");
      }
    }
  }
  // A term does not depend on a subscript that it broadcasts, and so loses that axis.
  for (Labelled& term : terms) {
    Dims shape;
    std::string labels;
    for (char label : term.labels) {
      if (term.size(label) == sizes[label]) shape.push_back(sizes[label]), labels += label;
    }
    term = {to(labels == term.labels ? term.tensor : reshape(term.tensor, shape), dtype), labels};
  }
  const Tensor result = contract_all(std::move(terms), output, multiply, sizes);
  return operands.size() > 1 ? reshape_result(result, result.shape()) : result;
}

Tensor tensordot(const Tensor& a, const Tensor& b, const Dims& a_axes, const Dims& b_axes,
                 Multiply multiply) {
  const char* op = "tensordot";
  axis_set(op, a_axes, a.ndim());
  axis_set(op, b_axes, b.ndim());
  const DType dtype = promote(a.dtype(), b.dtype());
  Labelled x{to(a, dtype), std::string("abcdefghijklmnop", a.ndim())},
      y{to(b, dtype), std::string("ABCDEFGHIJKLMNOP", b.ndim())};
  std::string output = x.labels + y.labels;
  for (int i = 0; i < std::max(a_axes.size(), b_axes.size()); ++i) {
    if (a_axes.size() != b_axes.size() ||
        a.size(real_axis(op, a, a_axes[i])) != b.size(real_axis(op, b, b_axes[i]))) {
      fail(Fault::Shape, op, ": dims ", a_axes, " of shape ", a.shape(), " do not match dims ",
           b_axes, " of shape ", b.shape());
    }
    char& theirs = y.labels[real_axis(op, b, b_axes[i])];
    std::erase(output, theirs);
    std::erase(output, theirs = x.labels[real_axis(op, a, a_axes[i])]);
  }
  return contract(x, y, output, multiply).tensor;
}

}  // namespace tg::ops
