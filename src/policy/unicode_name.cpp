#include <dlfcn.h>

#include <cstdlib>
#include <memory>

#include "cordon/policy/host.hpp"
#include "cordon/policy/invalid.hpp"
#include "cordon/policy/text.hpp"

namespace cordon::policy {
namespace {

// libidn2 and libunistring would cost every launch their loading, for a spelling that few use.
using ToAscii = int(const char* utf8, char** ascii, int flags);
constexpr int kNormalise = 1;        // IDN2_NFC_INPUT
constexpr int kNontransitional = 8;  // IDN2_NONTRANSITIONAL: "ß" stays, as in browsers and curl.

ToAscii* load_to_ascii() {
  void* library = dlopen("libidn2.so.0", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return nullptr;
  return reinterpret_cast<ToAscii*>(dlsym(library, "idn2_to_ascii_8z"));
}

}  // namespace

std::string ascii_spelling(std::string_view name) {
  if (std::ranges::all_of(name, is_ascii)) return std::string(name);

  static ToAscii* const to_ascii = load_to_ascii();
  if (to_ascii == nullptr) {
    throw Invalid("a Unicode name needs libidn2; install it, or write the name's xn-- form");
  }
  char* ascii = nullptr;
  if (has(name, '\0') ||
      to_ascii(std::string(name).c_str(), &ascii, kNormalise | kNontransitional) != 0) {
    throw Invalid(in_quotes(name) + " is not a valid international name; write its xn-- form");
  }
  const std::unique_ptr<char, void (*)(void*)> owned(ascii, std::free);
  return owned.get();
}

}  // namespace cordon::policy
