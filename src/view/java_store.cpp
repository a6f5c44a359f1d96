#include "java_store.hpp"

#include <cstdint>
#include <initializer_list>

namespace cordon::view {
namespace {

using namespace std::string_view_literals;

constexpr char kOctets = 0x04;
constexpr char kWideText = 0x1e;
constexpr char kSequence = 0x30;
constexpr char kSet = 0x31;
constexpr char kExplicit = '\xa0';

constexpr auto kVersion = "\x02\x01\x03"sv;
// Object identifiers, with their tag and length.
constexpr auto kData = "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01"sv;
constexpr auto kCertificateBag = "\x06\x0b\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01\x03"sv;
constexpr auto kX509 = "\x06\x0a\x2a\x86\x48\x86\xf7\x0d\x01\x09\x16\x01"sv;
constexpr auto kFriendlyName = "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x09\x14"sv;
/// 2.16.840.1.113894.746875.1.1: without this attribute, Java doesn't count a certificate a root.
constexpr auto kTrustedUsage = "\x06\x0c\x60\x86\x48\x01\x86\xf9\x66\xad\xca\x7b\x01\x01"sv;
constexpr auto kAnyUsage = "\x06\x04\x55\x1d\x25\x00"sv;

/// Reads big-endian fields. Past the end it yields nothing, and is false from then on.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  explicit operator bool() const { return whole_; }

  std::string_view take(std::uint64_t size) {
    whole_ = whole_ && size <= rest_.size();
    const std::string_view taken = rest_.substr(0, whole_ ? size : 0);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::uint64_t number(std::size_t size) {
    std::uint64_t value = 0;
    for (const char byte : take(size)) value = value << 8 | static_cast<unsigned char>(byte);
    return value;
  }

  void expect(std::string_view bytes) { whole_ = take(bytes.size()) == bytes && whole_; }

  /// Reads a DER tag and length, and goes on inside that value alone.
  void enter(char tag) {
    expect({&tag, 1});
    std::uint64_t size = number(1);
    whole_ = whole_ && size != 0x80 && size <= 0x84;
    if (size > 0x80) size = number(size - 0x80);
    rest_ = take(size);
  }

  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
  bool whole_ = true;
};

/// The value that holds `first` and then `rest`. That may be a whole store, so it isn't copied.
std::string der(char tag, std::string rest, std::string_view first = {}) {
  const std::size_t size = first.size() + rest.size();
  std::string head;
  for (std::size_t left = size; left > 0 || head.empty(); left >>= 8) {
    head.insert(0, 1, static_cast<char>(left));
  }
  if (size >= 0x80) head.insert(0, 1, static_cast<char>(0x80 + head.size()));
  rest.insert(0, (tag + head).append(first));
  return rest;
}

/// An identifier and the bytes that it describes.
std::string typed(std::string_view type, std::string bytes) {
  return der(kSequence, der(kExplicit, der(kOctets, std::move(bytes))), type);
}

/// JKS holds each UTF-16 unit of an alias as UTF-8.
std::string utf16(std::string_view alias) {
  std::string wide;
  for (std::size_t i = 0; i < alias.size();) {
    unsigned unit = static_cast<unsigned char>(alias[i++]);
    const int more = unit >= 0xe0 ? 2 : unit >= 0xc0 ? 1 : 0;
    if (more > 0) unit &= 0x3fU >> more;
    for (int n = 0; n < more && i < alias.size(); ++n) unit = unit << 6 | (alias[i++] & 0x3fU);
    wide.append({static_cast<char>(unit >> 8), static_cast<char>(unit)});
  }
  return wide;
}

std::string trusted_bag(std::string_view alias, std::string_view certificate) {
  const std::string name = der(kSequence, der(kSet, der(kWideText, utf16(alias))), kFriendlyName);
  const std::string usage = der(kSequence, der(kSet, {}, kAnyUsage), kTrustedUsage);
  return der(kSequence,
             der(kExplicit, typed(kX509, std::string(certificate))) + der(kSet, name + usage),
             kCertificateBag);
}

std::string content_of(std::string bags) { return typed(kData, der(kSequence, std::move(bags))); }

std::optional<std::string> jks_entries(Reader store) {
  constexpr std::uint64_t kTrustedCertificate = 2;
  store.expect("\0\0\0\2"sv);
  std::string bags;
  bags.reserve(store.rest().size() * 5 / 4);
  for (std::uint64_t count = store.number(4); count > 0 && store; --count) {
    // A private key is encrypted in a way of JKS's own, so it couldn't come along.
    if (store.number(4) != kTrustedCertificate) return std::nullopt;
    const std::string_view alias = store.take(store.number(2));
    store.take(8);  // When it was added.
    store.expect("\0\5X.509"sv);
    bags += trusted_bag(alias, store.take(store.number(4)));
  }
  return store ? std::optional(content_of(std::move(bags))) : std::nullopt;
}

}  // namespace

std::optional<std::string> java_store_entries(std::string_view store) {
  if (store.starts_with("\xfe\xed\xfe\xed")) return jks_entries(Reader(store.substr(4)));
  // The checksum that may follow is left behind. Encrypted entries keep their password.
  Reader reader(store);
  reader.enter(kSequence);
  reader.expect(kVersion);
  reader.enter(kSequence);
  reader.expect(kData);
  for (const char tag : {kExplicit, kOctets, kSequence}) reader.enter(tag);
  return reader ? std::optional(std::string(reader.rest())) : std::nullopt;
}

std::string java_store_with(std::string_view entries, std::string_view certificate) {
  constexpr std::size_t kRoomForHeads = 64;
  std::string contents = content_of(trusted_bag("cordon", certificate));
  contents.reserve(entries.size() + contents.size() + kRoomForHeads);
  return der(kSequence, typed(kData, der(kSequence, std::move(contents), entries)), kVersion);
}

}  // namespace cordon::view
