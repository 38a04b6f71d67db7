#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/http/address.h"
#include "cli/http/figures.h"
#include "cli/http/prometheus.h"
#include "cli/http/trend.h"
#include "config/job_error.h"
#include "engine/data/as_utf8.h"
#include "engine/data/text.h"

namespace etl::http {
namespace {

using ::testing::HasSubstr;

RC_GTEST_PROP(Address, IsReadAsItWasWritten, (uint16_t port)) {
  const Address written{.host = *rc::gen::element<std::string>("0.0.0.0", "::", "fe80::1", "etl.example"),
                        .port = port};
  const Address read = ParseAddress(written.ToString());
  RC_ASSERT(read.host == written.host);
  RC_ASSERT(read.port == written.port);
}

TEST(Address, IsLoopbackUnlessTold) { EXPECT_EQ(ParseAddress("9464").ToString(), "127.0.0.1:9464"); }

TEST(Address, OnlyLocalNamesPassAsTheHostHeader) {
  for (const char* host : {"localhost", "LocalHost:80", "127.0.0.1:9464", "[::1]", "[::1]:9464", "own:1"}) {
    EXPECT_TRUE(IsLocalHostHeader(host, "own")) << host;
  }
  for (const char* host : {"", "site.example", "localhost.site.example:9464", "127.0.0.1.site.example"}) {
    EXPECT_FALSE(IsLocalHostHeader(host, "own")) << host;
  }
}

RC_GTEST_PROP(AsUtf8, GivesValidTextAndKeepsIt, (const std::string& bytes)) {
  const std::string text = AsUtf8(bytes);
  RC_ASSERT(IsValidUtf8(text));
  RC_ASSERT(AsUtf8(text) == text);
}

TEST(PrometheusText, EscapesLabels) {
  EXPECT_THAT(PrometheusText({.name = "a\"b\\c\nd\xff"}, {}), HasSubstr(R"(job_name="a\"b\\c\nd\\xff")"));
}

/// A source, a transform, a sink and dead letters.
JobStatus Chain(bool queued = false) {
  return {.phase = JobStatus::Phase::kRunning,
          .steps = {{.name = "source", .kind = StepKind::kSource, .consumers = {1}, .threads = 2},
                    {.name = "transform", .kind = StepKind::kTransform, .consumers = {2}, .threads = 2},
                    {.name = "sink", .kind = StepKind::kSink, .threads = queued ? 1 : 2, .queued = queued},
                    {.name = "letters", .kind = StepKind::kSink, .dead_letters = true, .threads = 1}}};
}

TEST(Trend, FindsTheBottleneck) {
  const struct {
    const char* why;
    bool queued;
    std::vector<double> busy;
    double blocked;
    std::optional<size_t> want;
  } cases[] = {
      {"an idle job has none", false, {0.1, 0.2, 0.1, 0}, 0, std::nullopt},
      {"the busiest step of a full thread", false, {0.3, 0.4, 0.25, 0}, 0, 1},
      {"a sink on the source's thread", false, {0.1, 0.1, 0.8, 0}, 0, 2},
      {"a sink on its own thread takes no time from the source's", true, {0.3, 0.2, 0.7, 0}, 0, std::nullopt},
      {"a sink that blocks the steps before it", true, {0.2, 0.1, 1, 0}, 0.7, 2},
      {"a full sink that blocks one of two threads", true, {0.1, 0, 1, 0}, 0.4, 2},
      {"a source that is rarely blocked", true, {0.7, 0.2, 0.9, 0}, 0.1, 0},
      {"dead letters", false, {0.1, 0.1, 0, 0.8}, 0, 3},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.why);
    JobStatus status = Chain(c.queued);
    Trend trend;
    trend.Add(status, 0);
    status.seconds = 1;
    for (size_t step = 0; step < c.busy.size(); ++step) {
      status.steps[step].busy_seconds = c.busy[step] * status.steps[step].threads;
    }
    status.steps[1].blocked_seconds = c.blocked * status.steps[1].threads;
    trend.Add(status, 0);
    EXPECT_EQ(trend.bottleneck(), c.want);
  }
}

TEST(Trend, FindsTheBottleneckAroundAnOperator) {
  const struct {
    const char* why;
    std::vector<double> busy;
    std::vector<double> blocked;
    std::optional<size_t> want;
  } cases[] = {
      {"an operator takes no time from the source's thread", {0.5, 0.5, 0.1, 0.1}, {0, 0, 0, 0}, std::nullopt},
      {"an operator that blocks the source", {0.2, 0.8, 0.1, 0.1}, {0.8, 0, 0, 0}, 1},
      {"a step on the operator's thread", {0.2, 0.2, 0.8, 0.1}, {0.8, 0, 0, 0}, 2},
      {"a sink that blocks the operator, and so the source", {0.1, 0.1, 0.1, 1}, {0.9, 0, 0.8, 0}, 3},
      {"a source that the operator waits for", {1, 0.3, 0.1, 0.1}, {0, 0, 0, 0}, 0},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.why);
    JobStatus status = Chain(/*queued=*/true);
    status.steps[3] = status.steps[2];
    status.steps[2] = {.name = "select", .kind = StepKind::kTransform, .consumers = {3}, .threads = 2};
    status.steps[1].queued = status.steps[1].keeps_state = true;
    Trend trend;
    trend.Add(status, 0);
    status.seconds = 1;
    for (size_t step = 0; step < c.busy.size(); ++step) {
      status.steps[step].busy_seconds = c.busy[step] * status.steps[step].threads;
      status.steps[step].blocked_seconds = c.blocked[step] * status.steps[step].threads;
    }
    trend.Add(status, 0);
    EXPECT_EQ(trend.bottleneck(), c.want);
  }
}

TEST(Trend, CountsTheRowsOfTheSecondInWhichTheJobWasPlanned) {
  Trend trend;
  for (const double seconds : {0, 1, 2}) trend.Add({.seconds = seconds}, 0);
  JobStatus status = Chain();
  status.steps[0].rows_in = 3000;
  for (const double seconds : {1, 2}) {
    status.seconds = 2 + seconds;
    trend.Add(status, 0);
    EXPECT_EQ(trend.latest().read, 3000 / seconds);
  }
}

TEST(Trend, TakesRatesOverItsWindowAndKeepsABoundedHistory) {
  JobStatus status = Chain();
  Trend trend;
  const auto run = [&](size_t seconds, int64_t rate) {
    for (size_t second = 0; second < seconds; ++second) {
      ++status.seconds;
      status.steps[0].rows_in += rate;
      trend.Add(status, 0);
    }
  };
  run(2 * Trend::kHistory, 100);
  EXPECT_EQ(trend.latest().read, 100);
  run(Trend::kWindow / 2, 300);
  EXPECT_EQ(trend.latest().read, 200);
  run(Trend::kWindow / 2, 300);
  EXPECT_EQ(trend.latest().read, 300);
  EXPECT_EQ(trend.history().size(), Trend::kHistory);
}

}  // namespace
}  // namespace etl::http
