#include "transforms/sql/stateful/aggregate.h"

#include <fmt/core.h>

#include <utility>

#include "transforms/sql/stateful/grouping/traits.h"

namespace etl::sql {
namespace {

class AggregateOperator final : public Operator {
 public:
  AggregateOperator(grouping::Layout layout, const Execution& execution)
      : layout_(std::move(layout)), traits_(grouping::TraitsOfAggregate(layout_, execution)) {}

  const OperatorTraits& traits() const override { return traits_; }

  std::unique_ptr<OperatorWorker> CreateWorker(OperatorContext& context) const override {
    if (!layout_.window) return grouping::MakeGroupWorker(layout_, context);
    if (layout_.window->kind != WindowSpec::Kind::kSession) return grouping::MakeSliceWorker(layout_, context);
    if (layout_.input.changes) return grouping::MakeSessionReplayer(layout_, context);
    return grouping::MakeSessionAggregator(layout_, context);
  }

  std::unique_ptr<Combiner> CreateCombiner() const override { return grouping::MakeCombiner(layout_); }

 private:
  grouping::Layout layout_;
  OperatorTraits traits_;
};

}  // namespace

bool IsAggregate(std::string_view function, const FunctionCatalog& functions) {
  return grouping::FindBuiltinAggregate(function) || functions.FindAggregate(function) != nullptr;
}

Type AggregateResultType(const AggregateCall& call, const Stream& input, const FunctionCatalog& functions) {
  return grouping::CheckCall(call, input, functions).result_type;
}

std::unique_ptr<Operator> MakeAggregate(AggregateSpec spec, const FunctionCatalog& functions) {
  if (spec.calls.size() > UINT16_MAX) {
    throw ArgumentError(fmt::format("a query may have at most {} aggregates", UINT16_MAX));
  }
  grouping::Layout layout{
      .input = std::move(spec.input),
      .keys = std::move(spec.keys),
      .window = spec.window,
      .streaming = spec.execution.streaming,
      .shows_open_windows = spec.shows_open_windows && spec.window && spec.execution.streaming,
  };
  if (layout.shows_open_windows && layout.input.changes && layout.window->kind == WindowSpec::Kind::kSession) {
    throw ArgumentError(
        "sessions over updates and deletes can be written only when they close; use output_mode = append");
  }
  for (const AggregateCall& written : spec.calls) {
    grouping::Call call = grouping::CheckCall(written, layout.input, functions);
    call.place = static_cast<uint16_t>(layout.calls.size());
    call.windowed = spec.window.has_value();
    call.expires = spec.execution.ttl_ms && !spec.window;
    layout.calls.push_back(std::move(call));
  }
  layout.output = grouping::OutputOfAggregate(layout);
  return std::make_unique<AggregateOperator>(std::move(layout), spec.execution);
}

}  // namespace etl::sql
