#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cordon/job/result.hpp"
#include "cordon/supervisor/output_file.hpp"

namespace cordon::job {

/// The files that a job reports to, opened before any step runs.
class Reports {
 public:
  struct Paths {
    std::optional<std::string> json;
    std::optional<std::string> junit;
    std::optional<std::string> summary;
    bool append_summary = false;  ///< The file is the runner's, and others write to it too.
  };

  /// Throws SetupError.
  Reports(const Paths& paths, const std::string& workspace);

  /// For RunRequest::guarded_files.
  std::vector<std::string> paths() const;
  /// Whether `fd` leads to one of the files.
  bool written_through(int fd) const;
  /// Writes those that can be written again, in case the process doesn't live to the end.
  void draft(const JobResult& result) const;
  /// Writes every one that it can, then throws SetupError if one failed.
  void write(const JobResult& result) const;

 private:
  struct Report {
    supervisor::OutputFile file;
    std::string (*format)(const JobResult&);
    std::string earlier_content;
  };

  void add(Report report);

  std::vector<Report> reports_;
};

}  // namespace cordon::job
