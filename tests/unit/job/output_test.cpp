#include <gtest/gtest.h>

#include <random>

#include "job/command_escaper.hpp"
#include "job/masker.hpp"
#include "job/result.hpp"
#include "job/step_report.hpp"
#include "job/workflow_command.hpp"

namespace cordon::job {
namespace {

using Texts = std::vector<std::string>;

TEST(Masker, MasksWhatTheTableSays) {
  const struct {
    const char* why;
    Texts secrets;
    const char* text;
    const char* want;
  } cases[] = {
      {"every occurrence", {"hunter2"}, "a hunter2 b hunter2", "a *** b ***"},
      {"a near miss stays", {"hunter2"}, "hunter hunter3 hunte", "hunter hunter3 hunte"},
      {"a false start", {"aab-key"}, "aaab-key", "a***"},
      {"overlapping secrets leave no rest", {"abcdef", "defghi"}, "<abcdefghi>", "<***>"},
      {"one secret starts another", {"abcd", "abcdefgh"}, "abcdefgh abcdef", "*** ***ef"},
      {"a whole multi-line secret", {"line one\nline two"}, "line one\nline two\n", "***\n"},
      {"its lines alone", {"line one\r\n  line two\n"}, "line two, line one", "***, ***"},
      {"but not its braces", {"{\n\"key\": 12345\n}"}, "{ \"key\": 12345 }", "{ *** }"},
      {"a short secret all the same", {"42"}, "pin 42", "pin ***"},
      {"as a host name", {"AbCd1234"}, "blocked abcd1234.evil.test", "blocked ***.evil.test"},
      {"pasted with a line end", {"hunter2\n"}, "hunter2!", "***!"},
      {"an empty secret masks nothing", {"", " \n"}, "a b\n", "a b\n"},
  };
  for (const auto& c : cases) EXPECT_EQ(Masker(c.secrets).mask(c.text), c.want) << c.why;
}

TEST(Masker, HoldsBackOnlyWhatMayBecomeASecret) {
  Masker masker(Texts{"hunter2"});
  EXPECT_EQ(masker.feed("progress 10%"), "progress 10%");
  EXPECT_EQ(masker.feed(" hun"), " ");
  EXPECT_EQ(masker.feed("ter2 hun"), "*** ");
  EXPECT_EQ(masker.finish(), "hun");
}

TEST(Masker, WhereTheStreamIsCutMakesNoDifference) {
  std::mt19937 random(7);
  const auto word = [&](std::size_t size) {
    std::string text;
    while (text.size() < size) text += "ab"[random() % 2];
    return text;
  };
  for (int round = 0; round < 500; ++round) {
    const Texts secrets = {word(3 + random() % 3), word(4 + random() % 4)};
    const std::string text = word(60);
    Masker masker(secrets);
    std::string shown;
    for (std::size_t at = 0, size = 0; at < text.size(); at += size) {
      size = 1 + random() % 6;
      shown += masker.feed(text.substr(at, size));
    }
    shown += masker.finish();
    ASSERT_EQ(shown, Masker(secrets).mask(text)) << text;
    for (const std::string& secret : secrets) ASSERT_EQ(shown.find(secret), std::string::npos);
  }
}

TEST(CommandEscaper, BreaksCommandsAndNothingElse) {
  const struct {
    const char* why;
    std::string text;
    std::string want;
  } cases[] = {
      {"a workflow command", "::add-path::/x\n", "::\\add-path::/x\n"},
      {"after blanks", "a\n \t::stop-commands::x", "a\n \t::\\stop-commands::x"},
      {"after a carriage return", "50%\r::error::x", "50%\r::\\error::x"},
      {"after a Unicode space", "\u2003::error::x", "\u2003::\\error::x"},
      {"the old form works anywhere", "x ##[set-output name=a]b", "x ##\\[set-output name=a]b"},
      {"with more hashes", "###[group]", "###\\[group]"},
      {"Azure's", "##vso[task.setvariable]", "##vso\\[task.setvariable]"},
      {"GitLab's", "section_end:1:a\rsection_start:1:b", "section_end\\:1:a\rsection_start\\:1:b"},
      {"C++ is left alone", "std::string a::b\n", "std::string a::b\n"},
      {"so is an address", "::1 localhost\n::\n", "::1 localhost\n::\n"},
      {"and colour, and Markdown", "\x1b[31m## [x]\n", "\x1b[31m## [x]\n"},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(CommandEscaper().feed(c.text), c.want) << c.why;
    CommandEscaper escaper;
    std::string shown;
    for (const char byte : c.text) shown += escaper.feed({&byte, 1});
    EXPECT_EQ(shown, c.want) << c.why << ", a byte at a time";
  }
}

/// The text that is left, with each command in its canonical form between angle brackets.
std::string read_commands(std::string_view text, std::size_t piece_size) {
  CommandReader reader({"error"});
  std::string result;
  const auto add = [&](const std::vector<CommandReader::Piece>& pieces) {
    for (const CommandReader::Piece& piece : pieces) {
      const auto* command = std::get_if<WorkflowCommand>(&piece);
      result += command == nullptr  ? std::get<std::string>(piece)
                : command->too_long ? "<too long>"
                                    : '<' + command->line() + '>';
    }
  };
  for (std::size_t at = 0; at < text.size(); at += piece_size)
    add(reader.feed(text.substr(at, piece_size)));
  add(reader.finish());
  return result;
}

TEST(CommandReader, ReadsLinesAsTheRunnerDoes) {
  const std::string flood(CommandReader::kMaxLineBytes, 'x');
  const struct {
    const char* why;
    std::string text;
    std::string want;
  } cases[] = {
      {"a mask", "a\n::add-mask::x\nb", "a\n<::add-mask::x\n>b"},
      {"in any case, after blanks, with CRLF", " ::Add-Mask::x\r\nb", " <::add-mask::x\n>b"},
      {"without a line end", "::add-mask::x", "<::add-mask::x\n>"},
      {"the old form", "##[add-mask]a%3Bb\n", "<::add-mask::a;b\n>"},
      {"data can't start a line", "::add-mask::%0A::add-path::/x%250A 5%\n",
       "<::add-mask::%0A::add-path::/x%250A 5%25\n>"},
      {"a carriage return ends it", "::add-mask::x\r::add-path::y\n",
       "<::add-mask::x\n>::add-path::y\n"},
      {"only known properties stay", "::error FILE=a%2Cb,repo=x,line=3::no::yes\n",
       "<::error file=a%2Cb,line=3::no::yes\n>"},
      {"other commands are text", "::warning::x\n::errors::x\n::error x\n::err",
       "::warning::x\n::errors::x\n::error x\n::err"},
      {"so is the middle of a line", "a ::add-mask::x\n", "a ::add-mask::x\n"},
      {"a mask past the limit is never shown", "::add-mask::" + flood + "\nb", "<too long>b"},
      {"an annotation past it is text", "::error::" + flood + "\nb", "::error::" + flood + "\nb"},
  };
  for (const auto& c : cases) {
    for (const std::size_t size : {1, 7, 1 << 20})
      EXPECT_EQ(read_commands(c.text, size), c.want) << c.why;
  }
}

TEST(StepReport, CarriesGapsAndLossesToTheJobsReportsMasked) {
  const std::string secrets[] = {"hunter2"};
  const supervisor::Report run{.gaps = {"a gap"}, .lost = {"bytes for hunter2.test"}};
  const JobResult job{.steps = {unpack_report(pack_report(run, {}, {1, {}}), 0, Masker(secrets))}};
  for (const std::string& text : {to_json(job), to_junit(job)}) {
    EXPECT_NE(text.find("a gap"), std::string::npos) << text;
    EXPECT_NE(text.find("bytes for ***.test"), std::string::npos) << text;
  }
}

TEST(Summary, StaysWithinGitHubsLimitWhateverTheStepsDo) {
  const StepResult step{.name = std::string(200, '|'),
                        .status = Status::kFailed,
                        .refusals = {20, Refusal{std::string(253, 'a'), "not-listed", 1}},
                        .output = std::string(16 << 10, '\x01')};
  const std::string page = to_markdown({.status = Status::kFailed, .steps = {200, step}});
  EXPECT_LE(page.size(), 512U << 10);
  EXPECT_NE(page.find("and 20 more"), std::string::npos);
  EXPECT_EQ(to_markdown({.steps = {step}}).find(" more"), std::string::npos);
}

}  // namespace
}  // namespace cordon::job
