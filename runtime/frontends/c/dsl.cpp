// Index maps and the caller's kernels.
#include "runtime/frontends/c/boundary.h"
#include "tvjit/index_map.h"
#include "tvjit/kernel.h"

using namespace tvjit;
using namespace tvjit::c;

struct tvjit_map {
  IndexMap map;
};

struct tvjit_kernel {
  Kernel kernel;
};

namespace {

using NodeKind = MapExpressions::Node::Kind;
using Form = KernelArgument::Form;

// clang-format off
static_assert(agree<MapKind>({{TVJIT_MAP_VIEW, MapKind::View}, {TVJIT_MAP_STRIDED, MapKind::Strided},
                              {TVJIT_MAP_PIECEWISE, MapKind::Piecewise},
                              {TVJIT_MAP_GENERAL, MapKind::General}}, 4));
static_assert(agree<Answer>({{TVJIT_NO, Answer::No}, {TVJIT_YES, Answer::Yes},
                             {TVJIT_UNKNOWN, Answer::Unknown}}, 3));
static_assert(agree<Language>({{TVJIT_LANGUAGE_C, Language::C}, {TVJIT_LANGUAGE_CUDA, Language::Cuda},
                               {TVJIT_LANGUAGE_PYTHON, Language::Python}}, kLanguages.size()));
static_assert(agree<NodeKind>({{TVJIT_NODE_AXIS, NodeKind::Axis}, {TVJIT_NODE_SUM, NodeKind::Sum},
                               {TVJIT_NODE_QUOTIENT, NodeKind::Quotient}, {TVJIT_NODE_AND, NodeKind::And},
                               {TVJIT_NODE_MINIMUM, NodeKind::Minimum}, {TVJIT_NODE_OR, NodeKind::Or},
                               {TVJIT_NODE_XOR, NodeKind::Xor}}, kMapNodeKinds.size()));
static_assert(agree<Form>({{TVJIT_AS_INLINE, Form::Inline}, {TVJIT_AS_READABLE, Form::Readable},
                           {TVJIT_AS_WRITABLE, Form::Writable}}, 3));
// clang-format on

const IndexMap& map_in(const tvjit_map* map) { return need(map, "a map")->map; }
const Kernel& kernel_in(const tvjit_kernel* kernel) { return need(kernel, "the kernel")->kernel; }

std::vector<KernelArgument> arguments_in(const tvjit_kernel_argument* arguments, size_t count) {
  std::vector<KernelArgument> result;
  for (const auto& [value, form] : array(arguments, count))
    result.emplace_back(in(value), choice<Form>(form, TVJIT_AS_WRITABLE + 1, "form of argument"));
  return result;
}

/// A form with all that it points to.
class OwnedForm : public tvjit_map_form {
 public:
  explicit OwnedForm(const IndexMap& map)
      : stride_map_(map.stride_map().value_or(StrideMap())), expressions_(map.expressions()) {
    for (const MapExpressions::Node& node : expressions_.nodes)
      nodes_.push_back({static_cast<int32_t>(node.kind), node.number, node.operands.data(),
                        node.coefficients.data(), node.operands.size()});
    cases_.resize(expressions_.boxes.size());
    for (auto [box, cases] : llvm::zip(expressions_.boxes, cases_)) {
      for (const MapExpressions::Case& each : box.cases)
        cases.push_back({each.guards.data(), each.guards.size(), each.offset});
      boxes_.push_back({to_c(box.lower), to_c(box.upper), cases.data(), cases.size()});
    }
    static_cast<tvjit_map_form&>(*this) = {.kind = static_cast<int32_t>(map.kind()),
                                           .extents = to_c(stride_map_.shape.dims),
                                           .strides = to_c(stride_map_.shape.strides),
                                           .offset = stride_map_.offset,
                                           .nodes = nodes_.data(),
                                           .node_count = nodes_.size(),
                                           .boxes = boxes_.data(),
                                           .box_count = boxes_.size()};
  }

 private:
  StrideMap stride_map_;
  MapExpressions expressions_;
  std::vector<tvjit_map_node> nodes_;
  std::vector<std::vector<tvjit_map_case>> cases_;
  std::vector<tvjit_map_box> boxes_;
};

}  // namespace

tvjit_status tvjit_map_of(const tvjit_tensor* chain, tvjit_map** out) {
  return give(out, [&] { return new tvjit_map{IndexMap::of(in(chain))}; });
}

