#pragma once

#include <vector>

#include "review.hpp"

namespace cordon::draft {

/// Carries the `items` of a locked and loaded draft out on the host. If the host no longer has what
/// an item saw there, it stops, marks that item as a conflict and returns false; until every new
/// file has been written under a spare name, nothing of the user's has changed. Whatever ends it, a
/// second call finds what was done and does the rest. Throws SetupError.
bool carry_out(Draft& draft, std::vector<Item>& items);

/// Takes the `items` out of a locked and loaded draft. Throws SetupError.
void drop(Draft& draft, const std::vector<Item>& items);

}  // namespace cordon::draft
