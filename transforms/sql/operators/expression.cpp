#include "transforms/sql/operators/expression.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "engine/data/column_builder.h"
#include "engine/data/keep_if.h"
#include "engine/data/text.h"
#include "engine/data/value_text.h"
#include "transforms/sql/functions/nested_columns.h"
#include "transforms/sql/parser/printer.h"

namespace etl::sql {
namespace {

class ConstantExpression : public Expression {
 public:
  explicit ConstantExpression(const Column& value) : Expression(value.type()), column_(Broadcast(value, 1)) {}

  ColumnPtr constant() const override { return column_; }

  ColumnPtr Evaluate(Frame& frame) override {
    if (column_->size() != frame.size()) column_ = Broadcast(*column_, frame.size());
    return column_;
  }

 private:
  ColumnPtr column_;
};

class SlotExpression : public Expression {
 public:
  SlotExpression(Slot slot, Type type) : Expression(std::move(type)), slot_(slot) {}

  ColumnPtr Evaluate(Frame& frame) override { return frame.Read(slot_); }

 private:
  Slot slot_;
};

std::string ShowValue(const Column& column, size_t row) {
  std::string text;
  AppendValueText(text, column, row);
  const bool is_free_text = column.type().id() == TypeId::kString || column.type().id() == TypeId::kBytes;
  return !column.IsNull(row) && (is_free_text || column.type().IsNested()) ? Excerpt(text) : text;
}

class CallExpression : public Expression {
 public:
  CallExpression(FunctionPtr function, std::vector<ExpressionPtr> arguments, CallSite site)
      : Expression(function->result_type()),
        function_(std::move(function)),
        arguments_(std::move(arguments)),
        site_(std::move(site)) {}

  ColumnPtr Evaluate(Frame& frame) override {
    std::vector<ColumnPtr> columns;
    columns.reserve(arguments_.size());
    for (const ExpressionPtr& argument : arguments_) columns.push_back(argument->Evaluate(frame));
    RowErrors errors;
    ColumnPtr result = function_->Call(columns, frame.size(), errors);
    if (!errors.empty()) Report(errors, columns, frame);
    return result;
  }

 private:
  /// Gives causes such as: column "share": 100 / n: division by zero (n is 0)
  void Report(const RowErrors& errors, std::span<const ColumnPtr> columns, Frame& frame) const {
    const std::string place =
        (site_.column.empty() ? "" : fmt::format("column \"{}\": ", site_.column)) + Describe(*site_.source);
    for (const auto& [row, cause, skip] : errors.errors()) {
      if (frame.HasFailed(row)) continue;
      std::string values;
      for (const auto& [argument, source] : site_.witnesses) {
        values += fmt::format("{}{} is {}", values.empty() ? " (" : ", ", source ? Describe(*source) : "the left side",
                              ShowValue(*columns[argument], row));
      }
      frame.Fail(row, fmt::format("{}: {}{}{}", place, cause, values, values.empty() ? "" : ")"));
    }
  }

  FunctionPtr function_;
  std::vector<ExpressionPtr> arguments_;
  CallSite site_;
};

class SequenceExpression : public Expression {
 public:
  SequenceExpression(Slot slot, std::vector<ExpressionPtr> steps)
      : Expression(steps.back()->type()), slot_(slot), steps_(std::move(steps)) {}

  ColumnPtr Evaluate(Frame& frame) override {
    for (const ExpressionPtr& step : steps_) frame.Write(slot_, step->Evaluate(frame));
    return frame.Read(slot_);
  }

 private:
  Slot slot_;
  std::vector<ExpressionPtr> steps_;
};

class SharedExpression : public Expression {
 public:
  SharedExpression(std::shared_ptr<const SharedValue> shared, ExpressionPtr value)
      : Expression(value->type()), shared_(std::move(shared)), value_(std::move(value)) {}

  ColumnPtr Evaluate(Frame& frame) override {
    const std::optional<Slot> slot = shared_->slot;
    if (!slot) return value_->Evaluate(frame);
    if (!frame.Has(*slot)) frame.Write(*slot, value_->Evaluate(frame));
    return frame.Read(*slot);
  }

 private:
  std::shared_ptr<const SharedValue> shared_;
  ExpressionPtr value_;
};

std::vector<RowIndex> AllRows(const Frame& frame) {
  std::vector<RowIndex> rows(frame.size());
  std::iota(rows.begin(), rows.end(), RowIndex{0});
  return rows;
}

ColumnPtr EvaluateOn(Expression& expression, Frame& frame, const std::vector<RowIndex>& rows) {
  if (rows.size() == frame.size()) return expression.Evaluate(frame);
  Frame part(frame, rows);
  return expression.Evaluate(part);
}

class HoistedExpression : public Expression {
 public:
  HoistedExpression(size_t level, ExpressionPtr value)
      : Expression(value->type()), level_(level), value_(std::move(value)) {}

  ColumnPtr Evaluate(Frame& frame) override {
    std::vector<RowIndex> rows = AllRows(frame);
    Frame& source = frame.AtLevel(level_, rows);
    std::vector<RowIndex> distinct;
    for (RowIndex& row : rows) {
      if (distinct.empty() || distinct.back() != row) distinct.push_back(row);
      row = static_cast<RowIndex>(distinct.size() - 1);
    }
    return Gather(*EvaluateOn(*value_, source, distinct), rows);
  }

