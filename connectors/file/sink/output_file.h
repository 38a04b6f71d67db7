#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "connectors/file/sink/output_folder.h"
#include "connectors/file/sink/settings.h"

namespace etl::file {

/// Records wait for their file in one string: lines as UTF-8 with their delimiters, and those of a container each after
/// its length, as this type.
using RecordLength = uint64_t;

class Packer;

/// One staged file, from its header to its last byte. Throws RunError.
class OutputFile {
 public:
  /// `partition` is empty, or ends in a slash.
  OutputFile(const SinkSettings& settings, const OutputFolder& folder, const FileKey& key, std::string_view partition);
  ~OutputFile();

  /// Takes whole records, whose characters the charset has.
  void Append(std::string_view records);
  /// Makes the content durable, and returns the file's entry for the checkpoint.
  std::string Close();

 private:
  void Store(std::string_view bytes);
  void PackTar();

  const SinkSettings& settings_;
  const OutputFolder& folder_;
  std::string name_;
  std::string entry_;
  std::string loose_path_;  // Of the content of a tar archive, whose header needs its size.
  std::unique_ptr<WritableFile> file_;
  std::unique_ptr<ContainerWriter> container_;
  std::optional<Transcoder> transcoder_;
  std::unique_ptr<Packer> packer_;
  size_t unsynced_bytes_ = 0;
};

}  // namespace etl::file
