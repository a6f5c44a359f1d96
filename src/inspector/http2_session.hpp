#pragma once

#include <nghttp2/nghttp2.h>

#include <map>

#include "cordon/sys/library.hpp"
#include "exchange.hpp"

namespace cordon::inspector {

struct Nghttp2 {
  sys::Library library{{"libnghttp2.so.14"}, "libnghttp2-14"};
  CORDON_IMPORT(nghttp2_option_del);
  CORDON_IMPORT(nghttp2_option_new);
  CORDON_IMPORT(nghttp2_option_set_max_send_header_block_length);
  CORDON_IMPORT(nghttp2_option_set_no_auto_window_update);
  CORDON_IMPORT(nghttp2_option_set_no_closed_streams);
  CORDON_IMPORT(nghttp2_session_callbacks_del);
  CORDON_IMPORT(nghttp2_session_callbacks_new);
  CORDON_IMPORT(nghttp2_session_callbacks_set_on_begin_headers_callback);
  CORDON_IMPORT(nghttp2_session_callbacks_set_on_data_chunk_recv_callback);
  CORDON_IMPORT(nghttp2_session_callbacks_set_on_frame_recv_callback);
  CORDON_IMPORT(nghttp2_session_callbacks_set_on_frame_send_callback);
  CORDON_IMPORT(nghttp2_session_callbacks_set_on_header_callback);
  CORDON_IMPORT(nghttp2_session_callbacks_set_on_stream_close_callback);
  CORDON_IMPORT(nghttp2_session_callbacks_set_send_data_callback);
  CORDON_IMPORT(nghttp2_session_check_request_allowed);
  CORDON_IMPORT(nghttp2_session_client_new2);
  CORDON_IMPORT(nghttp2_session_consume_connection);
  CORDON_IMPORT(nghttp2_session_consume_stream);
  CORDON_IMPORT(nghttp2_session_del);
  CORDON_IMPORT(nghttp2_session_get_outbound_queue_size);
  CORDON_IMPORT(nghttp2_session_get_remote_settings);
  CORDON_IMPORT(nghttp2_session_mem_recv);
  CORDON_IMPORT(nghttp2_session_mem_send);
  CORDON_IMPORT(nghttp2_session_resume_data);
  CORDON_IMPORT(nghttp2_session_server_new2);
  CORDON_IMPORT(nghttp2_session_set_local_window_size);
  CORDON_IMPORT(nghttp2_session_terminate_session);
  CORDON_IMPORT(nghttp2_session_want_read);
  CORDON_IMPORT(nghttp2_session_want_write);
  CORDON_IMPORT(nghttp2_submit_headers);
  CORDON_IMPORT(nghttp2_submit_request);
  CORDON_IMPORT(nghttp2_submit_response);
  CORDON_IMPORT(nghttp2_submit_rst_stream);
  CORDON_IMPORT(nghttp2_submit_settings);
  CORDON_IMPORT(nghttp2_submit_trailer);
};

const Nghttp2& nghttp2();

/// What the two ends of HTTP/2 share: frames, flow control, bodies and trailers.
class Http2Session {
 public:
  static constexpr std::uint32_t kMaxStreams = 100;

  Http2Session(const Http2Session&) = delete;
  Http2Session& operator=(const Http2Session&) = delete;
  virtual ~Http2Session();

 protected:
  enum class Side { kServer, kClient };
  using Fields = std::vector<http::Field>;

  struct Stream {
    std::shared_ptr<Exchange> exchange;
    Body* incoming = nullptr;  ///< Both lie in the exchange.
    Body* outgoing = nullptr;
    std::size_t unacknowledged = 0;  ///< Received, and not yet given back to the window.
    bool has_head = false;           ///< Any further fields are trailers.
    bool starved = false;            ///< nghttp2 waits to hear that there is more to send.
    bool reset = false;
  };

  Http2Session(Pipe& pipe, Side side, std::initializer_list<nghttp2_settings_entry> settings);

  /// Both return whether anything changed.
  bool receive();
  bool send();
  /// Whether nothing more will be sent or received.
  bool is_over() const;
  void reset(std::int32_t id, Stream& stream, std::uint32_t code);
  /// Ends the connection with that error, and calls on_violation().
  void give_up(std::uint32_t code, const std::string& why);

  /// They point into `fields`.
  static std::vector<nghttp2_nv> pairs_of(const Fields& fields);
  /// Sends a stream's `outgoing`.
  static const nghttp2_data_provider* body_provider();
  /// Removes a field such as ":path", and returns its value.
  static std::string take_pseudo(Fields& fields, std::string_view name);

  /// A request's or a response's fields. `ends`: no body follows.
  virtual void on_head(std::int32_t id, Fields fields, bool ends) = 0;
  virtual void on_close(Stream& stream, std::uint32_t code) = 0;
  /// The peer has broken the protocol or a limit, on one stream or, with 0, on the connection.
  virtual void on_violation(std::int32_t id, const std::string& why) = 0;

  const Nghttp2& api_ = nghttp2();
  Pipe& pipe_;
  nghttp2_session* session_ = nullptr;
  std::map<std::int32_t, Stream> streams_;

 private:
  struct Callbacks;

  Stream* find(std::int32_t id);

  Fields fields_;  ///< Of the head that is coming in.
  std::size_t fields_size_ = 0;
  bool given_up_ = false;
  bool failed_ = false;
};

}  // namespace cordon::inspector
