#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "engine/io/remote/options.h"

namespace etl::remote {

struct S3Settings {
  std::string bucket;
  std::string bucket_url;  // Without a final slash.
  std::string region;
  std::string ca_file;
  Secret access_key;
  Secret secret_key;
  Secret session_token;
  bool anonymous = false;
  int64_t part_bytes = int64_t{64} << 20;  // A larger file is uploaded and copied in parts.
  int64_t page_entries = 1000;
  Patience patience;
};

/// Missing keys are no mistake yet, so that a job can be checked where its secrets are not. Throws JobError.
S3Settings ReadS3Settings(const std::string& bucket, const StoreOptions& options);

std::shared_ptr<Store> OpenS3(S3Settings settings);

}  // namespace etl::remote
