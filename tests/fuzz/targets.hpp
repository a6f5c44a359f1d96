#pragma once

#include <optional>
#include <stdexcept>
#include <string_view>

#include "cordon/policy/invalid.hpp"

/// Each target takes any bytes, and throws if a parser breaks a promise about them.
namespace cordon::fuzz {

void rule(std::string_view input);
void host(std::string_view input);
/// Limits, publications and request paths.
void value(std::string_view input);
/// A method, a space and a target, against rules for methods, paths and repositories.
void request(std::string_view input);

void dns(std::string_view input);
void http(std::string_view input);
void socks(std::string_view input);
void tls(std::string_view input);
void control(std::string_view input);
void ssh_agent(std::string_view input);

/// Proxy URLs, PAC answers and no_proxy lists.
void proxy(std::string_view input);
/// What an HTTP or SOCKS proxy answers when it is asked for a tunnel.
void tunnel(std::string_view input);
/// A plain request on its way to an HTTP proxy.
void forward(std::string_view input);

/// Both sides of an inspected connection, in either version of HTTP.
void exchange(std::string_view input);
void git_push(std::string_view input);
/// A plain, compressed, gRPC or WebSocket body on its way through the scrubber.
void response_body(std::string_view input);

void profile(std::string_view input);
/// Env files, seccomp files, job files and srt settings.
void settings(std::string_view input);

/// A repository's config file.
void git_config(std::string_view input);
/// npm's, pip's, cargo's and other tools' own files.
void tool_settings(std::string_view input);
/// A command's edits to such a file in a kept home.
void home_settings(std::string_view input);
/// ELF headers and "#!" lines.
void program(std::string_view input);
/// `.git` files and their like, and the table of mounts.
void pointer(std::string_view input);
/// JKS and PKCS #12.
void java_store(std::string_view input);
/// $GITHUB_OUTPUT, GitLab's description of a job, and a step's output.
void runner(std::string_view input);

/// What a client sends to a named sandbox's socket.
void named_request(std::string_view input);

/// Files of procfs and cgroupfs.
void procfs(std::string_view input);

inline void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

/// What `read` returns, or nothing if it refuses the input in the one way that it may.
template <typename Read>
auto accepted(Read read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const policy::Invalid& invalid) {
    require(*invalid.what() != '\0', "a refusal says why");
    return std::nullopt;
  }
}

}  // namespace cordon::fuzz
