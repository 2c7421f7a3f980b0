// Rows that were looked up in a small table, such as embedded characters, repeat. A product with
// them can be taken with the table instead. With X = T[ids], and S the rows of G summed by id:
//
//   X W = (T W)[ids]        G^T X = S^T T        (G W) summed by id = S W
#include <map>

#include "core/program_builder.h"
#include "jit/dependencies.h"
#include "jit/passes.h"

namespace tg::jit {
namespace {

constexpr int64_t kFewestRepeats = 4, kNarrowestRow = 16, kLongestSum = 4096;

bool is_table(const Access& operand) {
  return operand.view.ndim() == 2 && operand.view.shape[1] >= kNarrowestRow &&
         is_full_float(operand.view.dtype);
}

// `ids` has one element for each row of a buffer. These are the ones for the view's rows, if the
// view is made of whole rows.
std::optional<Access> ids_of_rows(const Access& ids, const View& view, int64_t width) {
  const int last = view.ndim() - 1;
  if (last < 0 || view.shape[last] != width || view.strides[last] != 1 || view.offset % width)
    return {};
  View rows{
      {}, {view.offset / width}, DType::Int64, view.shape.first(last), view.strides.first(last)};
  for (int axis = 0; axis < last; ++axis) {
    if (rows.shape[axis] > 1 && rows.strides[axis] % width) return {};
    rows.strides[axis] /= width;
  }
  return ids.with(rows);
}

Node map_node(Opcode opcode, DType compute, std::vector<Access> inputs, const Access& output) {
  ProgramBuilder builder;
  std::array<ProgramBuilder::Value, 3> arguments{};
  for (size_t i = 0; i < inputs.size(); ++i) arguments[i] = builder.input();
  builder.output(builder.step(opcode, arguments));
  Node node{kernel::Map{nullptr, compute}, {}, std::move(inputs), {output}};
  node.set_program(builder.finish());
  return node;
}

class LookupRewriter {
 public:
  explicit LookupRewriter(Graph& graph)
      : graph_(graph),
        users_(users_of_buffers(graph)),
        before_(graph.nodes.size()),
        replacements_(graph.nodes.size()) {}

  void run() {
    for (int index = 0; index < int(graph_.nodes.size()); ++index) {
      const Node& node = graph_.nodes[index];
      if (node.as<kernel::Scatter>()) try_summing_first(index);
      if (node.is_plain_product() && !try_looking_up_products(index)) try_multiplying_sums(index);
      for (const Access& output : node.outputs) {
        if (output.is_memory() && users_[output.buffer][0] == index) try_tracking(output.buffer);
      }
    }
    for (size_t index = 0; index < graph_.nodes.size(); ++index) {
      if (!replacements_[index].is_removed()) graph_.nodes[index] = std::move(replacements_[index]);
    }
    graph_.insert_nodes(std::move(before_));
  }

 private:
  // A buffer that holds nothing but rows of one table.
  struct Lookup {
    Access table, ids;
    kernel::Gather gather;
    int start;

    std::optional<Access> ids_for(const View& view) const {
      return view.dtype == table.view.dtype ? ids_of_rows(ids, view, table.view.shape[1])
                                            : std::nullopt;
    }
  };

  Access ids_for_buffer(int buffer, const View& table) {
    return graph_.add_temporary(
        {ceil_div(graph_.buffers[buffer].bytes, table.shape[1] * size_of(table.dtype))},
        DType::Int64);
  }

  bool stays(const Access& operand, int after, int before) const {
    return !operand.is_memory() || !is_written_between(graph_, users_, operand, after, before);
  }

  // The lookup that this factor is rows of, and their ids.
  std::optional<std::pair<Lookup, Access>> lookup_for(const Access& rows, int index) const {
    const auto found = lookups_.find(rows.buffer);
    if (found == lookups_.end() || !stays(found->second.table, found->second.start, index))
      return {};
    const std::optional<Access> ids = found->second.ids_for(rows.view);
    return ids ? std::optional(std::pair(found->second, *ids)) : std::nullopt;
  }

