#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "engine/formats/json_decoder.h"
#include "tests/engine/spool/exact_rows.h"

namespace etl {

/// The rows and causes that some records gave, in two ways that must agree.
struct PredictionTrial {
  std::vector<std::string> predicted;  // By one decoder, which learns.
  std::vector<std::string> parsed;     // Each by a new decoder, which has only the parser.
  int64_t hits = 0;
};

inline PredictionTrial TryPrediction(const TablePtr& table, const FieldUse& use, std::span<const std::string> records,
                                     size_t batch_rows) {
  PredictionTrial trial;
  std::vector<Batch> batches;
  std::vector<std::string> parsed_rows;
  JsonDecoder learning(table, use);
  for (const std::string& record : records) {
    trial.predicted.push_back(record + " " + learning.Add(record, {}).value_or("is good"));
    if (learning.rows() == batch_rows) batches.push_back(learning.Finish());
    JsonDecoder fresh(table, use);
    trial.parsed.push_back(record + " " + fresh.Add(record, {}).value_or("is good"));
    AppendExactRows(parsed_rows, fresh.Finish());
  }
  batches.push_back(learning.Finish());
  for (Batch& batch : batches) AppendExactRows(trial.predicted, std::exchange(batch, {}));
  trial.parsed.insert(trial.parsed.end(), parsed_rows.begin(), parsed_rows.end());
  trial.hits = learning.predicted();
  return trial;
}

}  // namespace etl
