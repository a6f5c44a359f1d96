#include "lab/name_server.hpp"

#include <arpa/inet.h>
#include <arpa/nameser.h>

namespace cordon::lab {
namespace {

std::string two_bytes(std::size_t value) {
  return {static_cast<char>(value >> 8), static_cast<char>(value)};
}

Answer default_answer(const std::string& name) {
  const auto within = [&](const std::string& zone) { return ("." + name).ends_with("." + zone); };
  if (!within("test") || within("missing.test")) return {.code = kNxDomain};
  if (within("private.test")) return {{kPrivate}};
  if (name == "other.test") return {{kPublicOther}};
  if (name == "v6.test") return {{kPublic6}};
  if (name == "dual.test") return {{kPublic, kPublic6}};
  return {{kPublic}};
}

// Empty if the address isn't of that type.
std::string record_for(const std::string& address, int type) {
  constexpr std::size_t kPointerToQuestion = 0xc000 + NS_HFIXEDSZ;
  if (type != ns_t_a && type != ns_t_aaaa) return {};
  std::string data(type == ns_t_a ? NS_INADDRSZ : NS_IN6ADDRSZ, '\0');
  if (::inet_pton(type == ns_t_a ? AF_INET : AF_INET6, address.c_str(), data.data()) != 1)
    return {};
  const std::string ttl(4, '\0');
  return two_bytes(kPointerToQuestion) + two_bytes(type) + two_bytes(ns_c_in) + ttl +
         two_bytes(data.size()) + data;
}

}  // namespace

void NameServer::listen(Listeners& listeners) {
  listeners.serve_udp(kNameServer, NS_DEFAULTPORT, std::bind_front(&NameServer::respond, this));
  listeners.serve_tcp(Side::kFar, kNameServer, NS_DEFAULTPORT, [&](Connection& client) {
    for (std::string size; (size = client.read(2)).size() == 2;) {
      const auto* bytes = reinterpret_cast<const unsigned char*>(size.data());
      const Listeners::Reply reply = respond(client.read(ns_get16(bytes)), client.peer_address());
      listeners.pause(reply.delay);
      if (!reply.bytes.empty()) client.write(two_bytes(reply.bytes.size()) + reply.bytes);
    }
  });
}

void NameServer::set(const std::string& name, std::vector<Answer> answers) {
  const std::lock_guard lock(mutex_);
  scripts_[name] = Script{std::move(answers)};
}

void NameServer::hide_default_names_from_host() {
  const std::lock_guard lock(mutex_);
  hidden_from_host_ = true;
}

Answer NameServer::look_up(const Query& query) {
  const std::lock_guard lock(mutex_);
  if (const auto found = scripts_.find(query.name); found != scripts_.end()) {
    auto& [answers, asked] = found->second;
    return answers.empty() ? Answer{} : answers[std::min(asked[query.type]++, answers.size() - 1)];
  }
  if (hidden_from_host_ && query.from == Side::kHost) return {.code = kNxDomain};
  return default_answer(query.name);
}

Listeners::Reply NameServer::respond(const std::string& message, const std::string& peer) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(message.data());
  ns_msg parsed;
  ns_rr question;
  if (::ns_initparse(bytes, static_cast<int>(message.size()), &parsed) != 0 ||
      ::ns_parserr(&parsed, ns_s_qd, 0, &question) != 0) {
    queries.add({"(malformed)"});
    return {};
  }
  const bool far = peer == kPrivate || peer == kNameServer;
  Query query{question.name, question.type, far ? Side::kFar : Side::kHost};
  for (char& c : query.name) c = static_cast<char>(std::tolower(c));
  queries.add(query);

  const Answer answer = look_up(query);
  if (answer.code == kNoReply) return {};
  std::string records;
  int count = 0;
  for (const std::string& address : answer.addresses) {
    const std::string record = record_for(address, query.type);
    records += record;
    count += record.empty() ? 0 : 1;
  }
  constexpr int kRecursiveAnswer = 0x8580;
  const std::size_t name_size = message.find('\0', NS_HFIXEDSZ) + 1 - NS_HFIXEDSZ;
  return {message.substr(0, 2) + two_bytes(kRecursiveAnswer | answer.code) + two_bytes(1) +
              two_bytes(count) + two_bytes(0) + two_bytes(0) +
              message.substr(NS_HFIXEDSZ, name_size + NS_QFIXEDSZ) + records,
          answer.delay};
}

}  // namespace cordon::lab
