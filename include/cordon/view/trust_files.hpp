#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cordon/sys/fd.hpp"
#include "cordon/view/trust_plan.hpp"

namespace cordon::view {

/// Carries out a TrustPlan, in init. The authority is made while the sandbox is, so the files are
/// mounted empty and filled last. Call the methods in order. Each throws SetupError.
class TrustFiles {
 public:
  /// In the sandbox's root, while init may still mount.
  explicit TrustFiles(const TrustPlan& plan);

  /// Reads the roots that are trusted already. A command may have written them, so init must be
  /// confined by now. Returns a line for each store that can't take another certificate.
  std::vector<std::string> copy_roots();
  void add_authority(std::string_view pem);

 private:
  enum class Format { kPem, kJava, kBrowser };

  struct Copy {
    Format format;
    std::string name;  ///< Of the original, for messages.
    sys::Fd file;
    std::vector<sys::Fd> sources;
    std::string roots;  ///< What is left to write, in a form that depends on `format`.
  };

  Copy& add(Format format, const std::string& path);
  void add_java_stores(const TrustPlan& plan);

  std::vector<Copy> copies_;
};

/// Makes the plan's links in a directory that is to be laid over /etc.
void add_browser_links(int directory, const TrustPlan& plan);

}  // namespace cordon::view
