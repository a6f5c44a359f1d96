#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "exchange.hpp"
#include "git_push.hpp"
#include "inflater.hpp"
#include "rulebook.hpp"

namespace cordon::inspector {

/// What the client gets in place of the origin's response.
struct Refusal {
  policy::Reason reason = policy::Reason::kMalformedRequest;
  std::string detail;       ///< For the supervisor, so it holds no path, query or value.
  std::string explanation;  ///< For the client. If empty, the supervisor's line.
  std::string git_report;   ///< If not empty, the body of a 200, which git shows ref by ref.
};

/// Decides whether one request may leave, and rewrites it for the origin. No I/O.
class Admission {
 public:
  /// Judges the head.
  Admission(const Rulebook& book, const policy::Destination& dialled, bool tls, Exchange& exchange);

  /// Whether the verdict waits for the start of the body, as with a git push.
  bool needs_body() const { return body_check_ != BodyCheck::kNone && !refusal; }
  /// Holds back what has come of it, until that is enough. Returns whether anything changed.
  bool check_body();
  std::size_t held_bytes() const { return held_.capacity() + decoded_.capacity(); }

  std::optional<Refusal> refusal;
  std::optional<policy::Host> host;  ///< The name for which the origin needs a certificate.
  std::vector<std::string> bound;    ///< The secrets of this destination, used or not.
  std::vector<std::string> used;
  /// Each Basic token that was sent, and the one that the client knows.
  std::vector<std::pair<std::string, std::string>> tokens;

 private:
  enum class BodyCheck { kNone, kPush, kLfsDownload };

  std::optional<Refusal> check_names();
  std::optional<Refusal> check_form();
  std::optional<Refusal> check_rules();
  std::optional<Refusal> check_credentials() const;
  std::optional<Refusal> plan_body_check();
  std::optional<Refusal> check_push(const git::Push& push) const;
  policy::Request asked() const;
  /// The git rules that cover this request.
  std::vector<const policy::Rule*> git_rules() const;
  void swap_secrets();
  void add_git_credential();
  void note_unswapped() const;
  void learn(std::string_view ref) const;

  const Rulebook& book_;
  policy::Judge judge_;  ///< Keeps the decision's rules through a live change.
  const policy::Destination& dialled_;
  bool tls_;
  Exchange& exchange_;
  http::Request& request_;
  policy::RequestDecision decision_;
  BodyCheck body_check_ = BodyCheck::kNone;
  Buffer held_;
  std::unique_ptr<Inflater> inflater_;
  Buffer decoded_;
  std::size_t inflated_ = 0;  ///< Of `held_`.
};

/// Removes the fields that concern one connection only.
void remove_hop_by_hop(http::Head& head);

/// A field's name in lower case and with "-" for "_", which CGI and its heirs can't tell apart.
std::string plain_name(std::string_view field);

}  // namespace cordon::inspector
