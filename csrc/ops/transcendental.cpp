// Roots, exponentials, logarithms and trigonometry. g is the gradient of the result y.
#include <numbers>

#include "ops/elementwise.h"

namespace tg::ops {

using enum Typing;
using std::numbers::inv_sqrtpi, std::numbers::ln2;

const Elementwise sqrt{{"sqrt", "input", Float, "The square root."},
                       Opcode::Sqrt,
                       [](Expr g, Expr, Expr y) { return chain(g, 0.5 / y); }};

const Elementwise rsqrt{{"rsqrt", "input", Float, "1 / sqrt(input)."},
                        [](Expr x) { return 1 / sqrt(x); },
                        [](Expr g, Expr, Expr y) { return chain(g, -0.5 * y * y * y); }};

const Elementwise hypot{
    {"hypot", "input, other", Float, "sqrt(input ** 2 + other ** 2), without overflow."},
    Opcode::Hypot,
    [](Expr g, Expr a, Expr b, Expr y) { return Exprs{chain(g, a / y), chain(g, b / y)}; }};

const Elementwise exp{{"exp", "input", Float, "e ** input."},
                      Opcode::Exp,
                      [](Expr g, Expr, Expr y) { return chain(g, y); }};

const Elementwise exp2{{"exp2", "input", Float, "2 ** input."}, [](Expr x) { return pow(2, x); }};

const Elementwise expm1{{"expm1", "input", Float, "exp(input) - 1, accurate near 0."},
                        Opcode::Expm1,
                        [](Expr g, Expr x, Expr) { return chain(g, exp(x)); }};

const Elementwise log{{"log", "input", Float, "The natural logarithm."},
                      Opcode::Log,
                      [](Expr g, Expr x, Expr) { return chain_over(g, x); }};

const Elementwise log2{{"log2", "input", Float, "The logarithm to base 2."},
                       Opcode::Log2,
                       [](Expr g, Expr x, Expr) { return chain_over(g * std::numbers::log2e, x); }};

const Elementwise log10{
    {"log10", "input", Float, "The logarithm to base 10."},
    Opcode::Log10,
    [](Expr g, Expr x, Expr) { return chain_over(g * std::numbers::log10e, x); }};

const Elementwise log1p{{"log1p", "input", Float, "log(1 + input), accurate near 0."},
                        Opcode::Log1p,
                        [](Expr g, Expr x, Expr) { return chain(g, 1 / (1 + x)); }};

const Elementwise logit{{"logit", "input", Float, "log(input / (1 - input))."},
                        [](Expr p) { return log(p / (1 - p)); },
                        [](Expr g, Expr p, Expr) { return chain_over(g, p * (1 - p)); }};

const Elementwise xlogy{
    {"xlogy", "input, other", Float, "input * log(other), and 0 where input is 0."},
    [](Expr a, Expr b) { return where(isnan(b), b, chain(a, log(b))); },
    [](Expr g, Expr a, Expr b, Expr) {
      return Exprs{where(eq(a, 0) * (b <= 0), 0, chain(g, log(b))), chain(g, chain_over(a, b))};
    }};

const Elementwise logaddexp{
    {"logaddexp", "input, other", Float, "log(exp(input) + exp(other)), without overflow."},
    [](Expr a, Expr b) { return maximum(a, b) + where(eq(a, b), ln2, log1p(exp(-abs(a - b)))); },
    [](Expr g, Expr a, Expr b, Expr) {
      const Expr live = where(eq(maximum(a, b), -kInfinity), 0, g);
      return Exprs{chain(live, sigmoid(a - b)), chain(live, sigmoid(b - a))};
    }};

const Elementwise erf{
    {"erf", "input", Float, "The error function."}, Opcode::Erf, [](Expr g, Expr x, Expr) {
      return chain(g, 2 * inv_sqrtpi * exp(-square(x)));
    }};

const Elementwise erfc{
    {"erfc", "input", Float, "1 - erf(input), accurate in the tail."},
    Opcode::Erfc,
    [](Expr g, Expr x, Expr) { return chain(g, -2 * inv_sqrtpi * exp(-square(x))); }};

const Elementwise erfinv{
    {"erfinv", "input", Float, "The inverse of erf."}, Opcode::Erfinv, [](Expr g, Expr, Expr y) {
      return chain(g, 0.5 / inv_sqrtpi * exp(square(y)));
    }};

const Elementwise sin{{"sin", "input", Float, "The sine."}, Opcode::Sin, [](Expr g, Expr x, Expr) {
                        return chain(g, cos(x));
                      }};

const Elementwise cos{{"cos", "input", Float, "The cosine."},
                      Opcode::Cos,
                      [](Expr g, Expr x, Expr) { return chain(g, -sin(x)); }};

const Elementwise tan{{"tan", "input", Float, "The tangent."},
                      Opcode::Tan,
                      [](Expr g, Expr, Expr y) { return chain(g, 1 + y * y); }};

const Elementwise asin{{"asin", "input", Float, "The inverse sine."},
                       Opcode::Asin,
                       [](Expr g, Expr x, Expr) { return chain(g, rsqrt((1 - x) * (1 + x))); }};

const Elementwise acos{{"acos", "input", Float, "The inverse cosine."},
                       Opcode::Acos,
                       [](Expr g, Expr x, Expr) { return chain(g, -rsqrt((1 - x) * (1 + x))); }};

const Elementwise atan{{"atan", "input", Float, "The inverse tangent."},
                       Opcode::Atan,
                       [](Expr g, Expr x, Expr) { return chain(g, 1 / (1 + x * x)); }};

const Elementwise atan2{{"atan2", "input, other", Float, "The angle of the point (other, input)."},
                        Opcode::Atan2,
                        [](Expr g, Expr a, Expr b, Expr) {
                          const Expr radius = hypot(a, b), live = where(radius, g, 0);
                          return Exprs{chain(live, b / radius / radius),
                                       chain(live, -a / radius / radius)};
                        }};

const Elementwise sinh{{"sinh", "input", Float, "The hyperbolic sine."},
                       Opcode::Sinh,
                       [](Expr g, Expr x, Expr) { return chain(g, cosh(x)); }};

const Elementwise cosh{{"cosh", "input", Float, "The hyperbolic cosine."},
                       Opcode::Cosh,
                       [](Expr g, Expr x, Expr) { return chain(g, sinh(x)); }};

const Elementwise asinh{{"asinh", "input", Float, "The inverse hyperbolic sine."},
                        Opcode::Asinh,
                        [](Expr g, Expr x, Expr) { return chain_over(g, hypot(x, 1)); }};

const Elementwise acosh{
    {"acosh", "input", Float, "The inverse hyperbolic cosine."},
    Opcode::Acosh,
    [](Expr g, Expr x, Expr) { return chain_over(g, sqrt(x - 1) * sqrt(x + 1)); }};

const Elementwise atanh{{"atanh", "input", Float, "The inverse hyperbolic tangent."},
                        Opcode::Atanh,
                        [](Expr g, Expr x, Expr) { return chain_over(g, (1 - x) * (1 + x)); }};

}  // namespace tg::ops
