#pragma once

#include "lab/listeners.hpp"

namespace cordon::lab {

class NameServer {
 public:
  void listen(Listeners& listeners);
  void set(const std::string& name, std::vector<Answer> answers);
  void hide_default_names_from_host();

  Log<Query> queries;

 private:
  struct Script {
    std::vector<Answer> answers;
    std::map<int, std::size_t> asked_by_type;
  };

  Listeners::Reply respond(const std::string& message, const std::string& peer);
  Answer look_up(const Query& query);

  std::mutex mutex_;
  std::map<std::string, Script> scripts_;
  bool hidden_from_host_ = false;
};

}  // namespace cordon::lab
