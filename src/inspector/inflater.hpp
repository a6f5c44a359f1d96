#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "buffer.hpp"

struct z_stream_s;

namespace cordon::inspector {

/// Decodes the content codings gzip and deflate, a bounded piece at a time.
class Inflater {
 public:
  /// What zlib holds for one stream.
  static constexpr std::size_t kMemory = std::size_t{48} << 10;

  Inflater();
  ~Inflater();

  /// Adds at most kBatch bytes to `to`, and returns how many of `bytes` that used.
  std::size_t inflate(std::string_view bytes, Buffer& to);
  bool failed() const { return failed_; }
  /// Whether the input may end here.
  bool is_complete() const { return complete_; }

 private:
  std::unique_ptr<z_stream_s> stream_;
  bool failed_ = false;
  bool complete_ = true;
};

}  // namespace cordon::inspector
