#include <algorithm>

#include "config/glob.hpp"
#include "cordon/config/profile.hpp"
#include "cordon/config/seccomp_file.hpp"
#include "cordon/config/srt_settings.hpp"
#include "cordon/config/variables.hpp"
#include "cordon/learn/rules.hpp"
#include "job/job.hpp"
#include "targets.hpp"

namespace cordon::fuzz {
namespace {

using config::JsonValue;

const config::Surroundings& nowhere() {
  static const config::Surroundings surroundings{.directory = "/nonexistent/work",
                                                 .home = "/nonexistent"};
  return surroundings;
}

/// Whether a reader would open a file that the document names, or search a directory. Generated
/// input must not be let loose on the machine's files.
bool leads_to_files(const JsonValue& value, bool in_reference = false, bool in_paths = false) {
  in_reference = in_reference || value.key() == "extends" || value.key() == "seccomp";
  in_paths = in_paths || value.key() == "filesystem" || value.key() == "credentials";
  const auto leads = [&](const JsonValue& v) { return leads_to_files(v, in_reference, in_paths); };
  if (value.type() == JsonValue::Type::kArray) return std::ranges::any_of(value.items(), leads);
  if (value.type() == JsonValue::Type::kObject) return std::ranges::any_of(value.members(), leads);
  return value.type() == JsonValue::Type::kString &&
         ((in_reference && config::names_a_file(value.string())) ||
          (in_paths && config::is_glob(value.string())));
}

std::optional<JsonValue> document_of(std::string_view text) {
  auto document = accepted([&] { return JsonValue::parse(text, "input.json"); });
  if (document && leads_to_files(*document)) return std::nullopt;
  return document;
}

std::optional<std::vector<std::string>> rules_of(std::string_view text) {
  const auto document = document_of(text);
  if (!document) return std::nullopt;
  return accepted([&] {
    std::vector<std::string> rules;
    for (const auto& rule : config::merged(config::read_profile(*document, nowhere())).rules) {
      require(!rule.origin.empty(), "a rule knows where it was written");
      rules.push_back(std::string(flag_of(rule.kind)) + " " + rule.text());
    }
    return rules;
  });
}

std::string as_saved_on_windows(std::string_view text) {
  std::string saved = text.starts_with("\xef\xbb\xbf") ? "" : "\xef\xbb\xbf";
  for (const char c : text) saved += c == '\n' ? "\r\n" : std::string(1, c);
  return saved;
}

void require_every_byte_kept(std::string_view before, std::string_view after) {
  std::size_t kept = 0;
  for (const char c : after) kept += kept < before.size() && before[kept] == c ? 1 : 0;
  require(kept == before.size(), "learn keeps every byte");
}

void check_learning(std::string_view before, std::vector<std::string> rules) {
  const std::string after =
      learn::with_rules(std::string(before), "allow", {"a.test", "m.test:22"});
  rules.insert(rules.end(), {"--allow a.test", "--allow m.test:22"});
  const auto learnt = rules_of(after);
  require(learnt && std::ranges::is_permutation(*learnt, rules),
          "learn adds its rules, and no more");
  require_every_byte_kept(before, after);
}

void check_learning_a_step(std::string_view before, const job::Job& job) {
  const std::size_t last = job.steps.size() - 1;
  const std::string after = learn::with_step_rules(std::string(before), last, "allow", {"a.test"});
  require_every_byte_kept(before, after);
  const job::Job learnt = job::Job::from(JsonValue::parse(after, "job"), nowhere());
  for (std::size_t i = 0; i <= last; ++i) {
    const auto has_more = config::merged(learnt.steps.at(i).layers).rules.size() -
                          config::merged(job.steps[i].layers).rules.size();
    require(has_more <= (i == last ? 1 : 0), "only that step gains the rule");
  }
}

}  // namespace

void profile(std::string_view input) {
  const auto rules = rules_of(input);
  if (!rules) return;
  require(rules_of(as_saved_on_windows(input)) == rules, "a BOM and CRLF change nothing");
  // learn refuses to write where it has missed a key that is spelt with escapes.
  if (input.find("\\u00") == std::string_view::npos) check_learning(input, *rules);
}

void settings(std::string_view input) {
  if (const auto layer = accepted([&] { return config::parse_env_file(input, "env"); })) {
    for (const auto& [name, variable] : layer->set) {
      require(!name.empty() && name.find_first_of("=\n") == std::string::npos &&
                  variable.value.find('\n') == std::string::npos,
              "a line of an env file is one variable");
    }
  }
  const auto document = document_of(input);
  if (!document) return;
  if (const auto filter = accepted([&] { return config::parse_seccomp_file(input, "s.json"); })) {
    for (const auto& entry : filter->entries) {
      for (const auto& condition : entry.conditions) {
        require(condition.index < 6, "a system call has six arguments");
      }
    }
  }
  if (const auto job = accepted([&] { return job::Job::from(*document, nowhere()); })) {
    require(!job->steps.empty(), "a job has steps");
    for (const job::Step& step : job->steps) {
      require(!step.command.empty(), "a step has a command");
      for (const std::string& name : step.services) {
        require(&job->step(name) < &step && job->step(name).service, "a service starts earlier");
      }
    }
    if (input.find("\\u00") == std::string_view::npos) check_learning_a_step(input, *job);
  }
  accepted([&] { return config::read_srt_settings(*document, nowhere().directory, nowhere()); });
}

}  // namespace cordon::fuzz
