#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "engine/io/remote/store.h"
#include "engine/run_error.h"

namespace etl::remote {

/// A file is gone, or is no longer the one that was being read.
class FileGone : public RunError {
 public:
  using RunError::RunError;
};

/// Reads a file of a store, and reads ahead once it is being read in order. ReadAt may throw FileGone.
class Reader final : public ReadableFile {
 public:
  /// An empty `version` is for a file that is never replaced.
  Reader(std::shared_ptr<Store> store, std::string path, int64_t size, std::string version = "")
      : store_(std::move(store)), path_(std::move(path)), size_(size), version_(std::move(version)) {}

  int64_t Size() override { return size_; }
  std::string ReadAt(int64_t offset, size_t size) override;

 private:
  void Fetch(int64_t offset, int64_t wanted);

  std::shared_ptr<Store> store_;
  std::string path_;
  int64_t size_;
  std::string version_;
  int64_t window_offset_ = 0;
  std::string window_;
};

/// The content of a ReadableFile that others hold too.
class SharedReader final : public ReadableFile {
 public:
  explicit SharedReader(std::shared_ptr<ReadableFile> file) : file_(std::move(file)) {}

  int64_t Size() override { return file_->Size(); }
  std::string ReadAt(int64_t offset, size_t size) override { return file_->ReadAt(offset, size); }

 private:
  std::shared_ptr<ReadableFile> file_;
};

}  // namespace etl::remote
