#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>

namespace etl::sql {

/// A query is wrong at a byte offset. Whoever knows where the query was written turns this into a JobError.
class QueryError : public std::runtime_error {
 public:
  QueryError(size_t offset, const std::string& message) : std::runtime_error(message), offset_(offset) {}

  size_t offset() const { return offset_; }

 private:
  size_t offset_;
};

}  // namespace etl::sql