tvjit_status tvjit_map_from_strides(tvjit_dims shape, tvjit_dims strides, int64_t offset, tvjit_map** out) {
  return give(out, [&] {
    return new tvjit_map{
        IndexMap(strides.size > 0 ? Shape(in(shape), in(strides)) : Shape(in(shape)), offset)};
  });
}

tvjit_status tvjit_map_from_offsets(tvjit_dims shape, const tvjit_tensor* offsets, const tvjit_tensor* valid,
                                    tvjit_map** out) {
  return give(out, [&] {
    return new tvjit_map{IndexMap::from_offsets(in(shape), in(offsets), valid ? in(valid) : Tensor())};
  });
}

tvjit_status tvjit_coordinate(tvjit_dims shape, int64_t axis, tvjit_tensor** out) {
  return give(out, [&] {
    const Dims dims = in(shape);
    const int checked = checked_axis("coordinate", axis_in(axis), dims.size());
    return coordinates(dims)[checked];
  });
}

void tvjit_map_free(tvjit_map* map) { delete map; }

tvjit_status tvjit_map_shape(const tvjit_map* map, tvjit_dims* out) {
  return give(out, [&] { return to_c(map_in(map).shape()); });
}

tvjit_status tvjit_map_get_form(const tvjit_map* map, tvjit_map_form** out) {
  return give(out, [&] { return new OwnedForm(map_in(map)); });
}

void tvjit_map_form_free(tvjit_map_form* form) { delete static_cast<OwnedForm*>(form); }

tvjit_status tvjit_map_at(const tvjit_map* map, tvjit_dims coordinate, int64_t* out) {
  return give(out, [&] { return map_in(map).at(in(coordinate)).value_or(TVJIT_NONE); });
}

tvjit_status tvjit_map_then(const tvjit_map* map, const tvjit_map* inner, tvjit_map** out) {
  return give(out, [&] { return new tvjit_map{map_in(map).then(map_in(inner))}; });
}

tvjit_status tvjit_map_inverse(const tvjit_map* map, const tvjit_dims* source, tvjit_map** out) {
  return give(out, [&] {
    return new tvjit_map{map_in(map).inverse(source ? std::optional(in(*source)) : std::nullopt)};
  });
}

tvjit_status tvjit_map_equals(const tvjit_map* map, const tvjit_map* other, int32_t* out) {
  return give(out, [&] { return static_cast<int32_t>(map_in(map).equals(map_in(other))); });
}

tvjit_status tvjit_map_overlaps_itself(const tvjit_map* map, int32_t* out) {
  return give(out, [&] { return static_cast<int32_t>(map_in(map).overlaps_itself()); });
}

tvjit_status tvjit_map_span(const tvjit_map* map, tvjit_span* out) {
  return give(out, [&] {
    const auto [span, is_exact] = map_in(map).span();
    return tvjit_span{span.first, span.last, is_exact};
  });
}

tvjit_status tvjit_map_vector_width(const tvjit_map* map, int64_t axis, int32_t most, tvjit_width* out) {
  return give(out, [&] {
    const auto [elements, is_exact] = map_in(map).vector_width(axis_in(axis), most);
    return tvjit_width{elements, is_exact};
  });
}

tvjit_status tvjit_map_apply(const tvjit_map* map, const tvjit_tensor* source, tvjit_operand fill,
                             tvjit_tensor** out) {
  return give(out, [&] { return map_in(map).apply(in(source), number_in(fill)); });
}

tvjit_status tvjit_map_source(const tvjit_map* map, int32_t language, const char* name, bool any_batch,
                              char** out) {
  return give(out, [&] {
    return to_c(
        map_in(map).source(choice<Language>(language, kLanguages.size(), "language"), {in(name), any_batch}));
  });
}

tvjit_status tvjit_kernel_new(const char* source, const char* entry, const char* file_name,
                              tvjit_kernel** out) {
  return give(out, [&] { return new tvjit_kernel{Kernel(in(source), in(entry), in(file_name))}; });
}

void tvjit_kernel_free(tvjit_kernel* kernel) { delete kernel; }

tvjit_status tvjit_kernel_launch(const tvjit_kernel* kernel, tvjit_launch_options options,
                                 const tvjit_kernel_argument* arguments, size_t count) {
  return guard([&] {
    kernel_in(kernel).launch(
        {Extent3::of(in(options.grid)), Extent3::of(in(options.block)), options.shared_bytes},
        arguments_in(arguments, count));
  });
}

tvjit_status tvjit_kernel_source(const tvjit_kernel* kernel, const tvjit_kernel_argument* arguments,
                                 size_t count, char** out) {
  return give(out, [&] { return to_c(kernel_in(kernel).source(arguments_in(arguments, count))); });
}
