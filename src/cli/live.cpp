// The commands that change a running sandbox's rules.

#include "command.hpp"
#include "cordon/control/client.hpp"
#include "cordon/policy/invalid.hpp"
#include "cordon/sys/message.hpp"

namespace cordon::cli {
namespace {

/// The parser's advice is written for `cordon run`.
control::Json answer_to_change(control::Client& client) try {
  constexpr std::chrono::seconds kPatience{60};
  return client.answer(kPatience);
} catch (const control::Refusal& refusal) {
  constexpr std::string_view kFlag = "; use --allow-private ";
  std::string message = refusal.what();
  const std::size_t at = message.rfind(kFlag);
  if (at == std::string::npos) throw;
  throw policy::Invalid(message.replace(
      at, kFlag.size(), "; use cordon allow " + client.link().name + " --private "));
}

int change_rules(const std::string& verb, const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.operands;
  if (words.size() < 2) {
    throw policy::Invalid("cordon " + verb + " needs a sandbox's name and a rule, as in cordon " +
                          verb + " work example.com; `cordon ps` lists the names");
  }
  control::Client client = control::Client::connect(words.front());
  client.request({{"request", verb},
                  {"rules", std::vector(words.begin() + 1, words.end())},
                  {"private", arguments.has("--private")}});
  const control::Json answer = answer_to_change(client);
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
