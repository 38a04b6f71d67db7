#pragma once

#include <map>
#include <string>

#include "engine/io/remote/http.h"
#include "engine/io/remote/s3.h"
#include "engine/io/remote/xml.h"

namespace etl::remote {

struct S3Request {
  std::string method;
  std::string key;  // Empty for the bucket.
  std::map<std::string, std::string> query;
  std::map<std::string, std::string> headers;  // Names are in lower case.
  Body body;
};

/// Sends single signed requests to one bucket. Safe on any thread.
class S3Client {
 public:
  explicit S3Client(S3Settings settings);

  const S3Settings& settings() const { return settings_; }

  /// Throws PassingError or RunError unless the answer is a success, or has one of the `expected` statuses.
  Response Send(const S3Request& request, std::initializer_list<int> expected = {});

  /// The document in a successful answer. A copy may fail after it has sent its status, which then throws as Send does.
  static XmlElement DocumentOf(const Response& response);

 private:
  S3Settings settings_;
  HttpClient http_;
};

}  // namespace etl::remote
