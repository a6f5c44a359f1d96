#pragma once

#include <string>
#include <vector>

#include "cordon/view/view.hpp"
#include "survey.hpp"

namespace cordon::view {

/// Keeps cordon's private directories out of a sandbox, whatever is granted.
class Concealment {
 public:
  Concealment(const ViewRequest& request, Survey& survey);

  /// Whether a path without links lies in one of them.
  bool covers(const std::string& path) const;
  /// `wishes` without those that would show a part of one.
  std::vector<policy::PathWish> filter(std::vector<policy::PathWish> wishes) const;
  /// Hides each that `plan` shows from above. One that is missing is made first, since nothing else
  /// can be mounted on. Returns whether to plan anew.
  bool hide(const policy::MountPlan& plan);

 private:
  struct Place {
    std::string named;
    std::string real;
  };

  void make(const Place& place, const policy::MountPlan& plan);

  Survey& survey_;
  bool maps_ids_;
  std::vector<Place> places_;
  std::string runners_directory_;
};

}  // namespace cordon::view