 private:
  size_t level_;
  ExpressionPtr value_;
};

/// Removes and returns the open rows for whose place in `open` the test holds.
template <class Test>
std::vector<RowIndex> TakeRows(std::vector<RowIndex>& open, Test test) {
  std::vector<RowIndex> taken;
  size_t kept = 0;
  for (size_t place = 0; place < open.size(); ++place) {
    if (test(place)) {
      taken.push_back(open[place]);
    } else {
      open[kept++] = open[place];
    }
  }
  open.resize(kept);
  return taken;
}

class ConnectiveExpression : public Expression {
 public:
  ConnectiveExpression(bool decisive, std::vector<ExpressionPtr> operands)
      : Expression(TypeId::kBoolean), decisive_(decisive), operands_(std::move(operands)) {}

  ColumnPtr Evaluate(Frame& frame) override {
    enum class State : uint8_t { kOpen, kSawNull, kDecided };
    std::vector<State> states(frame.size());
    std::vector<RowIndex> open = AllRows(frame);
    for (size_t i = 0; i < operands_.size() && !open.empty(); ++i) {
      const ColumnPtr column = EvaluateOn(*operands_[i], frame, open);
      const auto values = column->View<bool>();
      for (size_t place = 0; place < open.size(); ++place) {
        const State found = values[place] == decisive_ ? State::kDecided : State::kOpen;
        states[open[place]] = values.IsNull(place) ? State::kSawNull : std::max(states[open[place]], found);
      }
      KeepIf(open, [&](RowIndex row) { return states[row] != State::kDecided; });
    }
    ColumnBuilder builder(type(), frame.size());
    for (const State state : states) {
      if (state == State::kSawNull) {
        builder.AppendNull();
      } else {
        builder.Append((state == State::kDecided) == decisive_);
      }
    }
    return builder.Finish();
  }

 private:
  bool decisive_;
  std::vector<ExpressionPtr> operands_;
};

/// Puts a column together from the values that branches gave for their rows. Text is shared, not copied.
class BranchMerger {
 public:
  explicit BranchMerger(size_t rows) : choices_(rows) {}

  /// The column holds a value for each of the rows. A later value for a row replaces an earlier one.
  void Add(ColumnPtr column, std::span<const RowIndex> rows) {
    for (const RowIndex row : rows) choices_[row] = given_++;
    columns_.push_back(std::move(column));
  }

  ColumnPtr Finish() const {
    if (columns_.back()->size() == choices_.size()) return columns_.back();
    return Gather(*Concatenate(columns_), choices_);
  }

 private:
  std::vector<ColumnPtr> columns_;
  std::vector<RowIndex> choices_;  // Places among the values of all the columns.
  RowIndex given_ = 0;
};

class CaseExpression : public Expression {
 public:
  explicit CaseExpression(std::vector<Branch> branches)
      : Expression(branches.back().value->type()), branches_(std::move(branches)) {}

  ColumnPtr Evaluate(Frame& frame) override {
    BranchMerger merger(frame.size());
    std::vector<RowIndex> open = AllRows(frame);
    for (auto branch = branches_.begin(); !open.empty(); ++branch) {
      std::vector<RowIndex> taken;
      if (branch->condition) {
        const ColumnPtr condition = EvaluateOn(*branch->condition, frame, open);
        taken = TakeRows(open, [holds = condition->View<bool>()](size_t place) { return holds[place]; });
      } else {
        taken.swap(open);
      }
      if (!taken.empty()) merger.Add(EvaluateOn(*branch->value, frame, taken), taken);
    }
    return merger.Finish();
  }

 private:
  std::vector<Branch> branches_;
};

class CoalesceExpression : public Expression {
 public:
  explicit CoalesceExpression(std::vector<ExpressionPtr> values)
      : Expression(values.back()->type()), values_(std::move(values)) {}

  ColumnPtr Evaluate(Frame& frame) override {
    BranchMerger merger(frame.size());
    std::vector<RowIndex> open = AllRows(frame);
    for (size_t i = 0; i < values_.size() && !open.empty(); ++i) {
      const ColumnPtr column = EvaluateOn(*values_[i], frame, open);
      merger.Add(column, open);
      open = TakeRows(open, [&](size_t place) { return column->IsNull(place); });
    }
    return merger.Finish();
  }

 private:
  std::vector<ExpressionPtr> values_;
};

}  // namespace

ExpressionPtr MakeConstant(const Column& value) { return std::make_shared<ConstantExpression>(value); }

ExpressionPtr MakeSlotReader(Slot slot, Type type) { return std::make_shared<SlotExpression>(slot, std::move(type)); }

ExpressionPtr MakeCall(FunctionPtr function, std::vector<ExpressionPtr> arguments, CallSite site) {
  return std::make_shared<CallExpression>(std::move(function), std::move(arguments), std::move(site));
}

ExpressionPtr MakeSequence(Slot slot, std::vector<ExpressionPtr> steps) {
  if (steps.size() == 1) return steps.front();
  return std::make_shared<SequenceExpression>(slot, std::move(steps));
}

ExpressionPtr MakeShared(std::shared_ptr<const SharedValue> shared, ExpressionPtr value) {
  return std::make_shared<SharedExpression>(std::move(shared), std::move(value));
}

ExpressionPtr MakeHoisted(size_t level, ExpressionPtr value) {
  return value->constant() ? value : std::make_shared<HoistedExpression>(level, std::move(value));
}

ExpressionPtr MakeConnective(bool decisive, std::vector<ExpressionPtr> operands) {
  if (operands.size() == 1) return operands.front();
  return std::make_shared<ConnectiveExpression>(decisive, std::move(operands));
}

ExpressionPtr MakeCase(std::vector<Branch> branches) { return std::make_shared<CaseExpression>(std::move(branches)); }

ExpressionPtr MakeCoalesce(std::vector<ExpressionPtr> values) {
  return std::make_shared<CoalesceExpression>(std::move(values));
}

}  // namespace etl::sql
