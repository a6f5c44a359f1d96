#include <nlohmann/json.hpp>

#include "cordon/config/seccomp_file.hpp"

cordon::policy::SyscallFilter cordon::config::parse_seccomp_file(std::string_view text,
                                                                 const std::string&) {
  const auto root = nlohmann::json::parse(text);
  policy::SyscallFilter filter{
      {root.at("defaultAction"), root.value<std::uint16_t>("defaultErrnoRet", 1)}};
  for (const auto& item : root.at("syscalls")) {
    auto& entry = filter.entries.emplace_back();
    entry.names = item.at("names");
    entry.action = {item.at("action"), item.value<std::uint16_t>("errnoRet", 1)};
    for (const auto& arg : item.value("args", nlohmann::json::array())) {
      entry.conditions.push_back({arg.at("index"), arg.at("op"), arg.at("value"),
                                  arg.value<std::uint64_t>("valueTwo", 0)});
    }
  }
  return filter;
}
