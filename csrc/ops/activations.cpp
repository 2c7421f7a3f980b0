// Activations. Each is its formula, then its derivative: g is the gradient of the result y. Without
// a derivative, the formula is differentiated.
#include <numbers>

#include "ops/elementwise.h"

namespace tg::ops {

using enum Typing;
using enum Exposure;
using std::numbers::inv_sqrtpi, std::numbers::sqrt2;

const Elementwise tanh{{"tanh", "input", Float, "The hyperbolic tangent."},
                       Opcode::Tanh,
                       [](Expr g, Expr, Expr y) { return chain(g, 1 - y * y); }};

const Elementwise sigmoid{{"sigmoid", "input", Float, "1 / (1 + exp(-input))."},
                          Opcode::Sigmoid,
                          [](Expr g, Expr, Expr y) { return chain(g, y - y * y); }};

const Elementwise softsign{{"softsign", "input", Float, "input / (1 + abs(input))."},
                           [](Expr x) { return x / (1 + abs(x)); },
                           [](Expr g, Expr x, Expr) { return chain(g, 1 / square(1 + abs(x))); }};

const Elementwise relu{{"relu", "input", Numeric, "max(input, 0)."},
                       [](Expr x) { return maximum(x, 0); },
                       [](Expr g, Expr, Expr y) { return where(y, g, 0); }};

const Elementwise leaky_relu{
    {"leaky_relu", "input, negative_slope=0.01", Float, "input if positive, else scaled down."},
    [](Expr x, Expr slope) { return where(x > 0, x, slope * x); }};

const Elementwise hardtanh{
    {"hardtanh", "input, min_val=-1.0, max_val=1.0", Numeric, "input, clamped."},
    [](Expr x, Expr low, Expr high) { return clamp(x, low, high); },
    [](Expr g, Expr x, Expr low, Expr high, Expr) { return where((x > low) * (x < high), g, 0); }};

const Elementwise relu6{{"relu6", "input", Numeric, "input, clamped to [0, 6]."},
                        [](Expr x) { return hardtanh(x, 0, 6); }};

const Elementwise hardsigmoid{{"hardsigmoid", "input", Float, "relu6(input + 3) / 6."},
                              [](Expr x) { return relu6(x + 3) / 6; }};

const Elementwise hardswish{{"hardswish", "input", Float, "input * hardsigmoid(input)."},
                            [](Expr x) { return x * hardsigmoid(x); }};

const Elementwise elu{
    {"elu", "input, alpha=1.0", Float, "input if positive, else alpha * (exp(input) - 1)."},
    [](Expr x, Expr alpha) { return where(x > 0, x, alpha * expm1(x)); }};

const Elementwise celu{
    {"celu", "input, alpha=1.0", Float,
     "input if positive, else alpha * (exp(input / alpha) - 1)."},
    [](Expr x, Expr alpha) { return where(x > 0, x, alpha * expm1(x / alpha)); }};

const Elementwise selu{{"selu", "input", Float, "The self-normalising multiple of elu."},
                       [](Expr x) { return 1.0507009873554805 * elu(x, 1.6732632423543772); }};

const Elementwise silu{{"silu", "input", Float, "input * sigmoid(input)."},
                       [](Expr x) { return x * sigmoid(x); },
                       [](Expr g, Expr x, Expr) {
                         const Expr s = sigmoid(x);
                         return chain(g, s + x * (s - s * s));
                       }};

const Elementwise gelu_slope{
    {"gelu", "input", Float, "", Internal}, Opcode::GeluSlope, [](Expr g, Expr x, Expr) {
      return chain(g, inv_sqrtpi / sqrt2 * (2 - x * x) * exp(-0.5 * x * x));
    }};

const Elementwise gelu{{"gelu", "input", Float, "input times the normal distribution function."},
                       Opcode::Gelu,
                       [](Expr g, Expr x, Expr) { return chain(g, gelu_slope(x)); }};

// 1 + tanh(u) = 2 sigmoid(2u), and here 2u = x (kLinear + kCubic x^2).
constexpr double kLinear = 2 * sqrt2 * inv_sqrtpi, kCubic = 0.044715 * kLinear;
static Expr tanh_gate(Expr x) { return sigmoid(x * (kLinear + kCubic * square(x))); }

const Elementwise gelu_tanh{
    {"gelu_tanh", "input", Float, "The tanh approximation of gelu.", Functional},
    [](Expr x) { return x * tanh_gate(x); },
    [](Expr g, Expr x, Expr) {
      const Expr s = tanh_gate(x), rate = kLinear + 3 * kCubic * square(x);
      return chain(g, s + chain(s - s * s, x * rate));
    }};

const Elementwise logsigmoid{
    {"logsigmoid", "input", Float, "log(sigmoid(input)), without overflow."},
    [](Expr x) { return minimum(x, 0) - log1p(exp(-abs(x))); },
    [](Expr g, Expr x, Expr) { return chain(g, sigmoid(-x)); }};

const Elementwise softplus{
    {"softplus", "input, beta=1.0, threshold=20.0", Float,
     "log(1 + exp(beta * input)) / beta; input itself where beta * input > threshold."},
    [](Expr x, Expr beta, Expr limit) {
      return where(beta * x > limit, x, logsigmoid(-beta * x) / -beta);
    }};

const Elementwise mish{{"mish", "input", Float, "input * tanh(softplus(input))."},
                       [](Expr x) { return x * tanh(-logsigmoid(-x)); }};

}  // namespace tg::ops
