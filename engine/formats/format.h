#pragma once

// The formats that Kafka and files share. A connector cuts its input into records; a format gives them meaning.

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "config/job_error.h"
#include "engine/data/batch.h"
#include "engine/plugin/record_decoder.h"

namespace etl {

/// A larger record of a source is a bad one.
inline constexpr size_t kMaxRecordBytes = size_t{64} << 20;

/// What carries the records. A file's connector converts its charset, so there the format sees only UTF-8.
enum class Medium { kMessages, kFiles };

/// What a connector tells a format beside the options.
struct FormatContext {
  Medium medium;
  std::string topic;  // Of the messages. Empty for files, and when a pattern or a column names it.
  Warnings& warnings;
};

/// The bytes of one file, unpacked, from its start.
class ByteStream {
 public:
  virtual ~ByteStream() = default;
  /// Fills the front of the buffer, and returns how much. Only the end gives 0. Throws RunError.
  virtual size_t Read(std::span<char> buffer) = 0;
};

/// Cuts a file of a binary format into records, each of which the format's decoder can read by itself.
class ContainerReader {
 public:
  virtual ~ContainerReader() = default;
  /// Valid until the next call; nothing at the end. Throws RunError if the file is damaged; the caller adds its name.
  virtual std::optional<std::string_view> Next() = 0;
};

/// Frames encoded records as one file of a binary format. Each call appends what is ready to be written.
class ContainerWriter {
 public:
  virtual ~ContainerWriter() = default;
  virtual void Add(std::string& out, std::string_view record) = 0;
  virtual void Finish(std::string& out) = 0;
};

/// A format that is ready to read one table. Safe on any thread, and outlives what it creates.
class InputFormat {
 public:
  virtual ~InputFormat() = default;

  virtual TablePtr table() const = 0;
  /// Whether its rows may be updates and deletes.
  virtual bool yields_changes() const { return false; }
  /// Fields outside `use` may come out as nulls.
  virtual std::unique_ptr<RecordDecoder> CreateDecoder(const FieldUse& use) const = 0;

  /// Whether its files are containers, and not lines of text.
  virtual bool has_container() const { return false; }
  /// The stream outlives the reader.
  virtual std::unique_ptr<ContainerReader> OpenContainer(ByteStream& /*file*/) const { return nullptr; }
};

/// Turns each row into the bytes of one record. Used by one thread.
class RowFormatter {
 public:
  virtual ~RowFormatter() = default;
  /// Appends the record, with no line break; or leaves `out` as it was, and returns why the format cannot hold the row.
  [[nodiscard]] virtual std::optional<std::string> AppendRow(std::string& out, const Batch& batch, size_t row) = 0;
};

/// A format that is ready to write some columns of one table. Outlives what it creates.
class OutputFormat {
 public:
  virtual ~OutputFormat() = default;

  /// Whether a record tells its row's kind.
  virtual bool writes_changes() const { return false; }
  /// Whether a record can be read without knowing its columns.
  virtual bool names_fields() const { return writes_changes(); }
  /// Does what needs a server, such as registering a schema. Called once, before any formatter is created.
  virtual void Connect() {}
  /// Safe on any thread.
  virtual std::unique_ptr<RowFormatter> CreateFormatter() const = 0;

  /// The line that names the columns, with no line break, if the format has one.
  virtual std::optional<std::string> HeaderLine() const { return std::nullopt; }
  /// Null if its files are lines of text. Safe on any thread.
  virtual std::unique_ptr<ContainerWriter> CreateContainer() const { return nullptr; }
};

}  // namespace etl
