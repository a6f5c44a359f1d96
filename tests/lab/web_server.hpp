#pragma once

#include "lab/log.hpp"
#include "lab/servers.hpp"

namespace cordon::lab {

/// Sends back what it reads, until the end of the stream.
void echo(Connection& client);

/// Lenient on purpose, and independent of cordon's parser: it logs whatever gets through.
class WebServer {
 public:
  void serve(Connection& client, bool tls);
  void route(const std::string& prefix, Route route);

  Log<Request> requests;
  Log<std::string> server_names;

 private:
  Route route_for(const std::string& target);

  std::mutex mutex_;
  std::map<std::string, Route> routes_;
};

}  // namespace cordon::lab
