#pragma once

// The inputs and outputs of SeaTunnel 1.x, as sources and sinks. The caller takes the options that name tables, and
// warns of those that nothing has taken.

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "interop/block.h"
#include "interop/seatunnel1/plugin_block.h"

namespace etl::seatunnel1 {

/// What inputs and outputs may say about the job as a whole.
struct JobSettings {
  Block env;
  bool streams = false;      // Known before any input is translated.
  bool keeps_state = false;  // Likewise: the job asks for structured streaming.
  Warnings& warnings;
  std::set<std::string> filter_words;       // In the values of the filters' options, in lower case. See NoteWords.
  std::optional<Node> checkpoint_location;  // Of the first output that has one.
  std::optional<int64_t> trigger_ms;        // The shortest of the outputs.
};

/// Whether the input makes its job a streaming one.
bool Streams(const PluginBlock& input);
/// Whether the input or output has an option that only structured streaming knows.
bool AsksForState(const PluginBlock& block);

/// Adds to `filter_words`, by which an input knows the optional fields that the job reads.
void NoteWords(const Node& filters, JobSettings& job);

/// A source, and then the transforms that make events of its rows, each to be fed by the one before. Throws JobError.
std::vector<Block> TranslateInput(PluginBlock& input, JobSettings& job);
/// Likewise, any transforms and then a sink.
std::vector<Block> TranslateOutput(PluginBlock& output, JobSettings& job);

}  // namespace etl::seatunnel1
