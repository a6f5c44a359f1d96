#pragma once

#include <memory>
#include <optional>

#include "admission.hpp"
#include "body_filter.hpp"

namespace cordon::inspector {

/// Stands between the two ends of one exchange: admits the request, and scrubs the response.
/// No I/O.
class Inspection {
 public:
  Inspection(const Rulebook& book, const policy::Destination& dialled, bool tls,
             std::shared_ptr<Exchange> exchange);

  /// Does what it can, and returns whether that was anything.
  bool step();
  /// Whether the request may leave, and has no connection yet.
  bool wants_origin() const { return stage_ == Stage::kWaiting && !exchange_->cancelled; }
  const policy::Host& host() const { return admission_.host.value(); }
  void send_by(OriginEnd& end);
  /// Answers the client in the origin's place. `report`: the supervisor doesn't know of it yet.
  void refuse(const Refusal& refusal, bool report = true);

  /// Whether the origin's final head has come, or never will.
  bool is_answered() const { return stage_ > Stage::kSent; }
  /// Whether some of the request hasn't reached an origin end yet.
  bool is_sending() const;
  bool is_over() const;
  /// Frees empty buffers, and returns the memory that it still holds.
  std::size_t trim();
  Exchange& exchange() const { return *exchange_; }

 private:
  enum class Stage { kChecking, kWaiting, kSent, kAnswering, kAnswered };

  void conclude_check();
  bool pass_heads();
  /// Why the body can't be searched, or "".
  std::string choose_filter(ResponseHead& head);
  bool pass_body();
  void pass_reset();
  const Scrubber& scrubber();
  void scrub(std::vector<http::Field>& fields);

  const Rulebook& book_;
  const policy::Destination& dialled_;
  std::shared_ptr<Exchange> exchange_;
  Admission admission_;
  Stage stage_ = Stage::kChecking;
  bool retried_ = false;
  std::optional<BodyFilter> filter_;
  Scrubber scrubber_;
  std::uint64_t scrubber_version_ = 0;
};

}  // namespace cordon::inspector
