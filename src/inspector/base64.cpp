#include "base64.hpp"

#include <boost/beast/core/detail/base64.hpp>

namespace cordon::inspector {

namespace base64 = boost::beast::detail::base64;

std::string to_base64(std::string_view bytes) {
  std::string text(base64::encoded_size(bytes.size()), '\0');
  base64::encode(text.data(), bytes.data(), bytes.size());
  return text;
}

std::string from_base64(std::string_view text) {
  std::string digits;
  for (char digit : text) {
    digit = digit == '-' ? '+' : digit == '_' ? '/' : digit;
    if (base64::get_inverse()[static_cast<unsigned char>(digit)] >= 0) digits += digit;
  }
  std::string bytes(digits.size(), '\0');
  bytes.resize(base64::decode(bytes.data(), digits.data(), digits.size()).first);
  return bytes;
}

}  // namespace cordon::inspector
