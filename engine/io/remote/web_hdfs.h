#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/io/remote/options.h"

namespace etl::remote {

struct HdfsSettings {
  std::vector<std::string> name_nodes;  // URLs without a final slash. One of them is active at a time.
  std::string user;
  std::string ca_file;
  Patience patience;
};

/// Finds the HTTP servers of the file system that `url` names. Throws JobError.
HdfsSettings ReadHdfsSettings(const Url& url, const StoreOptions& options);

std::shared_ptr<Store> OpenWebHdfs(HdfsSettings settings);

}  // namespace etl::remote
