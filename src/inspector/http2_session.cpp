#include "http2_session.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "libraries.hpp"

namespace cordon::inspector {
namespace {

constexpr std::size_t kFrameHeader = 9;
/// Frames that wait for a peer which sends and doesn't read.
constexpr std::size_t kMaxQueuedFrames = 2000;

std::string_view text_of(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

}  // namespace

const Nghttp2& nghttp2() {
  static const Nghttp2 kApi;
  return kApi;
}

void load_nghttp2() { nghttp2(); }

struct Http2Session::Callbacks {
  using Session = nghttp2_session;

  static Http2Session& of(void* self) { return *static_cast<Http2Session*>(self); }

  static int begin_fields(Session* /*session*/, const nghttp2_frame* /*frame*/, void* self) {
    of(self).fields_.clear();
    of(self).fields_size_ = 0;
    return 0;
  }

  static int field(Session* /*session*/, const nghttp2_frame* /*frame*/, const std::uint8_t* name,
                   std::size_t name_size, const std::uint8_t* value, std::size_t value_size,
                   std::uint8_t /*flags*/, void* self) {
    Http2Session& it = of(self);
    it.fields_size_ += name_size + value_size;
    if (it.fields_size_ > http::kMaxHead || it.fields_.size() >= http::kMaxFields) {
      it.give_up(NGHTTP2_ENHANCE_YOUR_CALM, "an HTTP/2 head of more than 64 KiB or 256 fields");
      return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    it.fields_.push_back(
        {std::string(text_of(name, name_size)), std::string(text_of(value, value_size))});
    return 0;
  }

  static int data(Session* session, std::uint8_t /*flags*/, std::int32_t id,
                  const std::uint8_t* bytes, std::size_t size, void* self) {
    // Only the streams' windows hold the peer back, so that a stalled one can't block the others.
    nghttp2().nghttp2_session_consume_connection(session, size);
    if (Stream* stream = of(self).find(id)) {
      Buffer& body = stream->incoming->bytes;
      if (body.empty()) body.room(of(self).pipe_.in.size());
      body.append(text_of(bytes, size));
      stream->unacknowledged += size;
    }
    return 0;
  }

  static int received(Session* /*session*/, const nghttp2_frame* frame, void* self) {
    Http2Session& it = of(self);
    const auto [length, id, type, flags, reserved] = frame->hd;
    if (it.given_up_ || (type != NGHTTP2_HEADERS && type != NGHTTP2_DATA)) return 0;
    const bool ends = (flags & NGHTTP2_FLAG_END_STREAM) != 0;
    if (type == NGHTTP2_HEADERS) {
      Stream* stream = it.find(id);
      if (stream != nullptr && stream->has_head) {
        stream->incoming->trailers = std::exchange(it.fields_, {});
      } else {
        it.on_head(id, std::exchange(it.fields_, {}), ends);
      }
    }
    if (Stream* stream = it.find(id); stream != nullptr && ends) stream->incoming->ended = true;
    return 0;
  }

  /// nghttp2 answers a peer's faults by itself, and this is where each of them shows.
  static int sent(Session* /*session*/, const nghttp2_frame* frame, void* self) {
    Http2Session& it = of(self);
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR) {
      if (!std::exchange(it.given_up_, true)) it.on_violation(0, "a bad HTTP/2 frame");
    } else if (frame->hd.type == NGHTTP2_RST_STREAM) {
      const Stream* stream = it.find(frame->hd.stream_id);
      const std::uint32_t code = frame->rst_stream.error_code;
      if (code == NGHTTP2_STREAM_CLOSED || (stream != nullptr && stream->reset)) return 0;
      it.on_violation(frame->hd.stream_id, code == NGHTTP2_REFUSED_STREAM
                                               ? "more than 100 HTTP/2 streams at once"
                                               : "a bad HTTP/2 message");
    }
    return 0;
  }

  static int closed(Session* /*session*/, std::int32_t id, std::uint32_t code, void* self) {
    if (const auto entry = of(self).streams_.extract(id)) of(self).on_close(entry.mapped(), code);
    return 0;
  }

  static ssize_t offer_body(Session* session, std::int32_t id, std::uint8_t* /*into*/,
                            std::size_t room, std::uint32_t* flags, nghttp2_data_source* /*source*/,
                            void* self) {
    Stream* stream = of(self).find(id);
    if (stream == nullptr) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    const Body& body = *stream->outgoing;
    const std::size_t count = std::min(room, body.bytes.size());
    const bool is_last = body.ended && count == body.bytes.size();
    stream->starved = count == 0 && !is_last;
    if (stream->starved) return NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (is_last) *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (is_last && !body.trailers.empty()) {
      *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      const std::vector<nghttp2_nv> pairs = pairs_of(body.trailers);
      nghttp2().nghttp2_submit_trailer(session, id, pairs.data(), pairs.size());
    }
    return static_cast<ssize_t>(count);
  }

