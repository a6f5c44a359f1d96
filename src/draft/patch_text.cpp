#include "patch_text.hpp"

#include <sha1.h>
#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <ostream>
#include <stdexcept>
#include <unordered_map>
#include <utility>
#include <vector>

// dtl includes <iostream> only to name cout as a default. Before GCC 13, that header would have
// every launch set up the standard streams and their locale.
#ifndef _GLIBCXX_IOSTREAM
#define _GLIBCXX_IOSTREAM 1  // NOLINT(bugprone-reserved-identifier)
namespace std {
extern ostream cout;  // NOLINT: as <iostream> declares it
}
#endif
// dtl 1.20 declares this setter const by mistake, which newer compilers refuse. This hands the
// const to its return type.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wignored-qualifiers"
#define enableTrivial() \
  unused();             \
  auto enableTrivial() -> void
#include <dtl/dtl.hpp>
#undef enableTrivial
#pragma GCC diagnostic pop

namespace cordon::draft {
namespace {

using Lines = std::vector<std::string_view>;

constexpr std::size_t kContext = 3;

/// Each with its line end, if it has one.
Lines lines_of(std::string_view text) {
  Lines lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

/// The lines of one side that the other has too, as numbers. Leaving out the rest keeps a file that
/// was rewritten from taking quadratic time.
struct Shared {
  std::vector<std::size_t> numbers;
  std::vector<std::size_t> places;
};

std::pair<Shared, Shared> shared_lines(const Lines& before, const Lines& after) {
  std::unordered_map<std::string_view, std::size_t> numbers;
  for (const std::string_view line : before) numbers.try_emplace(line, numbers.size());
  std::vector<bool> in_after(numbers.size());
  std::pair<Shared, Shared> shared;
  for (std::size_t i = 0; i < after.size(); ++i) {
    const auto found = numbers.find(after[i]);
    if (found == numbers.end()) continue;
    in_after[found->second] = true;
    shared.second.numbers.push_back(found->second);
    shared.second.places.push_back(i);
  }
  for (std::size_t i = 0; i < before.size(); ++i) {
    const std::size_t number = numbers[before[i]];
    if (!in_after[number]) continue;
    shared.first.numbers.push_back(number);
    shared.first.places.push_back(i);
  }
  return shared;
}

/// Lines that go, and those that come in their place.
struct Edit {
  std::size_t old_begin, old_end, new_begin, new_end;
};

std::vector<Edit> edits_of(const Lines& before, const Lines& after) {
  const auto [old_side, new_side] = shared_lines(before, after);
  std::vector<Edit> edits;
  std::size_t old_at = 0;
  std::size_t new_at = 0;
  const auto keep = [&](std::size_t old_line, std::size_t new_line) {
    if (old_line > old_at || new_line > new_at)
      edits.push_back({old_at, old_line, new_at, new_line});
    old_at = old_line + 1;
    new_at = new_line + 1;
  };
  dtl::Diff<std::size_t> diff(old_side.numbers, new_side.numbers);
  diff.compose();
  std::size_t old_index = 0;
  std::size_t new_index = 0;
  const auto script = diff.getSes().getSequence();
  for (const auto& [number, step] : script) {
    if (step.type == dtl::SES_COMMON)
      keep(old_side.places.at(old_index), new_side.places.at(new_index));
    if (step.type != dtl::SES_ADD) ++old_index;
    if (step.type != dtl::SES_DELETE) ++new_index;
  }
  keep(before.size(), after.size());
  return edits;
}

void add_lines(std::string& text, char sign, const Lines& lines, std::size_t begin,
               std::size_t end) {
  for (std::size_t i = begin; i < end; ++i) {
    (text += sign) += lines[i];
    if (!lines[i].ends_with('\n')) text += "\n\\ No newline at end of file\n";
  }
}

std::string range(std::size_t begin, std::size_t end) {
  if (end == begin + 1) return std::to_string(end);
  return std::to_string(end == begin ? begin : begin + 1) + ',' + std::to_string(end - begin);
}

/// Deflated, and in lines of base 85 that each start with their length.
std::string literal(std::string_view content) {
  constexpr std::string_view kDigits =
      "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
  constexpr std::size_t kBytesPerLine = 52;
  uLongf size = ::compressBound(content.size());
  std::vector<Bytef> packed(size + 3);
  if (::compress2(packed.data(), &size, reinterpret_cast<const Bytef*>(content.data()),
                  content.size(), Z_BEST_SPEED) != Z_OK) {
    throw std::runtime_error("out of memory");
  }
  std::string text = "literal " + std::to_string(content.size()) + '\n';
  for (std::size_t at = 0; at < size; at += kBytesPerLine) {
    const std::size_t count = std::min<std::size_t>(kBytesPerLine, size - at);
    text += kDigits[9 + count];  // A to Z and a to z stand for 1 to 52.
    for (std::size_t i = at; i < at + count; i += 4) {
      std::uint32_t group = 0;
      for (std::size_t j = i; j < i + 4; ++j) group = group << 8 | packed[j];
      text.append(5, ' ');
      for (std::size_t j = 1; j <= 5; ++j, group /= 85) text[text.size() - j] = kDigits[group % 85];
    }
    text += '\n';
  }
  return text + '\n';
}

}  // namespace

std::string text_hunks(std::string_view before, std::string_view after) {
  const Lines old_lines = lines_of(before);
  const Lines new_lines = lines_of(after);
  const std::vector<Edit> edits = edits_of(old_lines, new_lines);
  std::string text;
  for (auto first = edits.begin(); first != edits.end();) {
    auto last = first;
    while (last + 1 != edits.end() && last[1].old_begin - last->old_end <= 2 * kContext) ++last;
    const std::size_t lead = std::min(kContext, first->old_begin);
    const std::size_t trail = std::min(kContext, old_lines.size() - last->old_end);
    std::size_t at = first->old_begin - lead;
    text += "@@ -" + range(at, last->old_end + trail) + " +" +
            range(first->new_begin - lead, last->new_end + trail) + " @@\n";
    for (; first <= last; ++first) {
      add_lines(text, ' ', old_lines, at, first->old_begin);
      add_lines(text, '-', old_lines, first->old_begin, first->old_end);
      add_lines(text, '+', new_lines, first->new_begin, first->new_end);
      at = first->old_end;
    }
    add_lines(text, ' ', old_lines, at, at + trail);
  }
  return text;
}

std::string binary_hunks(std::string_view before, std::string_view after) {
  return "GIT binary patch\n" + literal(after) + literal(before);
}

std::string blob_name(std::string_view content) {
  const std::string header = "blob " + std::to_string(content.size()) + '\0';
  SHA1_CTX context;
  ::SHA1Init(&context);
  for (const std::string_view piece : {std::string_view(header), content})
    ::SHA1Update(&context, reinterpret_cast<const std::uint8_t*>(piece.data()), piece.size());
  char digits[SHA1_DIGEST_STRING_LENGTH];
  return ::SHA1End(&context, digits);
}

}  // namespace cordon::draft