  // Keeps ids beside the buffer, if only one lookup, or only copies from one, ever write to it.
  // Ids that nothing uses are dropped later.
  void try_tracking(int buffer) {
    const int first = users_[buffer][0];
    const Node& node = graph_.nodes[first];
    const bool looks_up =
        node.as<kernel::Gather>() && node.inputs.size() == 2 && is_table(node.inputs[0]) &&
        node.inputs[1].is_memory() &&
        node.inputs[1].view.numel() >= kFewestRepeats * node.inputs[0].view.shape[0];
    const auto source = node.is_copy() ? lookups_.find(node.inputs[0].buffer) : lookups_.end();
    if ((!looks_up && source == lookups_.end()) || !graph_.buffers[buffer].is_fresh ||
        graph_.buffers[buffer].is_opaque) {
      return;
    }
    Lookup lookup =
        looks_up ? Lookup{node.inputs[0], {}, *node.as<kernel::Gather>(), first} : source->second;
    lookup.ids = ids_for_buffer(buffer, lookup.table.view);
    std::vector<std::pair<int, Node>> copies;
    for (int index : users_[buffer]) {
      const Node& writer = graph_.nodes[index];
      if (!writer.writes(buffer)) continue;
      std::optional<Access> from;
      if (looks_up && index == first) from = writer.inputs[1];
      if (!looks_up && writer.is_copy() && writer.inputs[0].buffer == source->first)
        from = source->second.ids_for(writer.inputs[0].view);
      const std::optional<Access> to = lookup.ids_for(writer.outputs[0].view);
      if (!from || !to) return;
      copies.emplace_back(index, copy_node(*from, *to));
    }
    for (auto& [index, copy] : copies) before_[index].push_back(std::move(copy));
    lookups_.emplace(buffer, lookup);
  }

  // X W. A loop's steps share one product with the table.
  bool try_looking_up_products(int index) {
    if (!replacements_[index].is_removed()) return true;
    const Node& head = graph_.nodes[index];
    const auto found = lookup_for(head.inputs[0], index);
    const Access &weight = head.inputs[1], &bias = head.inputs[2];
    if (!found || bias.view.ndim() > 1) return false;
    const Lookup& lookup = found->first;
    std::vector<std::pair<int, Access>> products;
    int64_t rows = 0;
    for (int other : users_[head.inputs[0].buffer]) {
      const Node& node = graph_.nodes[other];
      if (other < index || !node.is_plain_product() ||
          node.inputs[0].buffer != head.inputs[0].buffer || !graph_.same(node.inputs[1], weight) ||
          !graph_.same(node.inputs[2], bias)) {
        continue;
      }
      const auto own = lookup_for(node.inputs[0], other);
      if (!own || !stays(weight, index - 1, other) || !stays(bias, index - 1, other)) break;
      products.emplace_back(other, own->second);
      rows += own->second.view.numel();
    }
    if (rows < kFewestRepeats * lookup.table.view.shape[0]) return false;
    const Access table =
        graph_.add_temporary({lookup.table.view.shape[0], weight.view.shape[1]}, weight.view.dtype);
    before_[index].push_back({kernel::Matmul{}, {}, {lookup.table, weight, bias}, {table}});
    for (const auto& [other, ids] : products)
      replacements_[other] = {lookup.gather, {}, {table, ids}, graph_.nodes[other].outputs};
    return true;
  }

  // G^T X, or its transpose.
  void try_multiplying_sums(int index) {
    Node node = graph_.nodes[index];
    for (bool flips : {false, true}) {
      const Access x = flips ? node.inputs[0].transposed() : node.inputs[1],
                   g = flips ? node.inputs[1] : node.inputs[0].transposed();
      const auto found = lookup_for(x, index);
      if (!found || g.view.strides[1] != 1) continue;
      const auto& [lookup, ids] = *found;
      const View& table = lookup.table.view;
      if (x.view.shape[0] < kFewestRepeats * table.shape[0]) continue;
      // A view that moves cannot be cut into runs.
      if (g.value >= 0 && x.view.shape[0] > kLongestSum) continue;
      const Access sums = sums_by_id(index, g, ids, lookup);
      const Access used = only_used_rows(index, lookup.table, ids, lookup.gather);
      node.inputs[0] = (flips ? used : sums).transposed();
      node.inputs[1] = flips ? sums : used;
      replacements_[index] = node;
      return;
    }
  }

  // A long running sum would lose digits that the product keeps, so the rows are taken in runs.
  Access sums_by_id(int index, const Access& g, const Access& ids, const Lookup& lookup) {
    const int64_t rows = g.view.shape[0], symbols = lookup.table.view.shape[0],
                  run = std::max(kLongestSum, kFewestRepeats * symbols);
    const DType dtype = g.view.dtype;
    Access total;
    for (int64_t first = 0; first < rows; first += run) {
      const auto part_of = [&](const Access& whole) {
        return whole.with(whole.view.narrowed(0, first, std::min(run, rows - first)));
      };
      const Access sums = zeros(index, {symbols, g.view.shape[1]}, dtype);
      before_[index].push_back(
          {kernel::Scatter{lookup.gather, true}, {}, {part_of(g), part_of(ids)}, {sums}});
      if (first == 0) {
        total = sums;
      } else {
        before_[index].push_back(map_node(Opcode::Add, dtype, {total, sums}, total));
      }
    }
    return total;
  }

