#include <utility>

#include "engine/output/worker_parts.h"

namespace etl::output {
namespace {

class BoundAdditions final : public BoundTransform {
 public:
  explicit BoundAdditions(TablePtr table) : table_(std::move(table)) {}

  TablePtr output() const override { return table_; }
  FieldUse InputUse(const FieldUse& output_use) const override { return output_use; }

  Batch Apply(const Batch& input, RowErrors& /*errors*/) override {
    if (!input.has_kinds()) return input;
    std::vector<RowIndex> rows;
    for (RowIndex row = 0; row < input.size(); ++row) {
      if (Adds(input.kind(row))) rows.push_back(row);
    }
    return rows.empty() ? Batch() : input.Select(rows).WithKinds({});
  }

 private:
  TablePtr table_;
};

class Additions final : public Transform {
 public:
  std::unique_ptr<BoundTransform> Bind(const TablePtr& input) const override {
    return std::make_unique<BoundAdditions>(input);
  }
  bool keeps_changes() const override { return false; }
};

}  // namespace

std::unique_ptr<Transform> MakeAdditions() { return std::make_unique<Additions>(); }

}  // namespace etl::output
