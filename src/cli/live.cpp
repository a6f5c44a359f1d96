// The commands that change a running sandbox's rules.

#include "command.hpp"
#include "cordon/control/client.hpp"
#include "cordon/policy/invalid.hpp"
#include "cordon/sys/message.hpp"

namespace cordon::cli {
namespace {

int change_rules(const std::string& verb, const Arguments& arguments) {
  constexpr std::chrono::seconds kPatience{60};
  const std::vector<std::string>& words = arguments.operands;
  if (words.size() < 2) {
    throw policy::Invalid("cordon " + verb + " needs a sandbox's name and a rule, as in cordon " +
                          verb + " work example.com; `cordon ps` lists the names");
  }
  control::Client client = control::Client::connect(words.front());
  client.request({{"request", verb},
                  {"rules", std::vector(words.begin() + 1, words.end())},
                  {"private", arguments.has("--private")}});
  const control::Json answer = client.answer(kPatience);
  for (const std::string& note : control::strings_at(answer, "notes")) sys::say(note);
  if (const std::uint64_t ended = answer.value("ended", std::uint64_t{0})) {
    sys::say("ended " + std::to_string(ended) + (ended == 1 ? " connection" : " connections"));
  }
  return 0;
}

}  // namespace

Command allow_command() {
  return {
      .name = "allow",
      .operands = "NAME [--private] RULE...",
      .summary = "Let a running sandbox reach more",
      .examples =
          "cordon allow work github.com:22\n"
          "cordon allow work --private localhost:5432\n",
      .flags = {{"--private", "", "", "Allow it even if it is private or this machine", "Options"}},
      .main = [](const Arguments& arguments) { return change_rules("allow", arguments); },
  };
}

Command deny_command() {
  return {
      .name = "deny",
      .operands = "NAME RULE...",
      .summary = "Refuse a destination in a running sandbox, and end its connections",
      .examples = "cordon deny work '*.example.com'\n",
      .main = [](const Arguments& arguments) { return change_rules("deny", arguments); },
  };
}

}  // namespace cordon::cli
