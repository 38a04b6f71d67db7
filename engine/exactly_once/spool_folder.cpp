#include "engine/exactly_once/spool_folder.h"

#include <fmt/core.h>

#include "engine/checkpoint/folder.h"
#include "engine/crash_point.h"
#include "engine/spool/spool.h"

namespace etl {
namespace {

constexpr std::string_view kRefusedSuffix = ".refused";

}  // namespace

std::string SpoolFolder::FolderOf(Epoch epoch) const { return fmt::format("{}/{}", path_, epoch); }

std::string SpoolFolder::SpoolOf(Epoch epoch, const MarkerKey& writer) const {
  return fmt::format("{}/{}-{}", FolderOf(epoch), writer.sink_id, writer.writer);
}

const TablePtr& SpoolFolder::RefusalTable() {
  static const auto table = std::make_shared<const Table>(Table{"refusals", {Field{"cause", TypeId::kString}}});
  return table;
}

std::string SpoolFolder::RefusalDraftOf(Epoch epoch, const MarkerKey& writer) const {
  return SpoolOf(epoch, writer) + ".draft";
}

void SpoolFolder::PublishRefusals(Epoch epoch, const MarkerKey& writer, bool drafted) const {
  const std::string path = SpoolOf(epoch, writer).append(kRefusedSuffix);
  if (drafted) {
    files_.Rename(RefusalDraftOf(epoch, writer), path);
  } else {
    files_.Remove(path);  // Of an earlier attempt, which did not commit.
  }
  files_.SyncFolder(FolderOf(epoch));
  if (drafted) Pass(CrashPoint::kRefusalsSaved);
}

void SpoolFolder::ForEachRefusal(const RefusalHandler& handler) const {
  for (const Epoch epoch : Epochs()) {
    for (const std::string& name : files_.List(FolderOf(epoch))) {
      if (!name.ends_with(kRefusedSuffix)) continue;
      SpoolReader reader(files_, fmt::format("{}/{}", FolderOf(epoch), name), RefusalTable());
      while (const std::optional<Batch> batch = reader.Next()) {
        for (size_t row = 0; row < batch->size(); ++row) {
          handler(reader.header().sink, batch->origin(row), batch->column(0).Get<std::string_view>(row));
        }
      }
    }
  }
}

void SpoolFolder::RemoveEpochs(const std::function<bool(Epoch)>& predicate) const {
  for (const Epoch epoch : Epochs()) {
    if (!predicate(epoch)) continue;
    const std::string folder = FolderOf(epoch);
    for (const std::string& name : files_.List(folder)) files_.Remove(fmt::format("{}/{}", folder, name));
    files_.SyncFolder(folder);
    files_.Remove(folder);
    files_.SyncFolder(path_);
  }
}

bool SpoolFolder::RemoveSpools(Epoch epoch) const {
  const std::string folder = FolderOf(epoch);
  const std::vector<std::string> names = files_.List(folder);
  bool has_refusals = false;
  for (const std::string& name : names) {
    if (name.ends_with(kRefusedSuffix)) {
      has_refusals = true;
    } else {
      files_.Remove(fmt::format("{}/{}", folder, name));
      Pass(CrashPoint::kSpoolRemoved);
    }
  }
  if (!has_refusals) files_.Remove(folder);
  return has_refusals;
}

std::vector<Epoch> SpoolFolder::Epochs() const { return checkpoint::ListEpochs(files_, path_); }

}  // namespace etl
