#include "connectors/jdbc/endpoint.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

namespace etl::jdbc {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

Endpoint ParseQuietly(const std::string& url, const Properties& properties = {}) {
  Warnings warnings;
  Endpoint endpoint = ParseEndpoint({Secret(url)}, properties, warnings);
  EXPECT_THAT(warnings.messages(), IsEmpty());
  return endpoint;
}

/// The error, or else the warnings.
std::string ComplaintsAbout(const std::string& url) {
  Warnings warnings;
  try {
    ParseEndpoint({Secret(url)}, {}, warnings);
  } catch (const JobError& error) {
    return std::string("error: ") + error.what();
  }
  std::string all;
  for (const std::string& message : warnings.messages()) all += "warning: " + message;
  return all;
}

TEST(Endpoint, ReadsThePlace) {
  const struct {
    const char *url, *described, *database;
  } cases[] = {
      {"jdbc:mysql://db.example/shop", "MySQL at db.example:3306", "shop"},
      {" JDBC:MySQL://localhost:4000/a%20b?useUnicode=true&amp;characterEncoding=UTF-8\n", "MySQL at localhost:4000",
       "a b"},
      {"jdbc:mariadb://[::1]:3307", "MySQL at [::1]:3307", ""},
      {"jdbc:mysql:///shop", "MySQL at localhost:3306", "shop"},
      {"jdbc:postgresql://ann:p@ss@db.example/shop?reWriteBatchedInserts=true", "PostgreSQL at db.example:5432",
       "shop"},
      {"jdbc:sqlite:out/a+b%20.db?busy_timeout=5", "SQLite file out/a+b%20.db", "out/a+b%20.db"},
      {"jdbc:sqlite:file:a%20b.db", "SQLite file a b.db", "a b.db"},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.url);
    const Endpoint endpoint = ParseQuietly(c.url);
    EXPECT_EQ(endpoint.Describe(), c.described);
    EXPECT_EQ(endpoint.database, c.database);
  }
}

TEST(Endpoint, ReadsTheLoginAsEachDriverDoes) {
  EXPECT_EQ(ParseQuietly("jdbc:mysql://ann:p%40:s@h/d").password.Reveal(), "p@:s");
  EXPECT_EQ(ParseQuietly("jdbc:mysql://h/d?password=a+b%2B=@%").password.Reveal(), "a b+=@%");
  EXPECT_EQ(ParseQuietly("jdbc:mariadb://h/d?password=a+b").password.Reveal(), "a+b");
  EXPECT_EQ(ParseQuietly("jdbc:postgresql://ann@h/d?user=bob", {{"user", "cy"}}).user, "cy");
}

TEST(Endpoint, ReadsTlsModes) {
  using enum TlsMode;
  const struct {
    const char* url;
    TlsMode want;
  } cases[] = {
      {"jdbc:mysql://h/d", kPreferred},
      {"jdbc:mysql://h/d?useSSL=false", kDisabled},
      {"jdbc:mysql://h/d?useSSL=false&verifyServerCertificate=true", kDisabled},
      {"jdbc:mysql://h/d?useSSL=true", kRequired},
      {"jdbc:mysql://h/d?useSSL=false&requireSSL=true", kRequired},
      {"jdbc:mysql://h/d?useSSL=true&verifyServerCertificate=true", kVerifyCa},
      {"jdbc:mysql://h/d?useSSL=false&sslMode=verify_identity", kVerifyHost},
      {"jdbc:mysql://h/d?sslCa=ca.pem", kVerifyCa},
      {"jdbc:mysql://h/d?sslCert=me.pem&sslKey=me.key", kRequired},
      {"jdbc:mariadb://h/d", kDisabled},
      {"jdbc:mariadb://h/d?useSsl=true", kVerifyHost},
      {"jdbc:mariadb://h/d?useSsl=true&trustServerCertificate=true", kRequired},
      {"jdbc:mariadb://h/d?sslMode=verify-ca", kVerifyCa},
      {"jdbc:postgresql://h/d", kPreferred},
      {"jdbc:postgresql://h/d?ssl", kVerifyHost},
      {"jdbc:postgresql://h/d?ssl=true&sslmode=require", kRequired},
      {"jdbc:postgresql://h/d?ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory", kRequired},
  };
  for (const auto& c : cases) EXPECT_EQ(ParseQuietly(c.url).tls.mode, c.want) << c.url;
}

