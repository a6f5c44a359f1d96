// Completion scripts, written from the same tables that the parser reads.

#include <algorithm>
#include <cctype>

#include "command.hpp"
#include "cordon/policy/invalid.hpp"

namespace cordon::cli {
namespace {

constexpr std::string_view kListProfiles = "cordon profiles --names 2>/dev/null";
constexpr std::string_view kListHomes = "cordon homes --names 2>/dev/null";
constexpr std::string_view kListSandboxes = "cordon ps --names 2>/dev/null";
constexpr std::string_view kTakeSandboxes[] = {"exec", "logs", "stop", "allow", "deny", "watch"};

/// What may stand for a placeholder such as "FILE" or "chromium|strict|none|FILE".
struct Choices {
  static Choices of(std::string_view placeholder, std::string_view lists_names) {
    Choices choices;
    while (!placeholder.empty()) {
      const std::size_t end = std::min(placeholder.find_first_of("|[]. "), placeholder.size());
      const std::string_view word = placeholder.substr(0, end);
      placeholder.remove_prefix(std::min(end + 1, placeholder.size()));
      choices.files |= word == "FILE" || word == "PATH";
      choices.directories |= word == "DIR";
      choices.programs |= word == "PROGRAM";
      if (word == "NAME") choices.names = lists_names;
      const auto is_literal = [](unsigned char c) { return std::islower(c) != 0 || c == '-'; };
      if (!word.empty() && word != "--" && std::ranges::all_of(word, is_literal)) {
        choices.words.append(choices.words.empty() ? "" : " ").append(word);
      }
    }
    return choices;
  }
  static Choices of(const Flag& flag) {
    return of(flag.value, flag.name == "--profile" ? kListProfiles
                          : flag.name == "--home"  ? kListHomes
                                                   : "");
  }
  static Choices of(const Command& command) {
    const bool takes_sandbox = std::ranges::count(kTakeSandboxes, command.name) > 0;
    return of(command.operands, takes_sandbox                ? kListSandboxes
                                : command.name == "profiles" ? kListProfiles
                                : command.name == "homes"    ? kListHomes
                                                             : "");
  }

  std::string words;
  bool files = false;
  bool directories = false;
  bool programs = false;
  std::string names;  ///< A command that lists them.
};

std::vector<Command> all_commands() {
  std::vector<Command> all;
  for (const CommandEntry& entry : kCommands) {
    all.push_back(entry.make());
    all.back().flags.push_back(kHelpFlag);
  }
  return all;
}

std::vector<std::string> spellings(const Flag& flag) {
  if (flag.alias.empty()) return {std::string(flag.name)};
  return {std::string(flag.name), std::string(flag.alias)};
}

std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) result += '\\';
    result += c;
  }
  return result;
}

/// One word, in all three shells, provided that in fish it has no backslash.
std::string single_quoted(std::string_view text) {
  std::string result = "'";
  for (const char c : text) result += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return result + "'";
}

/// Arguments for compgen.
std::string bash_choices(const Choices& choices) {
  return std::string(choices.files ? "-f " : "") + (choices.directories ? "-d " : "") +
         (choices.programs ? "-c " : "") + "-W \"" + choices.words +
         (choices.names.empty() ? "" : "$(" + choices.names + ")") + "\"";
}

std::string bash_script() {
  std::string names;
  std::string tables;
  std::string values;
  for (const Command& command : all_commands()) {
    const std::string name(command.name);
    names += name + " ";
    std::string flags;
    std::string valued;
    for (const Flag& flag : command.flags) {
      for (const std::string& word : spellings(flag)) {
        flags += word + " ";
        if (flag.value.empty()) continue;
        valued += word + " ";
        values += "    '" + name + " " + word + "') _cordon_offer " +
                  bash_choices(Choices::of(flag)) + " ;;\n";
      }
    }
    tables += "    " + name + ") flags='" + flags + "' valued=' " + valued +
              "' wraps=" + (command.wraps_command ? "1" : "") +
              " own=" + std::to_string(command.operands_before_command) + " ;;\n";
    values += "    '" + name + " ') _cordon_offer " + bash_choices(Choices::of(command)) + " ;;\n";
  }
  return R"sh(# bash completion for cordon

_cordon_offer() {
  [[ $1 == -[fd] ]] && compopt -o filenames 2>/dev/null
  mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

_cordon() {
  local current=${COMP_WORDS[COMP_CWORD]} flags valued wraps own flag i
  COMPREPLY=()
  if ((COMP_CWORD == 1)); then
    _cordon_offer -W ')sh" +
         names + R"sh(--help --version'
    return
  fi
  case ${COMP_WORDS[1]} in
)sh" + tables +
         R"sh(  esac
  for ((i = 2; i <= COMP_CWORD; i++)); do
    local word=${COMP_WORDS[i]} previous=${COMP_WORDS[i - 1]}
    # bash makes words of their own of the = and : in --net=none and example.com:22.
    [[ $word == [=:] || $previous == [=:] ]] && continue
    flag=
    if [[ $valued == *" $previous "* ]]; then
      flag=$previous
    elif ((own > 0)) && [[ $word != -* && $previous != -- ]]; then
      own=$((own - 1))
    elif [[ $wraps && ($word != -* || $previous == --) ]]; then
      if declare -F _command_offset >/dev/null; then
        _command_offset "$i"
      elif ((i == COMP_CWORD)); then
        _cordon_offer -c
      else
        _cordon_offer -f
      fi
      return
    fi
  done
  [[ $current == = || $previous == = ]] && flag=${flag:-${COMP_WORDS[COMP_CWORD - 1]}}
  [[ $flag == = ]] && flag=${COMP_WORDS[COMP_CWORD - 2]}
  current=${current#=}
  if [[ -z $flag && $current == -* ]]; then
    _cordon_offer -W "$flags"
    return
  fi
  case "${COMP_WORDS[1]} $flag" in
)sh" + values +
         R"sh(  esac
}

complete -F _cordon cordon
)sh";
}

