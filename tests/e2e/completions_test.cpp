#include <set>
#include <sstream>

#include "lab/lab.hpp"

namespace cordon::lab {
namespace {

using Words = std::set<std::string>;

// Each prints what its shell offers for the line in $LINE, one candidate a line.
constexpr const char* kBash = R"sh(
  source <(cordon completions bash)
  read -ra COMP_WORDS <<<"${LINE//[=:]/ & }"
  [[ $LINE == *' ' ]] && COMP_WORDS+=('')
  COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
  _cordon
  printf '%s\n' "${COMPREPLY[@]}")sh";

constexpr const char* kFish = R"sh(
  cordon completions fish | source
  complete -C $LINE | string replace -r '\t.*' '' | string replace -r '^-.*=' '')sh";

// zsh completes only in a line editor, so this drives one on a terminal of its own.
constexpr const char* kZsh = R"sh(
  mkdir -p ~/functions
  cordon completions zsh >~/functions/_cordon
  cat >~/.zshrc <<'END'
fpath=(~/functions $fpath)
autoload -U compinit && compinit -u
compadd() {
  if ((${@[(I)-[OAD]]})); then builtin compadd "$@"; return; fi
  local -a offered
  builtin compadd -O offered "$@"
  print -rl -- $offered >>~/offered
  builtin compadd "$@"
}
zle-line-init() { BUFFER=$LINE; CURSOR=$#BUFFER; zle complete-word; kill -KILL $$ }
zle -N zle-line-init
END
  : >~/offered
  zmodload zsh/zpty
  zpty inner zsh -d -i
  zpty -r inner >/dev/null
  cat ~/offered)sh";

class Completions : public testing::WithParamInterface<std::string>, public Lab {
 protected:
  Words offered(const std::string& line) {
    const std::string& shell = GetParam();
    const char* script = shell == "bash" ? kBash : shell == "zsh" ? kZsh : kFish;
    const Result result = run({shell, "-c", script}, {.env = {{"LINE", line}, {"TERM", "xterm"}}});
    EXPECT_EQ(result.err, "") << line;
    Words words;
    for (const std::string& word : lines_of(result.out)) {
      if (!word.empty()) words.insert(word);
    }
    return words;
  }

  /// The first words of the rows of `cordon ARGS... --help` from the heading `from` up to `to`.
  Words in_help(const Args& args, const std::string& from, const std::string& to) {
    const std::string help = cordon(args + Args{"--help"}).out;
    const std::size_t start = help.find(from);
    Words words;
    for (const std::string& line : lines_of(help.substr(start, help.find(to, start) - start))) {
      if (!line.starts_with("  ") || line.starts_with("   ")) continue;
      std::istringstream row(line);
      std::string word;
      if (row >> word; word.ends_with(',')) row >> word;
      words.insert(word);
    }
    return words;
  }
};

INSTANTIATE_TEST_SUITE_P(, Completions, testing::Values("bash", "zsh", "fish"),
                         [](const auto& shell) { return shell.param; });

TEST_P(Completions, OfferEveryCommandAndItsFlags) {
  const Words commands = in_help({}, "Commands:", "More:");
  ASSERT_TRUE(commands.contains("run"));
  const auto without_flags = [](const std::string& word) { return word.starts_with('-'); };
  Words first = offered("cordon ");
  std::erase_if(first, without_flags);
  EXPECT_EQ(first, commands);
  for (const std::string& command : commands) {
    Words flags = in_help({command}, "Usage:", "\n\n\n");
    std::erase_if(flags, [](const std::string& word) { return !word.starts_with("--"); });
    flags.insert("--help");
    EXPECT_EQ(offered("cordon " + command + " --"), flags) << command;
  }
}

TEST_P(Completions, OfferValuesAndThenTheWrappedCommand) {
  write_file("vars.env", "");
  write_file(home() + "/.config/cordon/profiles/mine.json", "{}");
  EXPECT_EQ(offered("cordon run --net "), Words({"allowlist", "public", "none", "host"}));
  EXPECT_EQ(offered("cordon run -a a.test:22 --workspace=d"), Words({"discard"}));
  EXPECT_TRUE(offered("cordon run --profile mi").contains("mine"));
  EXPECT_TRUE(offered("cordon profiles np").contains("npm"));
  EXPECT_TRUE(offered("cordon run --env-file va").contains("vars.env"));
  EXPECT_TRUE(offered("cordon run --net none -- printen").contains("printenv"));
  EXPECT_FALSE(offered("cordon run -- true --allo").contains("--allow"));
}

TEST_P(Completions, OfferTheNamesOfSandboxes) {
  ASSERT_EQ(cordon({"start", "work", "--net", "none"}).status, 0);
  EXPECT_EQ(offered("cordon stop "), Words({"work"}));
  EXPECT_EQ(offered("cordon exec w"), Words({"work"}));
  EXPECT_TRUE(offered("cordon exec work --time").contains("--timeout"));
  EXPECT_TRUE(offered("cordon exec work -- printen").contains("printenv"));
}

}  // namespace
}  // namespace cordon::lab