  static int send_body(Session* /*session*/, nghttp2_frame* frame, const std::uint8_t* header,
                       std::size_t size, nghttp2_data_source* /*source*/, void* self) {
    Stream* stream = of(self).find(frame->hd.stream_id);
    if (stream == nullptr) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    Buffer& out = of(self).pipe_.out;
    Buffer& body = stream->outgoing->bytes;
    if (out.empty()) out.room(std::min(body.size(), kBatch) + 2 * size);
    out.append(text_of(header, kFrameHeader));
    out.append(body.view().substr(0, size));
    body.drop(size);
    if (stream->outgoing == &stream->exchange->upload) stream->exchange->upload_begun = true;
    return out.full() ? NGHTTP2_ERR_PAUSE : 0;
  }
};

Http2Session::Http2Session(Pipe& pipe, Side side,
                           std::initializer_list<nghttp2_settings_entry> settings)
    : pipe_(pipe) {
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_option* option = nullptr;
  if (api_.nghttp2_session_callbacks_new(&callbacks) != 0 || api_.nghttp2_option_new(&option) != 0)
    throw std::bad_alloc();
  api_.nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, Callbacks::begin_fields);
  api_.nghttp2_session_callbacks_set_on_header_callback(callbacks, Callbacks::field);
  api_.nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Callbacks::data);
  api_.nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, Callbacks::received);
  api_.nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, Callbacks::sent);
  api_.nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Callbacks::closed);
  api_.nghttp2_session_callbacks_set_send_data_callback(callbacks, Callbacks::send_body);
  api_.nghttp2_option_set_no_auto_window_update(option, 1);
  api_.nghttp2_option_set_no_closed_streams(option, 1);
  api_.nghttp2_option_set_max_send_header_block_length(option, 4 * http::kMaxHead);
  const auto create =
      side == Side::kServer ? api_.nghttp2_session_server_new2 : api_.nghttp2_session_client_new2;
  const int result = create(&session_, callbacks, this, option);
  api_.nghttp2_session_callbacks_del(callbacks);
  api_.nghttp2_option_del(option);
  if (result != 0) throw std::bad_alloc();
  api_.nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, settings.begin(), settings.size());
  api_.nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, 1 << 30);
}

Http2Session::~Http2Session() { api_.nghttp2_session_del(session_); }

Http2Session::Stream* Http2Session::find(std::int32_t id) {
  const auto found = streams_.find(id);
  return found == streams_.end() ? nullptr : &found->second;
}

bool Http2Session::receive() {
  if (pipe_.in.empty()) return false;
  const std::string_view bytes = pipe_.in.view();
  const long result =
      given_up_ ? 0
                : api_.nghttp2_session_mem_recv(
                      session_, reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  pipe_.in.clear();
  if (result == NGHTTP2_ERR_FLOODED ||
      api_.nghttp2_session_get_outbound_queue_size(session_) > kMaxQueuedFrames) {
    give_up(NGHTTP2_ENHANCE_YOUR_CALM, "a flood of HTTP/2 frames");
  } else if (result < 0) {
    give_up(NGHTTP2_PROTOCOL_ERROR, "a bad HTTP/2 frame");
  }
  failed_ |= result < 0;
  return true;
}

bool Http2Session::send() {
  for (auto& [id, stream] : streams_) {
    if (stream.unacknowledged > 0 && !stream.incoming->bytes.full()) {
      api_.nghttp2_session_consume_stream(session_, id, std::exchange(stream.unacknowledged, 0));
    }
    if (stream.starved && (stream.outgoing->ended || !stream.outgoing->bytes.empty())) {
      stream.starved = false;
      api_.nghttp2_session_resume_data(session_, id);
    }
  }
  const std::size_t before = pipe_.out.size();
  for (long count = 1; count > 0 && !pipe_.out.full();) {
    const std::uint8_t* bytes = nullptr;
    count = api_.nghttp2_session_mem_send(session_, &bytes);
    if (count > 0) pipe_.out.append(text_of(bytes, count));
    failed_ |= count < 0;
  }
  return pipe_.out.size() > before;
}

bool Http2Session::is_over() const {
  return failed_ || given_up_ || (pipe_.ended() && pipe_.in.empty()) ||
         (api_.nghttp2_session_want_read(session_) == 0 &&
          api_.nghttp2_session_want_write(session_) == 0);
}

void Http2Session::reset(std::int32_t id, Stream& stream, std::uint32_t code) {
  if (std::exchange(stream.reset, true)) return;
  api_.nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, id, code);
}

void Http2Session::give_up(std::uint32_t code, const std::string& why) {
  if (std::exchange(given_up_, true)) return;
  api_.nghttp2_session_terminate_session(session_, code);
  on_violation(0, why);
}

std::vector<nghttp2_nv> Http2Session::pairs_of(const Fields& fields) {
  const auto bytes = [](const std::string& text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  };
  std::vector<nghttp2_nv> pairs;
  pairs.reserve(fields.size());
  // The size of a head that was compressed against an earlier one would tell what that one held.
  for (const auto& [name, value] : fields) {
    pairs.push_back(
        {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NO_INDEX});
  }
  return pairs;
}

const nghttp2_data_provider* Http2Session::body_provider() {
  static constexpr nghttp2_data_provider kProvider{.read_callback = Callbacks::offer_body};
  return &kProvider;
}

std::string Http2Session::take_pseudo(Fields& fields, std::string_view name) {
  const auto found = std::ranges::find(fields, name, &http::Field::name);
  if (found == fields.end()) return "";
  std::string value = std::move(found->value);
  fields.erase(found);
  return value;
}

}  // namespace cordon::inspector
