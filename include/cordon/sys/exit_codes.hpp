#pragma once

// As timeout(1), env(1) and the shells have them.
namespace cordon::sys {

inline constexpr int kExitTimeout = 124;
inline constexpr int kExitFailure = 125;  ///< cordon's own, and not the command's.
inline constexpr int kExitNotExecutable = 126;
inline constexpr int kExitNotFound = 127;

}  // namespace cordon::sys
