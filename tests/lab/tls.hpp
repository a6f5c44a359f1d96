#pragma once

#include <string>

struct ssl_st;

namespace cordon::lab {

/// The certificate of the lab's authority, which is made anew for each run of the program.
const std::string& authority_pem();

/// A server's session, with a certificate for whichever name the client asks for. That name is
/// stored in `server_name`, which must outlive the handshake.
ssl_st* new_tls_session(std::string& server_name);

}  // namespace cordon::lab