  // G W, summed by id. A loop makes the product in pieces.
  void try_summing_first(int index) {
    const Node& node = graph_.nodes[index];
    const kernel::Scatter scatter = *node.as<kernel::Scatter>();
    const Access &values = node.inputs[0], &out = node.outputs[0];
    const Buffer buffer = graph_.buffers[values.buffer];
    if (!scatter.adds || node.inputs.size() != 2 || !node.inputs[1].is_memory() || !is_table(out) ||
        values.view.numel() < kFewestRepeats * out.view.numel() || !buffer.is_temporary() ||
        buffer.is_opaque || !graph_.covers(values) || users_[values.buffer].back() != index) {
      return;
    }
    const int64_t width = out.view.shape[1];
    const Access ids = ids_for_buffer(values.buffer, out.view);
    const std::optional<Access> all_ids = ids_of_rows(ids, values.view, width);
    std::vector<int> pieces = users_[values.buffer];
    pieces.pop_back();
    if (!all_ids || pieces.empty() || !graph_.nodes[pieces[0]].is_plain_product()) return;
    const Access weight = graph_.nodes[pieces[0]].inputs[1];
    int64_t elements = 0;
    for (int piece : pieces) {
      const Node& product = graph_.nodes[piece];
      if (!product.is_plain_product() || product.inputs[2].is_memory() ||
          !graph_.same(product.inputs[1], weight) || product.outputs[0].buffer != values.buffer ||
          product.inputs[0].buffer == values.buffer ||
          !ids_of_rows(ids, product.outputs[0].view, width) ||
          product.inputs[0].view.strides[1] != 1 || !stays(product.inputs[0], piece, index)) {
        return;
      }
      elements += product.outputs[0].view.numel();
    }
    // They cover the buffer, so this many elements mean that none is written twice.
    if (elements != values.view.numel() || !stays(weight, pieces[0], index)) return;

    std::vector<Node>& added = before_[index];
    added.push_back(copy_node(node.inputs[1], *all_ids));
    const Access sums = zeros(index, {out.view.shape[0], weight.view.shape[0]}, out.view.dtype),
                 ordered = graph_.add_temporary(ids.view.shape, DType::Int64);
    // Pieces of G that lie one after another are summed in one go.
    std::ranges::sort(pieces, {}, [&](int piece) {
      return std::pair(graph_.nodes[piece].inputs[0].buffer,
                       graph_.nodes[piece].inputs[0].view.offset);
    });
    std::vector<Node> scatters;
    int64_t row = 0;
    for (int piece : pieces) {
      const Access& g = graph_.nodes[piece].inputs[0];
      const int64_t rows = g.view.shape[0];
      const Access own =
          ordered.with(ordered.view.narrowed(0, std::exchange(row, row + rows), rows));
      added.push_back(
          copy_node(*ids_of_rows(ids, graph_.nodes[piece].outputs[0].view, width), own));
      Access* last = scatters.empty() ? nullptr : scatters.back().inputs.data();
      if (last && last->buffer == g.buffer && g.value < 0 && last->view.strides == g.view.strides &&
          last->view.offset + last->view.shape[0] * g.view.strides[0] == g.view.offset) {
        last[0].view.shape[0] += rows;
        last[1].view.shape[0] += rows;
      } else {
        scatters.push_back({scatter, {}, {g, own}, {sums}});
      }
    }
    std::ranges::move(scatters, std::back_inserter(added));
    const Access product = graph_.add_temporary(out.view.shape, out.view.dtype);
    added.push_back({kernel::Matmul{}, {}, {sums, weight, {}}, {product}});
    replacements_[index] = map_node(Opcode::Add, out.view.dtype,
                                    {out, only_used_rows(index, product, ordered, scatter)}, out);
  }

  Access zeros(int index, const Dims& shape, DType dtype) {
    const Access result = graph_.add_temporary(shape, dtype);
    before_[index].push_back(copy_node(Access::zero(), result));
    return result;
  }

  // Zeros in the rows that no id names, where a NaN or an infinity must have no effect.
  Access only_used_rows(int index, const Access& table, const Access& ids,
                        const kernel::Gather& gather) {
    const DType dtype = table.view.dtype;
    const Access ones = graph_.add_temporary(ids.view.shape, dtype),
                 is_used = zeros(index, {table.view.shape[0]}, dtype),
                 result = graph_.add_temporary(table.view.shape, dtype);
    const Access column = is_used.with(is_used.view.restrided({table.view.shape[0], 1}, {1, 1}));
    for (Node node : {map_node(Opcode::Equal, DType::Int64, {ids, ids}, ones),
                      Node{kernel::Scatter{gather, false}, {}, {ones, ids}, {is_used}},
                      map_node(Opcode::Where, dtype, {column, table, Access::zero()}, result)}) {
      before_[index].push_back(std::move(node));
    }
    return result;
  }

  Graph& graph_;
  const Users users_;
  std::map<int, Lookup> lookups_;  // By buffer.
  // For each node: the new ones that go before it, and any that takes its place.
  std::vector<std::vector<Node>> before_;
  std::vector<Node> replacements_;
};

}  // namespace

void multiply_tables(Graph& graph) { LookupRewriter(graph).run(); }

}  // namespace tg::jit
