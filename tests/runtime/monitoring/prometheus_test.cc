#include <gmock/gmock.h>
#include <krpc/prometheus.h>

#include <cmath>

#include "support/fixture.h"

namespace krpc::test {
namespace {

using testing::HasSubstr;

TEST(PrometheusTest, SamplesOfOneMetricStayTogether) {
  PrometheusWriter out;
  out.AddCounter("rows_total", "Rows\nread, as in C:\\t.", 9007199254740991.0, {{"table", "a"}, {"db", "x"}});
  out.AddGauge("load", "Load.", 0.25);
  out.AddCounter("rows_total", "Ignored.", 1000000, {{"table", "b"}});
  out.AddGauge("load", "", -HUGE_VAL, {{"cpu", "0"}});
  out.AddGauge("load", "", NAN, {{"cpu", "1"}});
  out.AddGauge("load", "", 1e300, {{"cpu", "2"}});
  EXPECT_EQ(out.Text(), R"(# HELP load Load.
# TYPE load gauge
load 0.25
load{cpu="0"} -Inf
load{cpu="1"} NaN
load{cpu="2"} 1e+300
# HELP rows_total Rows\nread, as in C:\\t.
# TYPE rows_total counter
rows_total{db="x",table="a"} 9007199254740991
rows_total{table="b"} 1000000
)");
  EXPECT_TRUE(Succeeded(out.status()));
}

TEST(PrometheusTest, ALabelsValueMayBeAnyBytes) {
  for (const auto& [value, written] : std::vector<std::pair<std::string, std::string>>{
           {"a\"} 1\nforged{\\", R"(a\"} 1\nforged{\\)"},
           {"größe € 𝄞", "größe € 𝄞"},
           {std::string("\0\r\x1b\x7f", 4), R"(\\x00\\x0d\\x1b\\x7f)"},
           {"\xff \x80", R"(\\xff \\x80)"},
           {"\xe2\x82", R"(\\xe2\\x82)"},                   // Cut short.
           {"\xc0\xbc", R"(\\xc0\\xbc)"},                   // An overlong "<".
           {"\xc2\x9b", R"(\\xc2\\x9b)"},                   // A control character.
           {"\xed\xa0\x80", R"(\\xed\\xa0\\x80)"},          // A surrogate.
           {"\xf4\x90\x80\x80", R"(\\xf4\\x90\\x80\\x80)"}  // Beyond Unicode.
       }) {
    PrometheusWriter out;
    out.AddGauge("g", "", 1, {{"l", value}});
    EXPECT_THAT(out.Text(), testing::EndsWith("\ng{l=\"" + written + "\"} 1\n"));
  }
}

TEST(PrometheusTest, AHistogramsBucketsAreCumulativeAndIncludeTheirBounds) {
  TimeHistogram times;
  for (const Duration time : {Duration(0), Duration(1ms), 1ms + Duration(1), Duration(1h)}) times.Add(time);
  PrometheusWriter out;
  out.AddHistogram("t_seconds", "", times, {{"a", "b"}});
  for (const char* line : {R"(_bucket{a="b",le="0.00001"} 1)", R"(_bucket{a="b",le="0.001"} 2)",
                           R"(_bucket{a="b",le="0.0025"} 3)", R"(_bucket{a="b",le="60"} 3)",
                           R"(_bucket{a="b",le="+Inf"} 4)", R"(_count{a="b"} 4)", R"(_sum{a="b"} 3600.002000001)"}) {
    EXPECT_THAT(out.Text(), HasSubstr("\nt_seconds" + std::string(line)));
  }
  EXPECT_EQ(times.QuantileBound(0.5), 1ms);
  EXPECT_EQ(times.QuantileBound(1), kNoTimeout);
  EXPECT_EQ(TimeHistogram().QuantileBound(0.5), 0s);
}

TEST(PrometheusTest, ABadSampleIsLeftOutAndNamed) {
  const auto expect_left_out = [](std::string_view words, auto add) {
    PrometheusWriter out;
    out.AddGauge("good", "Good.", 1, {{"a", "1"}, {"b", "2"}});
    const std::string before = out.Text();
    add(out);
    EXPECT_THAT(out.status().message(), HasSubstr(words));
    const std::string text = out.Text();
    EXPECT_TRUE(text.starts_with("# Error: left out")) << text;
    EXPECT_EQ(text.substr(text.find('\n') + 1), before);
  };
  expect_left_out("not a valid name", [](auto& out) { out.AddGauge("a\nb", "", 1); });
  expect_left_out("not a valid name", [](auto& out) { out.AddGauge("1a", "", 1); });
  expect_left_out("not a valid label", [](auto& out) { out.AddGauge("g", "", 1, {{"a:b", ""}}); });
  expect_left_out("label le twice", [](auto& out) { out.AddHistogram("h", "", {}, {{"le", "1"}}); });
  expect_left_out("already a gauge", [](auto& out) { out.AddCounter("good", "", 1); });
  expect_left_out("already has one", [](auto& out) { out.AddGauge("good", "", 2, {{"b", "2"}, {"a", "1"}}); });
}

}  // namespace
}  // namespace krpc::test
