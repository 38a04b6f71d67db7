#pragma once

// The names of the folders and files that the sink makes.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/job_error.h"
#include "engine/data/batch.h"
#include "engine/formats/delimited/time_layout.h"

namespace etl::file {

/// Gives each row its folder. Safe on any thread.
class Partitioning {
 public:
  /// No partitions.
  Partitioning() = default;
  /// Throws JobError.
  Partitioning(const Table& table, std::vector<size_t> columns, const Located<std::string>& expression);

  const std::vector<size_t>& columns() const { return columns_; }

  /// Sets `folder` to a path below the sink's folder that ends in a slash; or returns why the row can have none.
  [[nodiscard]] std::optional<std::string> FolderOf(const Batch& batch, size_t row, std::string& folder) const;

 private:
  /// Text, and then perhaps the value of a column.
  struct Piece {
    std::string text;
    std::optional<size_t> column;
  };

  std::vector<size_t> columns_;
  std::vector<Piece> pieces_;
};

/// A sink's path, in which `${now}` and `${uuid}` give each checkpoint a folder of its own. Safe on any thread.
class FolderNaming {
 public:
  /// Throws JobError.
  FolderNaming(const Located<std::string>& path, const Located<std::string>& time_format);

  /// The folder above the first variable, or else the whole path.
  const std::string& base() const { return base_; }
  bool varies() const { return !below_.empty(); }
  /// The rest of the path, with its variables filled. It is empty, or ends in a slash.
  std::string NewSubfolder() const;

 private:
  std::string base_;
  std::string below_;
  std::optional<TimeLayout> now_;
};

/// What tells a file from all others.
struct FileKey {
  std::string_view sink;  // "part-JOB-SINK-".
  uint32_t run;           // Keeps a job that was put back to an older checkpoint from replacing files.
  int64_t epoch;
  int writer;
  size_t number;               // Among the writer's files of the epoch.
  size_t number_in_partition;  // Likewise.
  bool first_commit;           // Nothing of this job is in the folder yet.
};

/// Names files. Safe on any thread.
class FileNaming {
 public:
  struct Given {
    Located<std::string> expression;
    Located<std::string> time_format;
    std::string extension;
    std::string packing_extension;
    bool numbered;
    bool unique;  // Whether a name must be, whatever the expression is.
  };

  /// Throws JobError.
  explicit FileNaming(Given given);

  /// Whether the files of the job's first commit have names that another run or writer would give too.
  bool is_fixed() const { return !given_.unique && !tells_apart_; }
  const Given& given() const { return given_; }

  /// Unique and short. Those of one writer sort in the order of its rows.
  static std::string Stem(const FileKey& key);
  /// Without the extension of its packing.
  std::string Name(const FileKey& key) const;

 private:
  Given given_;
  bool tells_apart_;
  std::optional<TimeLayout> now_;
};

}  // namespace etl::file
