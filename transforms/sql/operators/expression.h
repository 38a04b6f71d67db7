#pragma once

// Typed expressions, evaluated a column at a time. A tree belongs to one thread.

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "transforms/sql/functions/builtin.h"
#include "transforms/sql/operators/frame.h"
#include "transforms/sql/parser/ast.h"

namespace etl::sql {

class Expression {
 public:
  explicit Expression(Type type) : type_(std::move(type)) {}
  virtual ~Expression() = default;

  const Type& type() const { return type_; }
  /// The value, if it is the same for all rows and known now.
  virtual ColumnPtr constant() const { return nullptr; }

  /// One value for each row of a frame that is not empty. A row that fails is reported to the frame, and gives null.
  virtual ColumnPtr Evaluate(Frame& frame) = 0;

 private:
  Type type_;
};

using ExpressionPtr = std::shared_ptr<Expression>;

/// What a failing call says of itself. The syntax tree outlives the expression.
struct CallSite {
  struct Witness {
    size_t argument;
    const Expr* source;  // Absent for the result so far in a run of operators.
  };

  const Expr* source = nullptr;
  std::string column;              // The alias of the select item, if it has one.
  std::vector<Witness> witnesses;  // The arguments whose values are shown.
};

/// Repeats the column's first value.
ExpressionPtr MakeConstant(const Column& value);
ExpressionPtr MakeSlotReader(Slot slot, Type type);
ExpressionPtr MakeCall(FunctionPtr function, std::vector<ExpressionPtr> arguments, CallSite site);

/// Evaluates each step in turn into the slot, which the next step may read, and gives the last. This evaluates an
/// operand once for several uses, and a long run of operators without recursion.
ExpressionPtr MakeSequence(Slot slot, std::vector<ExpressionPtr> steps);

/// What some expressions that always have the same value share. It has a slot once they are several.
struct SharedValue {
  std::optional<Slot> slot;
};
/// Evaluates `value`, unless one of the others has done so for the frame or one that it stems from.
ExpressionPtr MakeShared(std::shared_ptr<const SharedValue> shared, ExpressionPtr value);

/// Evaluates `value` once for all rows that lateral views made of one row of that level.
ExpressionPtr MakeHoisted(size_t level, ExpressionPtr value);

// These evaluate an operand only on the rows that those before it have left open, so one not needed cannot fail.

/// OR if `decisive` is true, AND if it is false, in three-valued logic.
ExpressionPtr MakeConnective(bool decisive, std::vector<ExpressionPtr> operands);

struct Branch {
  ExpressionPtr condition;  // Absent in the last branch.
  ExpressionPtr value;
};
/// All values have one type.
ExpressionPtr MakeCase(std::vector<Branch> branches);
ExpressionPtr MakeCoalesce(std::vector<ExpressionPtr> values);

}  // namespace etl::sql
