#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cordon/draft/change.hpp"
#include "cordon/draft/commands.hpp"
#include "store.hpp"

// What the commands share.
namespace cordon::draft {

/// The draft that a request means, with its parts open. Null if there is none. Refuses a path that
/// lies outside it, or that neither side has.
std::unique_ptr<Draft> open_requested(const Request& request);

/// Why there is nothing to do, and which of the workspace's other drafts has something.
std::string why_nothing(const Request& request, const Draft* draft);

/// The exit status of a command that did all it could. A draft that was named must exist.
int status_of(const Request& request, const Draft* draft);

/// "`cordon COMMAND OPERANDS`", with the flags that make it mean the same draft.
std::string suggested(const Request& request, const std::string& command,
                      const std::string& operands = "");

/// Refuses to go on if some of the draft's changes can't be seen.
void require_whole(const Draft& draft);

void print(std::string_view text);

using NamedList = std::pair<const char*, std::vector<Change>>;
/// The answer to --json. `running` is left out unless it is given.
void print_json(const Request& request, const Draft* draft, const std::vector<NamedList>& lists,
                std::optional<bool> running = std::nullopt);

}  // namespace cordon::draft
