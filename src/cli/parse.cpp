#include <getopt.h>

#include <algorithm>

#include "command.hpp"
#include "cordon/config/suggestion.hpp"
#include "cordon/policy/invalid.hpp"

namespace cordon::cli {
namespace {

using policy::Invalid;

const Flag* find_flag(const std::vector<Flag>& flags, std::string_view word) {
  const auto flag = std::ranges::find_if(flags, [&](const Flag& f) {
    return f.name == word || (!f.alias.empty() && f.alias == word);
  });
  return flag == flags.end() ? nullptr : &*flag;
}

/// For an option that belongs to another command, or to Docker's. Otherwise null.
const char* what_instead(const std::string& name, std::string_view command) {
  if (command == "start" && name == "--name") return "write the name first: cordon start NAME";
  if (command != "exec") return nullptr;
  for (const char* dockers : {"-i", "-t", "-it", "-ti", "--interactive", "--tty"}) {
    if (name == dockers) return "leave it out: your input and terminal are passed on anyway";
  }
  if (name == "-a" || name == "--allow" || name == "--allow-private" || name == "--deny") {
    return "rules are the whole sandbox's, so use `cordon allow` or `cordon deny`";
  }
  const std::vector<Flag> of_sandbox = policy_flags();
  if (find_flag(of_sandbox, name) == nullptr) return nullptr;
  return "it applies to the whole sandbox, so give it to `cordon start`";
}

Invalid unknown(const std::string& name, const Command& command, const std::vector<Flag>& flags) {
  if (const char* remedy = what_instead(name, command.name)) {
    return Invalid("cordon " + std::string(command.name) + " has no " + name + "; " + remedy);
  }
  std::vector<std::string_view> names(flags.size());
  std::ranges::transform(flags, names.begin(), &Flag::name);
  const auto meant = config::nearest(name, names);
  return Invalid("unknown option " + name + "; " +
                 (meant ? "the nearest is " + std::string(*meant) + ", and " : "") + "`cordon " +
                 std::string(command.name) + " --help` lists them all");
}

/// `value` is null if there is none. In "--hide --net none", the user has forgotten it.
void check_value(const Flag& flag, const char* value, const std::vector<Flag>& flags) {
  const std::string name(flag.name);
  const std::string_view text = value == nullptr ? "--" : value;
  if (text == "--" || find_flag(flags, text.substr(0, text.find('='))) != nullptr) {
    throw Invalid(name + " needs a value: " + name + " " + std::string(flag.value));
  }
  if (text == "-" && (name == "--report" || name == "--events")) {
    throw Invalid(name + " takes a file, not -; for standard output, write /dev/stdout");
  }
}

}  // namespace

Arguments parse_arguments(const Command& command, std::span<const char* const> words) {
  std::vector<Flag> flags = command.flags;
  flags.push_back(kHelpFlag);
  // "+" stops at the first operand, and "-" returns each as option 1. Neither reorders the words.
  std::string letters = command.wraps_command ? "+" : "-";
  std::vector<option> long_options;
  for (const Flag& flag : flags) {
    const std::string_view letter = flag.name.size() == 2 ? flag.name : flag.alias;
    if (!letter.empty()) letters.append(letter.substr(1)).append(flag.value.empty() ? "" : ":");
    // A flag's name is a string literal, so it ends in a NUL.
    if (flag.name.size() > 2) long_options.push_back({&flag.name[2], flag.value.empty() ? 0 : 1});
  }
  long_options.push_back({});
  std::string program = "cordon";
  std::vector<char*> argv = {program.data()};
  for (const char* word : words) argv.push_back(const_cast<char*>(word));
  const int argc = static_cast<int>(argv.size());

  Arguments arguments;
  ::opterr = ::optind = 0;
  for (int at = 1; at < argc; at = ::optind) {
    const int code =
        ::getopt_long(argc, argv.data(), letters.c_str(), long_options.data(), nullptr);
    if (code < 0 && ::optind == at && arguments.operands.size() < command.operands_before_command) {
      arguments.operands.emplace_back(argv[::optind++]);
      continue;
    }
    if (code < 0) break;
    const std::string word = argv[at];
    if (code == 1) {
      arguments.operands.push_back(word);
      continue;
    }
    // getopt would read "-allow" as "-a llow", and "--env-a" as "--env-all".
    const std::string name = word.substr(0, word.find('='));
    if (find_flag(flags, "-" + name) != nullptr) {
      throw Invalid("unknown option " + name + "; write -" + name);
    }
    const std::string letter = {'-', static_cast<char>(code == '?' ? ::optopt : code)};
    const Flag* flag = find_flag(flags, word.starts_with("--") ? name : letter);
    if (flag == nullptr) throw unknown(name, command, flags);
    const bool has_equals = name != word && (name == flag->name || name == flag->alias);
    if (flag->value.empty() && has_equals) throw Invalid(name + " takes no value");
    const char* value = has_equals && word == name + "=" ? nullptr : ::optarg;
    if (!flag->value.empty()) check_value(*flag, value, flags);
    arguments.values[std::string(flag->name)].emplace_back(flag->value.empty() ? "true" : value);
  }
  arguments.operands.insert(arguments.operands.end(), argv.begin() + std::max(::optind, 1),
                            argv.end());
  return arguments;
}

const std::vector<std::string>& Arguments::all(std::string_view flag) const {
  static const std::vector<std::string> kNone;
  const auto found = values.find(flag);
  return found == values.end() ? kNone : found->second;
}

std::optional<std::string> Arguments::last(std::string_view flag) const {
  if (all(flag).empty()) return std::nullopt;
  return all(flag).back();
}

}  // namespace cordon::cli
