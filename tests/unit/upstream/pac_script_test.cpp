#include "upstream/pac_script.hpp"

#include <gtest/gtest.h>

namespace cordon::upstream {
namespace {

PacOutcome run(const std::string& script) {
  return evaluate_pac(
      script, "https://www.shop.test/", "www.shop.test",
      {.resolve = [](const std::string& name) { return name == "db.corp" ? "10.1.2.3" : ""; },
       .own_address = [] { return "192.168.7.7"; }});
}

/// The clock stands at Friday, 24 December 2021, 22:30:15 local time, an hour ahead of GMT.
std::string value_of(const std::string& expression) {
  return run("var Real = Date; Date = function () { var now = {}, at = Real.UTC(2021, 11, 24, 21, "
             "30, 15);"
             "['FullYear', 'Month', 'Date', 'Day', 'Hours', 'Minutes', 'Seconds'].forEach(function "
             "(field) {"
             "  now['getUTC' + field] = function () { return new Real(at)['getUTC' + field](); };"
             "  now['get' + field] = function () { return new Real(at + 3600000)['getUTC' + "
             "field](); };"
             "}); return now; };"
             "function FindProxyForURL(url, host) { return String(" +
             expression + "); }")
      .text;
}

TEST(PacFunctions, TheseHold) {
  for (const char* expression : {
           "isPlainHostName('www')",
           "dnsDomainIs(host, '.Shop.test')",
           "localHostOrDomainIs('www', 'www.shop.test')",
           "localHostOrDomainIs(host, 'www.shop.test')",
           "dnsDomainLevels(host) == 2",
           "isResolvable('db.corp')",
           "dnsResolve('db.corp') == '10.1.2.3'",
           "dnsResolve('nowhere') === null",
           "isInNet('db.corp', '10.0.0.0', '255.0.0.0')",
           "isInNet(myIpAddress(), '192.168.0.0', '255.255.0.0')",
           "convert_addr('1.0.0.2') == 16777218",
           "shExpMatch(url, 'https://*.shop.tes?/*')",
           "shExpMatch(host, '(*.mall.test|*.shop.test)')",
           "weekdayRange('FRI')",
           "weekdayRange('MON', 'FRI', 'GMT')",
           "weekdayRange('THU', 'MON')",
           "dateRange(24)",
           "dateRange('DEC', 'GMT')",
           "dateRange(2021)",
           "dateRange(24, 'DEC')",
           "dateRange(20, 25)",
           "dateRange('NOV', 'FEB')",
           "dateRange(23, 'DEC', 2, 'JAN')",
           "dateRange('OCT', 2021, 'MAR', 2022)",
           "dateRange(24, 'DEC', 2021, 1, 'JAN', 2022)",
           "timeRange(22)",
           "timeRange(21, 'GMT')",
           "timeRange(20, 6)",
           "timeRange(22, 30, 22, 45)",
           "timeRange(22, 30, 0, 22, 30, 15)",
           "alert('ignored') === undefined",
           "console.log('ignored') === undefined && console.error(1, 2) === undefined",
       }) {
    EXPECT_EQ(value_of(expression), "true") << expression;
  }
}

TEST(PacFunctions, TheseDoNot) {
  for (const char* expression : {
           "isPlainHostName(host)",
           "isPlainHostName('2001:db8::1')",
           "dnsDomainIs('www', '.shop.test')",
           "localHostOrDomainIs('ww', 'www.shop.test')",
           "localHostOrDomainIs('www.mall.test', 'www.shop.test')",
           "isResolvable('nowhere')",
           "isInNet('db.corp', '10.1.3.0', '255.255.255.0')",
           "isInNet('nowhere', '0.0.0.0', '0.0.0.0')",
           "isInNet(dnsResolve('nowhere'), '0.0.0.0', '0.0.0.0')",
           "shExpMatch('wwwxshop.test', 'www.shop.test')",
           "shExpMatch(host, 'shop.*')",
           "weekdayRange('SAT', 'THU')",
           "weekdayRange('XYZ')",
           "dateRange(25, 'DEC')",
           "dateRange('JAN', 'NOV')",
           "dateRange(25, 'DEC', 2021, 1, 'JAN', 2022)",
           "dateRange()",
           "timeRange(22, 'GMT')",
           "timeRange(9, 17)",
           "timeRange(22, 30, 0, 22, 30, 14)",
       }) {
    EXPECT_EQ(value_of(expression), "false") << expression;
  }
}

TEST(PacScript, IsReadAsEditorsSaveIt) {
  const std::string script = "function FindProxyForURL(url, host) {\r\n return 'PROXY a:1';\r\n}";
  for (const char* start :
       {"", "\xEF\xBB\xBF", "// Z\xFCrich\r\n", "// Z\xC3\xBCrich\n", "\xC2\xA0\r\n\r\n"}) {
    EXPECT_EQ(run(start + script).text, "PROXY a:1") << start;
  }
}

TEST(PacScript, AFaultIsNamed) {
  const struct {
    std::string script;
    const char* want;
  } cases[] = {
      {"\n<html>Please log in</html>", "doesn't parse: SyntaxError"},
      {"\n\nfunction (", "line 3"},
      {std::string("\xFF\xFE/\0/\0", 6), "save it as UTF-8"},
      {"", "defines no FindProxyForURL"},
      {"function FindProxyForURL() { return missing(); }", "failed: ReferenceError"},
      {"function FindProxyForURL() { return FindProxyForURL() + 1; }", "failed: RangeError"},
      {"function FindProxyForURL() {}", "returned no string"},
  };
  for (const auto& c : cases) {
    const PacOutcome outcome = run(c.script);
    EXPECT_FALSE(outcome.ok) << c.script;
    EXPECT_NE(outcome.text.find(c.want), std::string::npos) << outcome.text;
  }
}

}  // namespace
}  // namespace cordon::upstream
