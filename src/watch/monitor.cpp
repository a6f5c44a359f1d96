#include "monitor.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include "cordon/sys/error.hpp"

namespace cordon::watch {
namespace {

using control::Json;

constexpr std::chrono::milliseconds kBetweenRounds{400};
constexpr std::chrono::seconds kPatience{3};

}  // namespace

std::optional<control::Link> try_to_connect(const std::string& name) try {
  return control::connect_to(name);
} catch (const sys::SetupError&) {
  return std::nullopt;
}

void Monitor::update() {
  if (Clock::now() >= next_round_) ask_all();
  for (auto call = calls_.begin(); call != calls_.end();) {
    if (!call->client.wait({})) {
      ++call;
      continue;
    }
    std::optional<Json> answer;
    std::string error = "the sandbox has ended";
    try {
      answer = call->client.receive();
    } catch (const control::Refusal& refusal) {
      error = refusal.what();
    }
    call->reply(answer ? &*answer : nullptr, error);
    call = calls_.erase(call);
  }
}

void Monitor::ask_all() {
  const Clock::time_point now = Clock::now();
  next_round_ = now + kBetweenRounds;
  const std::vector<std::string> names = only_ ? std::vector{*only_} : control::list_names();
  std::erase_if(sandboxes_,
                [&](const auto& box) { return std::ranges::count(names, box.first) == 0; });
  for (const std::string& name : names) {
    const auto asked = asked_at_.find(name);
    if (asked == asked_at_.end()) {
      ask(name);
    } else if (now - asked->second > kPatience && sandboxes_.contains(name)) {
      sandboxes_.at(name).answers = false;
    }
  }
}

void Monitor::ask(const std::string& name) {
  std::optional<control::Link> link = try_to_connect(name);
  if (!link) {
    sandboxes_.erase(name);
    return;
  }
  const pid_t pid = link->pid;
  const auto taking = [this, name, pid](void (Sandbox::*take)(const Json&)) {
    return [this, name, pid, take](const Json* answer, const std::string& /*error*/) {
      if (take == &Sandbox::take_activity) asked_at_.erase(name);
      const auto box = sandboxes_.find(name);
      if (box == sandboxes_.end() || box->second.pid != pid || answer == nullptr) return;
      box->second.answers = true;
      (box->second.*take)(*answer);
    };
  };
  if (Sandbox& box = sandboxes_[name]; box.pid != pid) {
    box = {};
    box.name = name;
    box.pid = pid;
    send(name, pid, {{"request", "status"}}, taking(&Sandbox::take_status));
  }
  asked_at_[name] = Clock::now();
  calls_.push_back({control::Client(std::move(*link)), taking(&Sandbox::take_activity)});
  calls_.back().client.request({{"request", "activity"}});
}

void Monitor::send(const std::string& name, pid_t pid, const Json& request, Reply reply) {
  std::optional<control::Link> link = try_to_connect(name);
  if (!link || link->pid != pid) return reply(nullptr, name + " has ended");
  const auto then_look_again = [this, reply = std::move(reply)](const Json* answer,
                                                                const std::string& error) {
    reply(answer, error);
    next_round_ = {};
  };
  calls_.push_back({control::Client(std::move(*link)), then_look_again});
  calls_.back().client.request(request);
}

std::vector<pollfd> Monitor::descriptors() const {
  std::vector<pollfd> descriptors;
  for (const Call& call : calls_) {
    descriptors.push_back({.fd = call.client.link().socket.get(), .events = POLLIN});
  }
  return descriptors;
}

}  // namespace cordon::watch
