// What nn and nn.functional stand on.
#include "bindings/bind.h"
#include "bindings/function.h"
#include "ops/arrange.h"
#include "ops/attention.h"
#include "ops/image.h"
#include "ops/index.h"
#include "ops/losses.h"
#include "ops/lstm.h"
#include "ops/matmul.h"
#include "ops/norms.h"
#include "ops/random.h"
#include "ops/softmax.h"
#include "ops/statistics.h"

namespace tg::python {
namespace {

// Module.__call__, without a Python frame of its own.
PyObject* call_module(PyObject* self, PyObject* arguments, PyObject* keywords) {
  static PyObject* const hooked = PyUnicode_InternFromString("_hooked");
  static PyObject* const forward = PyUnicode_InternFromString("forward");
  static PyObject* const with_hooks = PyUnicode_InternFromString("_call_with_hooks");
  return guarded([&] {
    PyObject* method =
        checked(PyObject_GetAttr(self, hooked)).ptr() == Py_False ? forward : with_hooks;
    if (keywords)
      return PyObject_Call(checked(PyObject_GetAttr(self, method)).ptr(), arguments, keywords);
    SmallVector<PyObject*, 8> values{self};
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(arguments); ++i)
      values.push_back(PyTuple_GET_ITEM(arguments, i));
    return PyObject_VectorcallMethod(method, values.data(), values.size(), nullptr);
  });
}

void require_same_shape(std::string_view op, py::handle first, py::handle second) {
  if (!is_tensor(first) || !is_tensor(second)) {
    fail(Fault::Type, op, ": the input and the target must be tensors, got ", type_name(first),
         " and ", type_name(second));
  }
  ops::require_same_shape(op, tensor_of(first), tensor_of(second));
}

template <auto kFunction, int kAxes, class Result, class... Parameters>
auto with_axes(Result (*)(int, Parameters...)) {
  return +[](Parameters... arguments) { return kFunction(kAxes, arguments...); };
}

// Defines a function for one, two and three axes. Their number replaces the N in its name.
template <auto kFunction>
void def_for_axes(std::string name, const char* parameters, const char* doc) {
  char& digit = name[name.find('N')];
  digit = '1';
  for (auto function : {with_axes<kFunction, 1>(kFunction), with_axes<kFunction, 2>(kFunction),
                        with_axes<kFunction, 3>(kFunction)}) {
    def(name.c_str(), parameters, function, doc, kPrivate);
    ++digit;
  }
}

}  // namespace

void bind_nn(py::module_& module) {
  using namespace ops;
  PyType_Slot slots[] = {
      {Py_tp_call, (void*)call_module},
      {Py_tp_doc, (void*)"Calls forward(), or _call_with_hooks() while _hooked is true."},
      {}};
  PyType_Spec spec{"tinygrad_like._C.Callable", sizeof(PyObject), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  module.attr("Callable") = checked(PyType_FromSpec(&spec));
  def_internal(module, "require_same_shape", "name, input, target", python::require_same_shape,
               "Raises unless a loss's two arguments have one shape.");

  def_internal(module, "normalize", "input, p, dim, eps", ops::normalize,
               "input / max(norm, eps), for float32 or float64.");
  def("linear", "input, weight, bias=None", linear, "input @ weight.T + bias.", kPrivate);
  def("embedding", "input, weight, padding_idx=None", embedding,
      "The rows of weight that input names.", kPrivate);
  def("one_hot", "input, num_classes=-1", one_hot,
      "A new last dim that is 1 at each label and 0 elsewhere.", kPrivate);
  def("pad", "input, pad, mode='constant', value=None", pad,
      "Pads the last dims by (before, after) pairs, the last dim first.", kPrivate);
  def(
      "dropout", "input, p, slice_dims=0",
      [](const Tensor& x, double p, int64_t axes) {
        return dropout(x, p, default_generator(), axes);
      },
      "Zeroes each slice over the last dims with probability p, and scales up the rest.", kPrivate);
  def("cross_entropy", "input, target, ignore_index=-100, reduction='mean'", cross_entropy,
      "The loss of logits (n, classes) for integer labels (n,).", kPrivate);
  def_for_axes<conv>("convNd", "input, weight, bias, stride, padding, dilation, groups",
                     "The cross-correlation of the input with filters.");
  def_for_axes<conv_transpose>(
      "conv_transposeNd", "input, weight, bias, stride, padding, output_padding, groups, dilation",
      "The transpose of a convolution.");
  const char* window = "input, kernel_size, stride, padding, dilation, ceil_mode";
  def_for_axes<max_pool>("max_poolNd", window, "The largest value in each window.");
  def_for_axes<max_pool_with_indices>(
      "max_poolNd_with_indices", window,
      "The largest value in each window, and where in its channel it was.");
  def_for_axes<avg_pool>(
      "avg_poolNd",
      "input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override=None",
      "The mean of each window.");
  def_for_axes<adaptive_avg_pool>("adaptive_avg_poolNd", "input, output_size",
                                  "The means of windows that give this size.");
  def_for_axes<adaptive_max_pool>(
      "adaptive_max_poolNd", "input, output_size",
      "The maxima of windows that give this size, and where they were.");
  def("layer_norm", "input, normalized_shape, weight=None, bias=None, eps=1e-05", layer_norm,
      "Normalises over the last dims.", kPrivate);
  def("rms_norm", "input, normalized_shape, weight=None, eps=None", rms_norm,
      "Divides by the root mean square over the last dims.", kPrivate);
  def("group_norm", "input, num_groups, weight=None, bias=None, eps=1e-05", group_norm,
      "Normalises each group of channels of each sample.", kPrivate);
  def("batch_norm", "input, weight, bias, eps", batch_norm,
      "Normalises each channel; also gives its mean and biased variance.", kPrivate);
  def("batch_norm_inference", "input, mean, var, weight, bias, eps", batch_norm_inference,
      "Normalises each channel with given statistics.", kPrivate);
  def("scaled_dot_product_attention",
      "query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, "
      "enable_gqa=False",
      attention,
      "softmax(query @ key.mT * scale + mask) @ value. A query that sees no key gives 0.",
      kPrivate);
  def("lstm", "input, h0, c0, weight_ih, weight_hh, bias_ih, bias_hh", lstm,
      "One LSTM layer over (steps, batch, features): the outputs, and the last h and c.", kPrivate);
  def("mse_loss", "input, target", mean_squared_error, "The mean of (input - target) ** 2.",
      kPrivate);
  def("pick_labels", "scores, target, ignore_index=-100", pick_labels,
      "scores[i, target[i]], and 0 where the label is ignored.", kPrivate);
}

}  // namespace tg::python
