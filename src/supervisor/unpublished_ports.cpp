#include "unpublished_ports.hpp"

#include <netinet/in.h>
#include <unistd.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "cordon/policy/text.hpp"
#include "cordon/sys/file.hpp"
#include "cordon/sys/split.hpp"

namespace cordon::supervisor {
namespace {

constexpr std::uint16_t kFirstPickedPort = 32768;  ///< In a new network namespace.
constexpr int kStandInPorts = 8000;                ///< 8080 for 80, 8443 for 443.
constexpr std::string_view kListening = "0A";

/// From "0100007F:0BB8".
std::pair<std::string_view, std::uint16_t> address_and_port(std::string_view field) {
  const std::size_t colon = field.find(':');
  return {field.substr(0, colon),
          policy::whole_number<std::uint16_t>(field.substr(colon + 1), 16).value_or(0)};
}

/// The number in `column` of the file's last line that starts with `label`, or 0.
long figure_in(int proc, const char* file, std::string_view label, std::size_t column) {
  const std::string text = sys::read_file(file, proc).value_or("");
  const std::string_view line =
      std::string_view(text).substr(std::min(text.rfind(label), text.size()));
  const auto fields = sys::split(line.substr(0, line.find('\n')), ' ');
  return column < fields.size() ? policy::whole_number<long>(fields[column]).value_or(0) : 0;
}

/// The sockets in use, less those that are connected ("CurrEstab"). Few but listeners stay so.
long count_unconnected(int proc) {
  return figure_in(proc, "1/net/sockstat", "TCP:", 2) +
         figure_in(proc, "1/net/sockstat6", "TCP6:", 2) - figure_in(proc, "1/net/snmp", "Tcp:", 9);
}

}  // namespace

UnpublishedPorts::UnpublishedPorts(const policy::Judge& judge) {
  for (const policy::Destination& forward : judge.loopback_forwards())
    forwarded_.insert(forward.port);
  settled_ = forwarded_;
  for (const policy::Publication& published : judge.policy().publish) {
    settled_.insert(published.port);
    is_a_service_ |= published.channel >= 0;
  }
}

std::string UnpublishedPorts::line_about(std::uint16_t port) const {
  const std::string number = std::to_string(port);
  if (is_a_service_) return "port " + number + " is open, but isn't among the service's \"ports\"";
  const bool needs_root = port < IPPORT_RESERVED && ::geteuid() != 0;
  return "port " + number + " is open only inside the sandbox; to reach it from outside, add -p " +
         (needs_root ? std::to_string(kStandInPorts + port) + ':' : "") + number;
}

std::vector<std::string> UnpublishedPorts::look(int proc) {
  // To list one namespace's sockets the kernel walks the whole machine's table, for milliseconds.
  if (count_unconnected(proc) <= forwarders_) {
    listening_.clear();
    return {};
  }
  forwarders_ = 0;
  std::set<std::uint16_t> listening;
  for (const char* file : {"1/net/tcp", "1/net/tcp6"}) {
    const std::string table = sys::read_file(file, proc).value_or("");
    for (const std::string_view row : sys::split(table, '\n')) {
      const std::vector<std::string_view> fields = sys::split(row, ' ');
      if (fields.size() < 4) continue;
      const auto [address, port] = address_and_port(fields[1]);
      const auto [peer, peers_port] = address_and_port(fields[2]);
      if (fields[3] == kListening) {
        if (forwarded_.contains(port)) ++forwarders_;
        if (port < kFirstPickedPort) listening.insert(port);
        continue;
      }
      // One end of a closed connection stays in the table for a minute.
      settled_.insert(port);
      if (peer == address) settled_.insert(peers_port);
    }
  }

  std::vector<std::string> lines;
  for (const std::uint16_t port : std::exchange(listening_, listening)) {
    if (!listening.contains(port) || has_said_enough() || !settled_.insert(port).second) continue;
    lines.push_back(line_about(port));
    ++lines_;
  }
  return lines;
}

}  // namespace cordon::supervisor
