#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/plan/plan.h"
#include "engine/runtime/control.h"

namespace etl {

/// Counts the rows of one step on all lanes, and holds the one policy for rows that fail.
class StepLedger final : public RowContext {
 public:
  StepLedger(const PlanStep& step, Control& control) : step_(step), control_(control) {}

  void Reject(const Origin& origin, std::string_view cause) override;
  void CountRead(int64_t /*records*/) override {}
  void CountFiltered(int64_t records) override { filtered_ += records; }
  void Fail(std::exception_ptr failure) override { control_.Fail(std::move(failure)); }
  bool Pause(Clock::duration duration) override { return control_.Pause(duration); }

  /// Counts rows that a source gave, or that a sink was given in an epoch that is now committed.
  void CountRows(int64_t rows) { rows_ += rows; }

  const PlanStep& step() const { return step_; }
  int64_t rows() const { return rows_; }
  int64_t filtered() const { return filtered_; }
  int64_t rejected() const { return rejected_; }

 private:
  const PlanStep& step_;
  Control& control_;
  std::atomic<int64_t> rows_ = 0;
  std::atomic<int64_t> filtered_ = 0;
  std::atomic<int64_t> rejected_ = 0;
};

/// What became of the rows of a run. A row counts once in each branch that it takes.
struct Summary {
  struct Written {
    std::string sink;
    int64_t rows;
  };

  int64_t read = 0;
  std::vector<Written> written;  // Only what a checkpoint has confirmed.
  int64_t filtered = 0;
  int64_t rejected = 0;

  void Add(const StepLedger& ledger);
  /// "7 rows read, 4 written, 2 filtered, 1 rejected".
  std::string ToString() const;
};

}  // namespace etl