std::string zsh_action(const Choices& choices) {
  std::string actions;
  if (!choices.words.empty()) actions += "compadd " + choices.words + "; ";
  if (!choices.names.empty()) actions += "compadd -- $(" + choices.names + "); ";
  if (choices.files) actions += "_files; ";
  if (choices.directories) actions += "_files -/; ";
  if (choices.programs) actions += "_command_names -e; ";
  return actions.empty() ? " " : "{" + actions + "}";
}

std::string zsh_script() {
  std::string names;
  std::string cases;
  for (const Command& command : all_commands()) {
    names += "    " +
             single_quoted(std::string(command.name) + ":" + std::string(command.summary)) + "\n";
    cases += "    " + std::string(command.name) + ") ";
    if (command.operands_before_command > 0) {
      // _arguments offers no flag after an operand, so the name is taken out of its sight.
      cases += "if [[ $words[2] != -* ]]; then\n      if ((CURRENT == 2)); then " +
               zsh_action(Choices::of(command)) +
               "\n        return\n      fi\n      words[2]=(); ((CURRENT--))\n    fi\n    ";
    }
    cases += std::string("_arguments -S") + (command.wraps_command ? " -A '-*'" : "");
    for (const Flag& flag : command.flags) {
      for (const std::string& word : spellings(flag)) {
        const bool valued = !flag.value.empty();
        std::string spec = "*" + word + (valued ? (word.size() > 2 ? "=" : "+") : "");
        spec += "[" + escaped(flag.help, "[]\\") + "]";
        if (valued) spec += ":" + escaped(flag.value, ":") + ":" + zsh_action(Choices::of(flag));
        cases += " \\\n      " + single_quoted(spec);
      }
    }
    const std::string rest =
        command.wraps_command ? "*:::command:_normal" : "*: :" + zsh_action(Choices::of(command));
    cases += " \\\n      " + single_quoted(rest) + " ;;\n";
  }
  return R"sh(#compdef cordon

_cordon() {
  local -a subcommands=(
)sh" + names +
         R"sh(  )
  if ((CURRENT == 2)); then
    _describe command subcommands
    compadd -- --help --version
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
)sh" + cases +
         R"sh(  esac
}

if [[ $funcstack[1] == _cordon ]]; then
  _cordon "$@"
else
  compdef _cordon cordon
fi
)sh";
}

std::string fish_choices(const Choices& choices) {
  std::string words = choices.words;
  if (!choices.names.empty()) words += "(" + choices.names + ")";
  if (choices.directories) words += "(__fish_complete_directories)";
  if (choices.programs) words += "(__fish_complete_command)";
  return std::string(choices.files ? " -F" : " -f") +
         (words.empty() ? "" : " -a " + single_quoted(words));
}

std::string fish_script() {
  std::string script = R"sh(# fish completion for cordon

function __cordon_in
    set -l words (commandline -opc)
    test "$words[2]" = $argv[1]; and not contains -- -- $words
end

function __cordon_wrapped
    set -l words (commandline -opc)
    set -l mark (contains -i -- -- $words); or return
    set -e words[1..$mark]
    complete -C (string join ' ' -- (string escape -- $words) (commandline -ct))
end

complete -c cordon -f
complete -c cordon -n 'contains -- -- (commandline -opc)' -a '(__cordon_wrapped)'
complete -c cordon -n __fish_use_subcommand -l help -d 'Show the commands'
complete -c cordon -n __fish_use_subcommand -l version -d 'Show the version'
)sh";
  for (const Command& command : all_commands()) {
    const std::string name(command.name);
    const std::string in_command = "complete -c cordon -n '__cordon_in " + name + "'";
    script += "\ncomplete -c cordon -n __fish_use_subcommand -a " + name + " -d " +
              single_quoted(command.summary) + "\n";
    script += in_command + fish_choices(Choices::of(command)) + "\n";
    for (const Flag& flag : command.flags) {
      script += in_command;
      for (const std::string& word : spellings(flag)) {
        script += word.size() > 2 ? " -l " + word.substr(2) : " -s " + word.substr(1);
      }
      if (!flag.value.empty()) script += " -r" + fish_choices(Choices::of(flag));
      script += " -d " + single_quoted(flag.help) + "\n";
    }
  }
  return script;
}

int completions(const Arguments& arguments) {
  const std::string shell = arguments.operands.size() == 1 ? arguments.operands.front() : "";
  if (shell == "bash") {
    print(bash_script());
  } else if (shell == "zsh") {
    print(zsh_script());
  } else if (shell == "fish") {
    print(fish_script());
  } else {
    throw policy::Invalid("name one shell: cordon completions bash, zsh or fish");
  }
  return 0;
}

}  // namespace

Command completions_command() {
  return {
      .name = "completions",
      .operands = "bash|zsh|fish",
      .summary = "Print a shell's completion script",
      .examples =
          "source <(cordon completions bash)\n"
          "cordon completions fish > ~/.config/fish/completions/cordon.fish\n",
      .main = completions,
  };
}

}  // namespace cordon::cli
