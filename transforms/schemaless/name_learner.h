#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "engine/data/text.h"
#include "engine/formats/json_census.h"
#include "engine/formats/json_encoder.h"
#include "engine/plugin/learner.h"
#include "engine/run_error.h"

namespace etl {

/// Sorted.
inline std::vector<std::string> NamesOfLesson(std::string_view lesson) {
  JsonCensus census;
  if (!lesson.empty()) census.Add(lesson);
  return FieldNames(census.Fields());
}

/// Learns a set of names. Its lesson is a JSON object with those keys.
class NameLearner : public Learner {
 public:
  void Merge(std::string_view lesson) final {
    for (const std::string& name : NamesOfLesson(lesson)) Add(name);
  }
  bool outgrown() const final { return names_.size() > known_; }

  std::string lesson() const final {
    std::string object = "{";
    for (const std::string& name : names_) {
      if (object.size() > 1) object += ',';
      AppendJsonString(object, name);
      object += R"(:"")";
    }
    return object + "}";
  }

 protected:
  explicit NameLearner(std::string_view lesson) {
    Merge(lesson);
    known_ = names_.size();
  }

  void Add(const std::string& name) {
    if (names_.insert(name).second && names_.size() > kMaxLearntFields) {
      throw RunError(
          fmt::format("the rows have more than {} different keys, such as {}; where keys are data, make a map of them "
                      "with target_field",
                      kMaxLearntFields, Excerpt(name)));
    }
  }

 private:
  std::set<std::string> names_;
  size_t known_ = 0;
};

}  // namespace etl
