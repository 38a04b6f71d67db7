#pragma once

// The files of a checkpoint folder, to and from their bytes. docs/checkpoint-format.md describes the format.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "engine/data/event_time.h"
#include "engine/plugin/sink.h"
#include "engine/plugin/source.h"
#include "engine/state/key_group.h"

namespace etl::checkpoint {

/// Every later release must read every earlier version.
inline constexpr int kFormatVersion = 4;

struct Metadata {
  std::string job_id;
  bool streaming = false;
  bool finished = false;  // A batch job has read and committed all its input; the rest of the folder is void.
  std::vector<std::string> sources;
  std::vector<std::string> sinks;
  std::map<std::string, int64_t> writers;      // By transactional sink: how many may have a transaction open.
  std::map<std::string, std::string> lessons;  // Of the last run's plan, for until an epoch has them.

  friend bool operator==(const Metadata&, const Metadata&) = default;
};

/// What became of the rows that reached one step: `in` is the sum of the other three. For a source `in` counts the
/// records that it read, and for a sink `out` counts the rows that it stored. An operator gives
/// rows of its own, so its counts need not add up.
struct RowCounts {
  int64_t in = 0;
  int64_t out = 0;
  int64_t filtered = 0;
  int64_t rejected = 0;

  bool balanced() const { return in == out + filtered + rejected; }
  RowCounts& operator+=(const RowCounts& other);
  friend bool operator==(const RowCounts&, const RowCounts&) = default;
};

/// What a sink was when an epoch was decided.
struct SinkState {
  std::string target;   // As Sink::target.
  std::string columns;  // Of its spools, if it is transactional: "id bigint, name string".
  Markers markers;

  friend bool operator==(const SinkState&, const SinkState&) = default;
};

/// What an operator held when an epoch was decided.
struct OperatorState {
  std::string signature;                 // As in its traits, with secrets masked.
  std::vector<state::Segment> segments;  // Of all its workers.
  int64_t watermark = kBeginningOfTime;  // kEndOfTime only in a batch job, once it has given its final rows.

  friend bool operator==(const OperatorState&, const OperatorState&) = default;
};

/// Rows that one thread held back from a transform.
struct WaitingRows {
  std::string head;  // The source or operator whose thread it was.
  int64_t thread = 0;
  std::string rows;  // Batches as in a spool, in Base64.

  friend bool operator==(const WaitingRows&, const WaitingRows&) = default;
};

/// What a transform whose columns come from the data had learnt when an epoch was decided.
struct Learning {
  std::string lesson;       // That of the epoch's plan.
  std::string next_lesson;  // A wider one for the next plan, or empty.
  std::string input;        // The columns of the rows that wait.
  std::vector<WaitingRows> waiting;

  friend bool operator==(const Learning&, const Learning&) = default;
};

/// What an epoch decided, by the stable names of the steps.
struct Manifest {
  Epoch epoch = 0;
  std::map<std::string, Positions> positions;
  std::map<std::string, Staged> staged;
  std::map<std::string, SinkState> sinks;
  std::map<std::string, RowCounts> ledger;  // Of all epochs up to this one.
  int64_t time_ms = 0;                      // Since 1970, or 0 if unknown.
  bool rewound = false;                     // A rewind made it, so it stages nothing and knows no markers.
  std::map<std::string, OperatorState> operators;
  std::map<std::string, std::map<std::string, int64_t>> event_times;  // The greatest, by source and split.
  std::map<std::string, Learning> learning;

  friend bool operator==(const Manifest&, const Manifest&) = default;
};

std::string EncodeMetadata(const Metadata& metadata);
std::string EncodeStart(const Positions& positions);
std::string EncodeManifest(const Manifest& manifest);
std::string EncodeCommit(Epoch epoch);

// These throw RunError, naming `path`, when the bytes are damaged or come from a later release.
Metadata DecodeMetadata(std::string_view bytes, const std::string& path);
Positions DecodeStart(std::string_view bytes, const std::string& path);
Manifest DecodeManifest(std::string_view bytes, const std::string& path);
Epoch DecodeCommit(std::string_view bytes, const std::string& path);

/// Follows any advice to give up a checkpoint folder.
inline constexpr std::string_view kReplayCaution =
    "If the job has replayed dead letters, its folder's replay/ records which: without that, the next replay repeats "
    "them";

/// Throws the RunError for a file that cannot be trusted.
[[noreturn]] void FailDamaged(const std::string& path, std::string_view cause);

}  // namespace etl::checkpoint
