#pragma once

#include "buffer.hpp"

namespace cordon::inspector {

/// The clear text of one connection: all that an HTTP end sees of it.
struct Pipe {
  enum class End {
    kOpen,
    kClosed,
    kUnannounced,  ///< Closed without TLS's goodbye, which many servers leave out.
    kBroken,
  };

  bool ended() const { return end != End::kOpen; }

  Buffer in;
  Buffer out;
  End end = End::kOpen;  ///< Of what comes in.
  bool closing = false;  ///< Half-close once `out` has been sent.
};

}  // namespace cordon::inspector
