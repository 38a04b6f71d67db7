#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace etl::checkpoint {

/// An object that holds one file's content. It is never changed, and its name is never used again.
struct Blob {
  std::string name;
  int64_t size = 0;
};

/// By path below the checkpoint folder.
using BlobsByPath = std::map<std::string, Blob>;

/// One version of a checkpoint folder in a store: its files, and who may write the next version.
struct FolderIndex {
  int64_t sequence = 0;  // 0 stands for a folder that has no index yet.
  int64_t term = 0;      // The sequence at which its writer took the folder.
  std::string holder;    // Empty once that has let go.
  int64_t lease_ms = 0;
  int64_t time_ms = 0;
  BlobsByPath files;
};

// These two are in checkpoint/format.cpp, with the other JSON files.
std::string EncodeIndex(const FolderIndex& index);
FolderIndex DecodeIndex(std::string_view bytes, const std::string& path);

}  // namespace etl::checkpoint
