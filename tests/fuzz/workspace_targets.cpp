// What a repository, a CI runner or a step's output hands to cordon.

#include <algorithm>
#include <tuple>

#include "cordon/git/config.hpp"
#include "cordon/git/config_changes.hpp"
#include "cordon/git/index.hpp"
#include "job/command_escaper.hpp"
#include "job/github.hpp"
#include "job/gitlab.hpp"
#include "job/masker.hpp"
#include "job/workflow_command.hpp"
#include "targets.hpp"

namespace cordon::fuzz {
namespace {

using git::Config;

template <typename Filter>
std::string fed_bytewise(Filter& filter, std::string_view bytes) {
  std::string shown;
  for (const char& byte : bytes) shown += filter.feed({&byte, 1});
  return shown;
}

/// The text between the commands is joined, however it came.
std::vector<job::CommandReader::Piece> pieces_of(std::string_view text, std::size_t cut_every) {
  job::CommandReader reader({"error", "group"});
  std::vector<job::CommandReader::Piece> all(1);
  const auto add = [&](const std::vector<job::CommandReader::Piece>& pieces) {
    for (const auto& piece : pieces) {
      if (const auto* more = std::get_if<std::string>(&piece)) {
        std::get<std::string>(all.back()) += *more;
      } else {
        all.insert(all.end(), {piece, std::string()});
      }
    }
  };
  for (std::size_t at = 0; at < text.size(); at += cut_every)
    add(reader.feed(text.substr(at, cut_every)));
  add(reader.finish());
  return all;
}

void check_commands(std::string_view input) {
  const auto pieces = pieces_of(input, input.size());
  require(pieces_of(input, 1) == pieces, "reading commands doesn't depend on the cuts");
  for (const auto& piece : pieces) {
    const auto* command = std::get_if<job::WorkflowCommand>(&piece);
    if (command == nullptr || command->too_long) continue;
    const std::string line = command->line();
    require(line.find_first_of("\r\n") == line.size() - 1, "a command is one line");
    require(command->name == "add-mask" || command->name == "error" || command->name == "group",
            "only the named commands are read");
    if (line.size() > job::CommandReader::kMaxLineBytes) continue;
    require(pieces_of(line, line.size()).at(1) == piece, "a command reads back as itself");
  }
}

}  // namespace

void git_config(std::string_view input) {
  const Config config = Config::parse(input);
  for (const Config::Setting& setting : config.settings()) {
    require(!setting.name.empty() &&
                (setting.section + setting.name)
                        .find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") ==
                    std::string::npos,
            "a setting's name is plain lower-case text");
  }
  const auto fields = [](const Config::Setting& s) {
    return std::tie(s.section, s.subsection, s.name, s.value, s.has_value);
  };
  const Config again = Config::parse(git::config_text(config.settings()));
  require(std::ranges::equal(again.settings(), config.settings(), {}, fields, fields),
          "settings that are written out parse to the same");

  const std::string host = "[core]\n\tbare = false\n[remote \"origin\"]\n\turl = https://a.test/\n";
  const std::string merged = git::merge_changes(host, input, host).text;
  require(merged.starts_with(host), "the command changes none of the host's core and remote");
  const Config added = Config::parse(merged.substr(host.size()));
  for (const Config::Setting& setting : added.settings()) {
    require(setting.section != "remote" && !setting.section.starts_with("include") &&
                setting.name != "hookspath" && setting.name != "fsmonitor",
            "nor does it add what git would run or contact");
  }
  require(!git::has_unwritten_entry(input, ".vscode") || input.find(".vscode") != input.npos,
          "an index entry is in the index");
  require(git::staged_content(input).value_or("").size() <= input.size(),
          "what is staged is a part of the index");
}

void runner(std::string_view input) {
  check_commands(input);
  if (const auto outputs = accepted([&] { return job::parse_outputs(input); })) {
    for (const auto& [name, value] : *outputs) {
      require(name.find_first_of("=\n") == std::string::npos, "an output's name is one word");
    }
  }
  for (const job::Artifact& artifact : job::parse_artifacts(input)) {
    require(artifact.name.find('\n') == std::string::npos, "an artifact is one line");
  }
  if (const auto job = accepted([&] { return job::GitLabJob::parse(input); })) {
    require((job->id + job->project_id).find_first_not_of("0123456789") == std::string::npos,
            "ids, which name directories, are numbers");
  }

  const std::string secrets[] = {"abab", "bac"};
  job::Masker masker(secrets);
  const std::string masked = masker.mask(input);
  for (const std::string& secret : secrets) {
    require(masked.find(secret) == std::string::npos, "no secret is shown");
  }
  const std::string streamed = fed_bytewise(masker, input);
  require(streamed + masker.finish() == masked, "masking doesn't depend on the cuts");

  job::CommandEscaper escaper;
  const std::string escaped = job::CommandEscaper().feed(input);
  require(fed_bytewise(escaper, input) == escaped, "nor does defusing");
  for (const char* command : {"\n::error", "##[", "##vso[", "section_start:", "section_end:"}) {
    require(("\n" + escaped).find(command) == std::string::npos, "no command is left");
  }
}

}  // namespace cordon::fuzz
