#include "transforms/sql/operators/frame.h"

#include <utility>

namespace etl::sql {

Frame::Frame(Frame& parent, std::vector<RowIndex> rows)
    : size_(rows.size()), parent_(&parent), rows_(std::move(rows)) {}

const ColumnPtr& Frame::Read(Slot slot) {
  if (slot >= slots_.size() || !slots_[slot]) {
    const ColumnPtr& whole = parent_->Read(slot);
    Write(slot, size_ == parent_->size_ ? whole : Gather(*whole, rows_));
  }
  return slots_[slot];
}

void Frame::Write(Slot slot, ColumnPtr column) {
  if (slot >= slots_.size()) slots_.resize(slot + 1);
  slots_[slot] = std::move(column);
}

void Frame::Fail(size_t row, std::string cause) {
  if (parent_ != nullptr) return parent_->Fail(rows_[row], std::move(cause));
  errors_->Add(row, std::move(cause));
}

}  // namespace etl::sql
