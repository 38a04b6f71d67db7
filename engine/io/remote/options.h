#pragma once

#include <memory>
#include <optional>
#include <string>

#include "config/duration.h"
#include "config/option_spec.h"
#include "engine/io/remote/patience.h"
#include "engine/io/remote/store.h"
#include "engine/io/remote/url.h"

namespace etl::remote {

/// How to reach a store, under SeaTunnel's names. The environment supplies what is left out.
struct StoreOptions {
  Patience patience() const;

  Secret access_key;
  Secret secret_key;
  Secret session_token;
  Located<std::string> s3_endpoint;
  Located<std::string> s3_region;
  Located<std::string> s3_provider;
  std::optional<bool> s3_path_style;
  Properties s3_properties;

  Located<std::vector<std::string>> name_nodes;
  Located<std::string> hdfs_site_path;
  std::string hdfs_user;

  std::string ca_file;
  int max_retries = 7;
  std::optional<PositiveDuration> silence_timeout;
};

/// Declares the options of S3, of HDFS, or with kNone of both.
template <class Options>
void DeclareStoreOptions(OptionSpec<Options>& spec, Service service) {
  using O = StoreOptions;
  if (service != Service::kHdfs) {
    spec.Add(
        "fs.s3a.endpoint", &O::s3_endpoint,
        "The server's URL, or its host for HTTPS. By default `$AWS_ENDPOINT_URL`, or else Amazon's of the region.");
    spec.Add("access_key", &O::access_key, "The key's id. By default `$AWS_ACCESS_KEY_ID`.");
    spec.Add("secret_key", &O::secret_key, "The key's secret. By default `$AWS_SECRET_ACCESS_KEY`.")
        .Alias("access_secret");
    spec.Add("session_token", &O::session_token, "The token of a temporary key.");
    spec.Add("region", &O::s3_region, "By default the one in Amazon's host name, `$AWS_REGION`, or `us-east-1`.");
    spec.Add("fs.s3a.aws.credentials.provider", &O::s3_provider,
             "Hadoop's class for the keys. With `AnonymousAWSCredentialsProvider` nothing is signed; one that would "
             "ask the machine's cloud is refused.");
    spec.Add("fs.s3a.path.style.access", &O::s3_path_style,
             "Whether the bucket goes into the path, and not the host name. By default it does if the endpoint has a "
             "port, or is no domain name.");
    spec.Add("hadoop_s3_properties", &O::s3_properties, "Settings by Hadoop's names, such as `fs.s3a.multipart.size`.");
  }
  if (service != Service::kS3) {
    spec.Add("webhdfs_address", &O::name_nodes,
             "For `hdfs://`: the `host:port` or URL of each name node's HTTP server. By default from `hdfs-site.xml`, "
             "or else port 9870 of the path's host.");
    spec.Add("hdfs_site_path", &O::hdfs_site_path,
             "The `hdfs-site.xml` that has those addresses. By default the one in `$HADOOP_CONF_DIR`.");
    spec.Add("remote_user", &O::hdfs_user, "The user in HDFS. By default `$HADOOP_USER_NAME`, or else this one.");
    for (const char* const key : {"kerberos_principal", "kerberos_keytab_path"}) {
      spec.Refuse(key, "Kerberos is not supported; go through an HttpFS gateway that takes user names").UnlessEqual("");
    }
    spec.Ignore("krb5_path", "only Kerberos reads it");
  }
  spec.Add("ca_file", &O::ca_file, "A PEM file of the authorities that HTTPS trusts, in place of the system's.");
  spec.Add("max_retries", &O::max_retries, "How often a request is sent again after a passing fault.").Range(0, 1000);
  spec.Add(
          "silence_timeout", &O::silence_timeout,
          "How long a request waits for the server's next byte; by default 30 seconds. It is then sent only once more.")
      .Example("\"2 minutes\"");
}

/// The store that holds `url`, which is a NormalUrl. It connects to nothing yet. Throws JobError.
std::shared_ptr<Store> OpenStore(const std::string& url, const StoreOptions& options);

/// The first of these environment variables that is not empty, or else "".
std::string FromEnvironment(std::initializer_list<const char*> names);

}  // namespace etl::remote
