#include "engine/replay/known_fields.h"

#include <utility>
#include <vector>

namespace etl::replay {
namespace {

class BoundKnownFields final : public BoundTransform {
 public:
  BoundKnownFields(const Transform& learning, TablePtr input)
      : learning_(learning), input_(std::move(input)), bound_(learning.Bind(input_)) {}

  TablePtr output() const override { return bound_->output(); }
  FieldUse InputUse(const FieldUse& output_use) const override { return bound_->InputUse(output_use); }
  size_t rows_added() const override { return has_applied_ ? bound_->rows_added() : 0; }

  Batch Apply(const Batch& input, RowErrors& errors) override {
    has_applied_ = true;
    if (Fits(input)) return bound_->Apply(input, errors);
    for (RowIndex row = 0; row < input.size(); ++row) {
      if (Fits(input.Select({&row, 1}))) continue;
      errors.Add(row,
                 "it has a field or a type that the job's input has not shown; replay it once that has, or give the "
                 "step a sample");
    }
    const std::vector<RowIndex> fitting = errors.Survivors(input.size());
    has_applied_ = !fitting.empty();
    if (fitting.empty()) return {};
    RowErrors own;
    Batch output = bound_->Apply(input.Select(fitting), own);
    for (const RowErrors::Error& error : own.errors()) errors.Add(fitting[error.row], error.cause, error.skip);
    return output;
  }

 private:
  bool Fits(const Batch& rows) const {
    const std::unique_ptr<Learner> learner = learning_.CreateLearner(input_);
    learner->Study(rows);
    return !learner->outgrown();
  }

  const Transform& learning_;
  TablePtr input_;
  std::unique_ptr<BoundTransform> bound_;
  bool has_applied_ = false;
};

class KnownFields final : public Transform {
 public:
  explicit KnownFields(std::unique_ptr<Transform> learning) : learning_(std::move(learning)) {}

  std::unique_ptr<BoundTransform> Bind(const TablePtr& input) const override {
    return std::make_unique<BoundKnownFields>(*learning_, input);
  }
  bool skips_bad_rows() const override { return learning_->skips_bad_rows(); }

 private:
  std::unique_ptr<Transform> learning_;
};

}  // namespace

std::unique_ptr<Transform> WithKnownFieldsOnly(std::unique_ptr<Transform> learning) {
  return std::make_unique<KnownFields>(std::move(learning));
}

}  // namespace etl::replay
