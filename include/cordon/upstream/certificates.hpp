#pragma once

#include "cordon/hostfs/host_files.hpp"
#include "cordon/sys/fd.hpp"

namespace cordon::upstream {

/// A file in memory with the certificates that SSL_CERT_FILE and SSL_CERT_DIR name, which the
/// command can then no longer change. Empty if they name none. Throws SetupError.
sys::Fd copy_named_certificates(hostfs::HostFiles& files);

}  // namespace cordon::upstream
