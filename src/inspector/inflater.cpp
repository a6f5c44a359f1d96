#include "inflater.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include "libraries.hpp"

namespace cordon::inspector {
namespace {

struct Zlib {
  sys::Library library{{"libz.so.1"}, "zlib1g"};
  CORDON_IMPORT(inflate);
  CORDON_IMPORT(inflateEnd);
  CORDON_IMPORT(inflateInit2_);
  CORDON_IMPORT(inflateReset);
};

const Zlib& zlib() {
  static const Zlib kApi;
  return kApi;
}

}  // namespace

void load_zlib() { zlib(); }

Inflater::Inflater() : stream_(std::make_unique<z_stream>()) {
  constexpr int kEitherHeader = 32;
  failed_ = zlib().inflateInit2_(stream_.get(), MAX_WBITS + kEitherHeader, ZLIB_VERSION,
                                 sizeof(z_stream)) != Z_OK;
}

Inflater::~Inflater() { zlib().inflateEnd(stream_.get()); }

std::size_t Inflater::inflate(std::string_view bytes, Buffer& to) {
  if (failed_ || (complete_ && bytes.empty())) return 0;
  stream_->next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream_->avail_in = bytes.size();
  stream_->next_out = reinterpret_cast<Bytef*>(to.room(kBatch));
  stream_->avail_out = kBatch;
  const int result = zlib().inflate(stream_.get(), Z_SYNC_FLUSH);
  to.grow(kBatch - stream_->avail_out);
  complete_ = result == Z_STREAM_END;
  failed_ = !complete_ && result != Z_OK && result != Z_BUF_ERROR;
  // Another gzip member may follow.
  if (complete_) zlib().inflateReset(stream_.get());
  return bytes.size() - stream_->avail_in;
}

}  // namespace cordon::inspector
