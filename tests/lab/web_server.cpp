#include "lab/web_server.hpp"

#include <sstream>

namespace cordon::lab {
namespace {

std::string header(const Request& request, const std::string& name) {
  const auto found = request.headers.find(name);
  return found == request.headers.end() ? "" : found->second;
}

std::string lower(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(c));
  return text;
}

std::string read_line(Connection& client) {
  std::string line = client.read_through("\n");
  while (line.ends_with('\n') || line.ends_with('\r')) line.pop_back();
  return line;
}

std::string read_body(Connection& client, const Request& request) {
  if (lower(header(request, "expect")) == "100-continue") {
    client.write("HTTP/1.1 100 Continue\r\n\r\n");
  }
  if (!contains(lower(header(request, "transfer-encoding")), "chunked")) {
    return client.read(std::strtoull(header(request, "content-length").c_str(), nullptr, 10));
  }
  std::string body;
  while (const std::size_t size = std::strtoull(read_line(client).c_str(), nullptr, 16)) {
    body += client.read(size);
    read_line(client);
  }
  while (!read_line(client).empty()) continue;
  return body;
}

std::optional<Request> read_request(Connection& client, bool tls) {
  Request request{.address = client.local_address(), .port = client.local_port(), .tls = tls};
  std::string version;
  std::istringstream(read_line(client)) >> request.method >> request.target >> version;
  if (request.method.empty()) return std::nullopt;
  if (version == "HTTP/1.0") request.headers["connection"] = "close";
  for (std::string line; !(line = read_line(client)).empty();) {
    std::istringstream field(line);
    std::string name;
    std::getline(field, name, ':');
    std::getline(field >> std::ws, request.headers[lower(name)]);
  }
  request.host = header(request, "host");
  request.body = read_body(client, request);
  return request;
}

std::string head_of(const Response& response, std::size_t size) {
  std::string head = "HTTP/1.1 " + std::to_string(response.status) +
                     (response.status == 200 ? " OK" : " Status") +
                     "\r\nContent-Length: " + std::to_string(size) + "\r\n";
  for (const auto& [name, value] : response.headers) head += name + ": " + value + "\r\n";
  return head + "\r\n";
}

void send_pattern(Connection& client, std::size_t size) {
  static const std::string kBlock = [] {
    std::string block(std::size_t{251} * 1024, '\0');
    for (std::size_t i = 0; i < block.size(); ++i) block[i] = static_cast<char>(i % 251);
    return block;
  }();
  client.write(head_of({}, size));
  while (size > 0 && client.write(std::string_view(kBlock).substr(0, size))) {
    size -= std::min(size, kBlock.size());
  }
}

Response standard_response(const Request& request) {
  const std::string& target = request.target;
  if (target == "/upload") return {200, "received " + std::to_string(request.body.size()) + "\n"};
  if (target == "/echo") return {200, request.body};
  if (target.starts_with("/redirect?")) return {302, "", {{"Location", target.substr(10)}}};
  const std::size_t port =
      request.host.ends_with(']') ? std::string::npos : request.host.rfind(':');
  return {200, "hello from " + request.host.substr(0, port) + "\n"};
}

}  // namespace

void echo(Connection& client) {
  for (std::string bytes; !(bytes = client.read_some()).empty();) client.write(bytes);
}

void WebServer::serve(Connection& client, bool tls) {
  if (tls) {
    const bool agreed = client.accept_tls();
    if (agreed || !client.server_name().empty()) server_names.add(client.server_name());
    if (!agreed) return;
  }
  while (const std::optional<Request> request = read_request(client, tls)) {
    requests.add(*request);
    const Route custom = route_for(request->target);
    if (!custom && request->target == "/upgrade") {
      client.write("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: " +
                   header(*request, "upgrade") + "\r\n\r\nupgraded\n");
      echo(client);
      return;
    }
    if (!custom && request->target.starts_with("/bytes/")) {
      send_pattern(client, std::stoull(request->target.substr(7)));
    } else {
      const Response response = custom ? custom(*request) : standard_response(*request);
      client.write(head_of(response, response.body.size()) +
                   (request->method == "HEAD" ? "" : response.body));
    }
    if (lower(header(*request, "connection")) == "close") return;
  }
}

void WebServer::route(const std::string& prefix, Route route) {
  const std::lock_guard lock(mutex_);
  routes_[prefix] = std::move(route);
}

Route WebServer::route_for(const std::string& target) {
  const std::lock_guard lock(mutex_);
  Route longest;
  for (const auto& [prefix, route] : routes_) {
    if (target.starts_with(prefix)) longest = route;
  }
  return longest;
}

}  // namespace cordon::lab
