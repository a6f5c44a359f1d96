#include "patch.hpp"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "cordon/policy/text.hpp"
#include "cordon/sys/error.hpp"
#include "cordon/sys/message.hpp"
#include "cordon/sys/split.hpp"
#include "patch_text.hpp"

namespace cordon::draft {
namespace {

constexpr std::size_t kMaxFileMiB = 128;
constexpr std::size_t kShortName = 12;

/// In quotes and with C's escapes, as git spells a name that isn't plain.
std::string quoted(const std::string& name) {
  if (sys::printable(name) == name && name.find_first_of("\"\\") == std::string::npos) return name;
  std::string text = "\"";
  for (const char c : name) {
    char escape[5];
    std::snprintf(escape, sizeof escape, "\\%03o", static_cast<unsigned char>(c));
    if (c == '"' || c == '\\') text += '\\';
    text += policy::is_control(c) || !policy::is_ascii(c) ? escape : std::string(1, c);
  }
  return text + '"';
}

std::string_view colour_of(std::string_view line, bool in_hunk) {
  if (line.starts_with("@@")) return "\x1b[36m";
  if (!in_hunk) return "\x1b[1m";
  if (line.starts_with('+')) return "\x1b[32m";
  return line.starts_with('-') ? "\x1b[31m" : "";
}

}  // namespace

struct PatchWriter::Side {
  Side() = default;
  Side(const Tree& tree, const std::string& path, const Status& status) {
    if (status.kind != Kind::kFile && status.kind != Kind::kLink) return;
    mode = status.kind == Kind::kLink     ? "120000"
           : (status.mode & S_IXUSR) != 0 ? "100755"
                                          : "100644";
    is_link = status.kind == Kind::kLink;
    errno = EFBIG;
    std::optional<std::string> read;
    if (status.stamp.size <= kMaxFileMiB << 20)
      read = tree.content(path, status.kind, kMaxFileMiB << 20);
    if (read) {
      content = std::move(*read);
    } else {
      omission = errno == EFBIG ? "it is larger than " + std::to_string(kMaxFileMiB) + " MiB"
                                : sys::error_text(errno);
    }
  }

  bool exists() const { return !mode.empty(); }

  std::string mode;
  bool is_link = false;
  std::string content;
  std::string omission;
};

Patch PatchWriter::write(const Item& item) {
  Patch patch;
  if (item.after() == Kind::kSpecial) return patch;
  const Side before(item.part->host, item.path(), item.in_host);
  const Side after(item.part->copy, item.path(), item.pending->now);
  const std::string path = item.change.path.substr(item.change.path.starts_with('/') ? 1 : 0);
  if (before.exists() && after.exists() && before.is_link != after.is_link) {
    add(path, before, {}, patch);
    add(path, {}, after, patch);
  } else {
    add(path, before, after, patch);
  }
  return patch;
}

void PatchWriter::add(const std::string& path, const Side& before, const Side& after,
                      Patch& patch) {
  const std::string omission = before.omission.empty() ? after.omission : before.omission;
  const bool same_content = before.content == after.content && omission.empty();
  if (same_content && before.mode == after.mode) return;

  std::string& text = patch.text;
  text += "diff --git " + quoted("a/" + path) + ' ' + quoted("b/" + path) + '\n';
  if (!before.exists()) {
    text += "new file mode " + after.mode + '\n';
  } else if (!after.exists()) {
    text += "deleted file mode " + before.mode + '\n';
  } else if (before.mode != after.mode) {
    text += "old mode " + before.mode + "\nnew mode " + after.mode + '\n';
  }
  if (same_content) return;

  const std::string old_path = before.exists() ? quoted("a/" + path) : "/dev/null";
  const std::string new_path = after.exists() ? quoted("b/" + path) : "/dev/null";
  const bool binary = is_binary(before.content) || is_binary(after.content);
  patch.is_binary = patch.is_binary || binary;
  if (!omission.empty() || (binary && !with_binary_)) {
    if (!omission.empty()) patch.omission = omission;
    text += "Binary files " + old_path + " and " + new_path + " differ\n";
    return;
  }
  if (!differ_) differ_.emplace();
  const Differ::Answer answer = differ_->compare(before.content, after.content);
  // git checks a binary file by its whole name.
  const auto name = [&](const Side& side, const std::string& whole) {
    const std::size_t length = binary ? whole.size() : kShortName;
    return side.exists() ? whole.substr(0, length) : std::string(length, '0');
  };
  text += "index " + name(before, answer.old_name) + ".." + name(after, answer.new_name) +
          (before.mode == after.mode ? ' ' + after.mode : "") + '\n';
  if (!binary) {
    // The tab tells where a name with a space ends.
    const auto ended = [](const std::string& one) {
      return one + (policy::has(one, ' ') ? "\t\n" : "\n");
    };
    text += "--- " + ended(old_path) + "+++ " + ended(new_path);
    for (const std::string_view line : sys::split(answer.hunks, '\n')) {
      patch.added_lines += line.starts_with('+') ? 1 : 0;
      patch.removed_lines += line.starts_with('-') ? 1 : 0;
    }
  }
  text += answer.hunks;
}

std::string for_terminal(std::string_view patch, bool in_colour) {
  std::string text;
  bool in_hunk = false;
  for (std::string_view line : sys::split(patch, '\n')) {
    in_hunk = line.starts_with("@@") || (in_hunk && !line.starts_with("diff "));
    const std::string_view colour = in_colour ? colour_of(line, in_hunk) : "";
    text += colour;
    for (std::size_t tab = 0; (tab = line.find('\t')) != std::string_view::npos;) {
      text += sys::printable(line.substr(0, tab)) + '\t';
      line.remove_prefix(tab + 1);
    }
    text += sys::printable(line) + (colour.empty() ? "\n" : "\x1b[m\n");
  }
  return text;
}

}  // namespace cordon::draft
