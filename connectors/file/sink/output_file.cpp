#include "connectors/file/sink/output_file.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <cstring>
#include <ctime>

#include "connectors/file/utf8_locale.h"
#include "engine/run_error.h"

namespace etl::file {

/// Compresses or archives the content of one file.
class Packer {
 public:
  /// Only a tar archive needs the size.
  Packer(Packing packing, const std::string& name, std::optional<int64_t> size, WritableFile& file) : file_(file) {
    const Utf8Locale locale;
    archive* const out = archive_.get();
    if (packing == Packing::kZip) {
      Check(archive_write_set_format_zip(out));
    } else {
      Check(size ? archive_write_set_format_gnutar(out) : archive_write_set_format_raw(out));
    }
    if (packing == Packing::kGzip || packing == Packing::kTarGzip) Check(archive_write_add_filter_gzip(out));
    if (packing == Packing::kZstd) Check(archive_write_add_filter_zstd(out));
    Check(archive_write_set_bytes_in_last_block(out, 1));
    // No exception may pass through the library, so the file is written after each call.
    const auto collect = [](archive* /*out*/, void* packed, const void* bytes, size_t count) {
      static_cast<std::string*>(packed)->append(static_cast<const char*>(bytes), count);
      return static_cast<la_ssize_t>(count);
    };
    Check(archive_write_open(out, &packed_, nullptr, collect, nullptr));

    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(), archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_mtime(entry.get(), std::time(nullptr), 0);
    if (size) archive_entry_set_size(entry.get(), *size);
    Check(archive_write_header(out, entry.get()));
  }

  void Append(std::string_view bytes) {
    if (!bytes.empty()) Check(archive_write_data(archive_.get(), bytes.data(), bytes.size()));
  }
  void Finish() { Check(archive_write_close(archive_.get())); }

 private:
  void Check(la_ssize_t status) {
    if (status < ARCHIVE_OK) {
      const char* const cause = archive_error_string(archive_.get());
      throw RunError(fmt::format("cannot compress a file: {}", cause != nullptr ? cause : "libarchive gives no cause"));
    }
    if (!packed_.empty()) file_.Append(packed_);
    packed_.clear();
  }

  WritableFile& file_;
  std::string packed_;
  std::unique_ptr<archive, decltype(&archive_write_free)> archive_{archive_write_new(), archive_write_free};
};

OutputFile::OutputFile(const SinkSettings& settings, const OutputFolder& folder, const FileKey& key,
                       std::string_view partition)
    : settings_(settings),
      folder_(folder),
      name_(settings.naming.Name(key)),
      entry_(OutputFolder::Entry(key, fmt::format("{}{}{}{}", folder.SubfolderOf(key.epoch), partition, name_,
                                                  settings.naming.given().packing_extension))),
      container_(settings.format->CreateContainer()) {
  if (settings.packing == Packing::kTar || settings.packing == Packing::kTarGzip) {
    loose_path_ = folder.StagedPath(FileNaming::Stem(key) + ".loose");
  }
  file_ = folder.files().Create(loose_path_.empty() ? folder.StagedPath(entry_) : loose_path_);
  if (settings.packing != Packing::kNone && loose_path_.empty()) {
    packer_ = std::make_unique<Packer>(settings.packing, name_, std::nullopt, *file_);
  }
  if (!settings.charset.is_utf8()) transcoder_.emplace(settings.charset, Transcoder::Direction::kFromUtf8);
  if (!settings.header.empty()) Append(settings.header);
}

OutputFile::~OutputFile() = default;

void OutputFile::Append(std::string_view records) {
  if (!container_ && !transcoder_) return Store(records);
  std::string bytes;
  if (transcoder_) {
    if (const std::optional<std::string> cause = transcoder_->Convert(records, bytes, /*last=*/false)) {
      throw RunError(fmt::format("cannot write {}: {}", name_, *cause));
    }
  }
  while (container_ && !records.empty()) {
    RecordLength length = 0;
    std::memcpy(&length, records.data(), sizeof length);
    container_->Add(bytes, records.substr(sizeof length, length));
    records.remove_prefix(sizeof length + length);
  }
  Store(bytes);
}

std::string OutputFile::Close() {
  std::string bytes;
  if (container_) container_->Finish(bytes);
  if (const std::optional<std::string> cause = transcoder_ ? transcoder_->Convert("", bytes) : std::nullopt) {
    throw RunError(fmt::format("cannot write {}: {}", name_, *cause));
  }
  Store(bytes);
  if (!loose_path_.empty()) PackTar();
  if (packer_) packer_->Finish();
  file_->Sync();
  return entry_;
}

void OutputFile::Store(std::string_view bytes) {
  constexpr size_t kBytesBetweenStartSyncs = size_t{8} << 20;
  if (packer_) {
    packer_->Append(bytes);
  } else if (!bytes.empty()) {
    file_->Append(bytes);
  }
  unsynced_bytes_ += bytes.size();
  if (unsynced_bytes_ < kBytesBetweenStartSyncs) return;
  unsynced_bytes_ = 0;
  file_->StartSync();
}

void OutputFile::PackTar() {
  constexpr int64_t kPieceBytes = int64_t{256} << 10;
  const std::unique_ptr<ReadableFile> loose = folder_.files().Open(loose_path_);
  const int64_t size = loose->Size();
  file_ = folder_.files().Create(folder_.StagedPath(entry_));
  packer_ = std::make_unique<Packer>(settings_.packing, name_, size, *file_);
  for (int64_t offset = 0; offset < size; offset += kPieceBytes) packer_->Append(loose->ReadAt(offset, kPieceBytes));
  folder_.files().Remove(loose_path_);
}

}  // namespace etl::file
