#include "transforms/sql/operators/select.h"

#include <span>
#include <utility>

namespace etl::sql {
namespace {

ColumnPtr FieldAt(const Batch& batch, std::span<const size_t> path) {
  const ColumnPtr* column = &batch.columns()[path.front()];
  for (const size_t member : path.subspan(1)) column = &(*column)->child(member);
  return *column;
}

class SelectOperator : public BoundTransform {
 public:
  explicit SelectOperator(SelectPlan plan) : plan_(std::move(plan)) {}

  TablePtr output() const override { return plan_.output; }

  FieldUse InputUse(const FieldUse& output_use) const override {
    FieldUse use;
    for (const InputSlot& input : plan_.inputs) {
      if (input.computed_on) use.Add(input.path, FieldUse::Whole());  // Even for an unused item, which can fail a row.
    }
    for (size_t i = 0; i < plan_.items.size(); ++i) {
      if (plan_.items[i].passes) use.Add(*plan_.items[i].passes, output_use.member(i));
    }
    return use;
  }

  Batch Apply(const Batch& input, RowErrors& errors) override {
    Frame whole(input.size(), errors);
    for (const InputSlot& field : plan_.inputs) whole.Write(field.slot, FieldAt(input, field.path));
    const std::vector<RowIndex> kept = Filter(whole, errors);
    if (kept.empty()) return Nothing();

    Frame frame(whole, kept);
    std::vector<ColumnPtr> columns;
    columns.reserve(plan_.items.size());
    for (const SelectPlan::Item& item : plan_.items) columns.push_back(item.value->Evaluate(frame));

    // Only the origins and kinds are selected here: the frame has gathered the columns that are read.
    const Batch rows = kept.size() == input.size() ? input : input.WithColumns(plan_.output, {}).Select(kept);
    Batch result = rows.WithColumns(plan_.output, std::move(columns));
    if (errors.empty()) return result;
    return result.Select(PlacesOfSurvivors(kept, errors));
  }

 private:
  Batch Nothing() const {
    std::vector<ColumnPtr> columns;
    for (const Field& field : plan_.output->columns) columns.push_back(NullColumn(field.type, 0));
    return {plan_.output, std::move(columns), {}};
  }

  /// The rows for which the filter is true, and did not fail on the way.
  std::vector<RowIndex> Filter(Frame& frame, const RowErrors& errors) const {
    const ColumnPtr condition = plan_.filter ? plan_.filter->Evaluate(frame) : nullptr;
    std::vector<RowIndex> kept = errors.Survivors(frame.size());
    if (condition) std::erase_if(kept, [holds = condition->View<bool>()](RowIndex row) { return !holds[row]; });
    return kept;
  }

  static std::vector<RowIndex> PlacesOfSurvivors(std::span<const RowIndex> kept, const RowErrors& errors) {
    std::vector<RowIndex> places;
    auto error = errors.errors().begin();
    for (RowIndex place = 0; place < kept.size(); ++place) {
      while (error != errors.errors().end() && error->row < kept[place]) ++error;
      if (error == errors.errors().end() || error->row != kept[place]) places.push_back(place);
    }
    return places;
  }

  SelectPlan plan_;
};

}  // namespace

std::unique_ptr<BoundTransform> MakeSelectOperator(SelectPlan plan) {
  return std::make_unique<SelectOperator>(std::move(plan));
}

}  // namespace etl::sql
