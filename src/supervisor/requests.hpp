#pragma once

#include "service.hpp"

// The handlers of the requests in docs/control.md. control::Server::Handler says how one answers.
namespace cordon::supervisor {

using Handler = io::Task<>(Service& service, control::Connection& client,
                           const control::Json& request);

Handler handle_exec;
Handler handle_order;
Handler handle_wait;

}  // namespace cordon::supervisor
