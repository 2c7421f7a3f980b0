#include "ops/recurrence.h"

#include "ops/arrange.h"
#include "ops/copy.h"
#include "ops/elementwise.h"
#include "ops/views.h"

namespace tg::ops {

const Elementwise absorbing_product{
    {"cumprod", "input, other", Typing::Float, "", Exposure::Internal},
    [](Expr a, Expr b) { return where(eq(b, 0), 0, chain(a, b)); },
    [](Expr g, Expr a, Expr b, Expr) { return Exprs{chain(g, b), chain(g, a)}; }};

namespace {

const Elementwise step{
    {"cumprod", "term, next, factor", Typing::Float, "", Exposure::Internal},
    [](Expr term, Expr next, Expr factor) { return term + absorbing_product(next, factor); }};

}  // namespace

// Two steps make one of a recurrence half as long, which gives every other total. The rest are one
// step from those. All the levels together cost twice the first.
Tensor solve_backwards(const Tensor& terms, const Tensor& factors, int axis) {
  const int64_t length = terms.size(axis), pairs = length / 2, joins = (length - 1) / 2;
  if (length <= 1) return terms;
  const auto every_other = [&](const Tensor& x, int64_t start, int64_t count) {
    return slice(x, axis, {Cut::Range, start, count, 2});
  };
  // The steps at `start`, `start + 2`, ..., each from a value for the place after it.
  const auto stepped = [&](int64_t start, const Tensor& next) {
    const int64_t count = next.size(axis);
    return step(every_other(terms, start, count), next, every_other(factors, start, count));
  };
  Tensor half_terms = stepped(0, every_other(terms, 1, pairs));
  if (length % 2) half_terms = cat({half_terms, narrow(terms, axis, -1, 1)}, axis);
  const Tensor even = solve_backwards(
      half_terms, absorbing_product(every_other(factors, 0, joins), every_other(factors, 1, joins)),
      axis);
  const Tensor total = even.new_empty(terms.shape());
  copy_(every_other(total, 0, joins + 1), even);
  copy_(every_other(total, 1, joins), stepped(1, narrow(even, axis, 1, joins)));
  if (length % 2 == 0) copy_(narrow(total, axis, -1, 1), narrow(terms, axis, -1, 1));
  return total;
}

}  // namespace tg::ops
