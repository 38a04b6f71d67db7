#pragma once

// The files of a checkpoint folder, to and from their bytes. docs/checkpoints.md describes the format.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "engine/plugin/sink.h"
#include "engine/plugin/source.h"

namespace etl::checkpoint {

/// Every later release must read every earlier version.
inline constexpr int kFormatVersion = 1;

struct Metadata {
  std::string job_id;
  bool streaming = false;
  bool finished = false;  // A batch job has read and committed all its input; the rest of the folder is void.
  std::vector<std::string> sources;
  std::vector<std::string> sinks;

  friend bool operator==(const Metadata&, const Metadata&) = default;
};

/// What an epoch decided, by the stable names of sources and sinks.
struct Manifest {
  Epoch epoch = 0;
  std::map<std::string, Positions> positions;
  std::map<std::string, Staged> staged;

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

/// Throws the RunError for a file that cannot be trusted.
[[noreturn]] void FailDamaged(const std::string& path, std::string_view cause);

}  // namespace etl::checkpoint
