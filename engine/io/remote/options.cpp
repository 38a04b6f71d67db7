#include "engine/io/remote/options.h"

#include <cstdlib>

#include "engine/io/remote/s3.h"
#include "engine/io/remote/web_hdfs.h"

namespace etl::remote {

Patience StoreOptions::patience() const {
  constexpr int64_t kDefaultSilenceMs = 30'000;
  return {max_retries, std::chrono::milliseconds(MillisOf(silence_timeout).value_or(kDefaultSilenceMs))};
}

std::shared_ptr<Store> OpenStore(const std::string& url, const StoreOptions& options) {
  if (ServiceOf(url) == Service::kS3) return OpenS3(ReadS3Settings(std::string(Url(url).authority), options));
  return OpenWebHdfs(ReadHdfsSettings(Url(url), options));
}

std::string FromEnvironment(std::initializer_list<const char*> names) {
  for (const char* const name : names) {
    const char* const value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return "";
}

}  // namespace etl::remote
