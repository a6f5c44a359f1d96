#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cordon::carry {

/// A three-way merge of files made of [sections] and KEY=VALUE lines, such as .gitconfig, .npmrc
/// and pip.conf. `base` became `edited` in a sandbox, and `current` outside. The result is
/// `current` with the edits to every key that it left alone. Nothing for any other kind of file.
std::optional<std::string> merge_edits(std::string_view base, std::string_view edited,
                                       std::string_view current);

}  // namespace cordon::carry
