// The two requests of git whose bodies say what they do: a push, and LFS's batch.

#include <algorithm>
#include <utility>

#include "admission.hpp"
#include "cordon/policy/text.hpp"

namespace cordon::inspector {
namespace {

using policy::Reason;

constexpr std::string_view kLfsBatch = "/info/lfs/objects/batch";

}  // namespace

std::optional<Refusal> Admission::plan_body_check() {
  const std::string_view target = request_.target;
  if (decision_.limits_push() || (judge_.policy().learns_paths && policy::is_push(asked()))) {
    body_check_ = BodyCheck::kPush;
  } else if (target.ends_with(kLfsBatch) && !git_rules().empty()) {
    // The answer to "upload" holds addresses and tokens with which to write.
    const std::string push =
        std::string(target.substr(0, target.size() - kLfsBatch.size())) + "/git-receive-pack";
    const policy::RequestDecision pushing =
        judge_.decide_request(dialled_, {.tls = tls_, .method = "POST", .target = push});
    if (!pushing.allowed() || pushing.secrets.size() < decision_.secrets.size())
      body_check_ = BodyCheck::kLfsDownload;
  }
  if (body_check_ == BodyCheck::kNone) return std::nullopt;

  for (const auto& [name, value] : request_.fields) {
    if (plain_name(name) != "content-encoding") continue;
    if (inflater_ || (value != "gzip" && value != "x-gzip"))
      return Refusal{Reason::kMalformedRequest, "a git request in a coding other than gzip"};
    inflater_ = std::make_unique<Inflater>();
  }
  // The origin can't say so, since it won't hear of the request before the body has begun.
  if (request_.lists("Expect", "100-continue")) {
    request_.remove("Expect");
    exchange_.answer.heads.emplace_back().status = 100;
  }
  return std::nullopt;
}

bool Admission::check_body() {
  Body& upload = exchange_.upload;
  if (upload.bytes.empty() && !upload.ended) return false;
  held_.take_from(upload.bytes, upload.bytes.size());
  for (bool moved = inflater_ != nullptr; moved && decoded_.size() <= git::kMaxCommands;) {
    const std::size_t before = decoded_.size();
    const std::size_t count = inflater_->inflate(held_.view().substr(inflated_), decoded_);
    inflated_ += count;
    moved = count > 0 || decoded_.size() > before;
  }
  const std::string_view text = inflater_ ? decoded_.view() : held_.view();
  const bool too_long = std::max(text.size(), held_.size()) > git::kMaxCommands;
  const bool is_all = upload.ended || too_long || (inflater_ && inflater_->failed());

  if (body_check_ == BodyCheck::kPush) {
    const wire::Parsed<git::Push> push = git::parse_push(text);
    if (push.progress == wire::Progress::kIncomplete && !is_all) return true;
    if (push.done()) {
      refusal = check_push(push.value);
    } else if (decision_.limits_push()) {
      refusal = {Reason::kMalformedRequest, "a push that is signed, malformed or of too many refs"};
    }
  } else {
    if (!is_all) return true;
    if (too_long || !upload.ended || !git::is_lfs_download(text))
      refusal = {Reason::kBranchNotListed, "an LFS upload"};
  }
  body_check_ = BodyCheck::kNone;
  upload.bytes = std::exchange(held_, {});
  decoded_ = {};
  inflater_.reset();
  return true;
}

std::optional<Refusal> Admission::check_push(const git::Push& push) const {
  Refusal refused{Reason::kBranchNotListed};
  std::vector<std::string> reasons;
  for (const auto& [ref, deletes] : push.updates) {
    learn(ref);
    std::string why;
    if (!decision_.may_push(ref, deletes)) {
      if (deletes) refused.detail = "a deletion";
      why = policy::describe(dialled_, asked(), decision_, ref);
      if (deletes) why = policy::describe(dialled_, refused.reason, refused.detail);
    } else if (push.has_options && decision_.limits_push()) {
      refused.detail = "push options";
      why = "blocked push options, with which a forge may change other branches; leave out -o";
    }
    if (refused.explanation.empty()) refused.explanation = why;
    reasons.push_back("cordon: " + (why.empty() ? "another ref of this push was blocked" : why));
  }
  if (refused.explanation.empty()) return std::nullopt;
  if (push.reports) refused.git_report = git::rejection(push, reasons);
  return refused;
}

}  // namespace cordon::inspector