TEST(Endpoint, ReadsTimeZones) {
  const auto zones = [](const std::string& zone) {
    return ParseQuietly("jdbc:mysql://h/d?serverTimezone=" + zone).time_zones;
  };
  EXPECT_THAT(zones("GMT%2b8"), ElementsAre("+08:00"));
  EXPECT_THAT(zones("GMT+8"), ElementsAre("+08:00"));
  EXPECT_THAT(zones("-03:30"), ElementsAre("-03:30"));
  EXPECT_THAT(zones("UTC"), ElementsAre("+00:00"));
  EXPECT_THAT(zones("Asia/Shanghai"), ElementsAre("Asia/Shanghai", "+08:00"));
  EXPECT_THAT(zones("Europe%2FBerlin"), ElementsAre("Europe/Berlin"));
  EXPECT_THAT(zones("SERVER"), IsEmpty());
}

TEST(Endpoint, ReadsTimeoutsAndVariables) {
  const Endpoint mysql =
      ParseQuietly("jdbc:mysql://h/d?connectTimeout=1500&socketTimeout=0&sessionVariables=a=1;b='x;y'");
  EXPECT_EQ(mysql.connect_timeout.count(), 2);
  EXPECT_EQ(mysql.socket_timeout.count(), 0);
  EXPECT_THAT(mysql.session_setup, ElementsAre("SET a=1,b='x;y'"));
  EXPECT_EQ(ParseQuietly("jdbc:postgresql://h/d?socketTimeout=30").socket_timeout.count(), 30);
}

TEST(Endpoint, NamesTheCauseAndNeverTheSecret) {
  const struct {
    const char *url, *want;
  } cases[] = {
      {"jdbc:oracle:thin:ann/SECRET@h", "error: the url must begin with jdbc:mysql://"},
      {"jdbc:mysql://ann:SECRET/d", "error: the url has a port that is not"},
      {"jdbc:mysql://h:70000/d", "error: the url has a port that is not"},
      {"jdbc:mysql://a,b/d", "with one host"},
      {"jdbc:mysql://h/d;password=SECRET", "error: the url must have the form"},
      {"jdbc:mysql://ann:1?SECRET@h/d", "write & as %26 and ? as %3F"},
      {"jdbc:mysql://h/d?password=a&SECRET", "write & as %26"},
      {"jdbc:mysql://h/d?password=a&SECRET=b", "warning: the connection parameter after the password is unknown"},
      {"jdbc:mysql://h/d?sockettimout=1", "is unknown and has no effect; did you mean \"socketTimeout\"?"},
      {"jdbc:mysql://h/d?sslMode=SECRET", "error: the connection parameter \"sslMode\" must be one of DISABLED"},
      {"jdbc:mysql://h/d?requireSLL=true", "did you mean \"requireSSL\"?"},
      {"jdbc:mysql://h/d?tlsCiphersuites=SECRET",
       "error: the connection parameter \"tlsCiphersuites\" bears on security"},
      {"jdbc:mysql://h/d?allowPublicKeyRetrieval=false", "can be false only with sslMode=REQUIRED"},
      {"jdbc:mysql://h/d?connectTimeout=-1", "must be a whole number"},
      {"jdbc:mysql://h/d?serverTimezone=Mars/Olympus", "must be a zone such as"},
      {"jdbc:postgresql://h/d?sslhostnameverifier=x", "bears on security"},
      {"jdbc:postgresql://h/d?sslfactory=com.example.Own", "must be one of"},
      {"jdbc:sqlite::memory:", "error: the url names no file"},
      {"jdbc:sqlite:a.db?cipher=x&key=SECRET", "bears on security"},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.url);
    EXPECT_THAT(ComplaintsAbout(c.url), HasSubstr(c.want));
    EXPECT_THAT(ComplaintsAbout(c.url), Not(HasSubstr("SECRET")));
  }
}

}  // namespace
}  // namespace etl::jdbc
