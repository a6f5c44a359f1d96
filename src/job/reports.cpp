#include "cordon/job/reports.hpp"

#include <unistd.h>

#include <algorithm>
#include <exception>

#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"

namespace cordon::job {
namespace {

using supervisor::OutputFile;

bool rewritable(const OutputFile& file) {
  return !file.path().empty() && ::lseek(file.fd(), 0, SEEK_CUR) >= 0;
}

}  // namespace

Reports::Reports(const Paths& paths, const std::string& workspace) {
  if (paths.json) add({OutputFile(*paths.json, workspace, "--report"), to_json});
  if (paths.junit) add({OutputFile(*paths.junit, workspace, "--junit"), to_junit});
  if (!paths.summary) return;
  OutputFile file(
      *paths.summary, workspace, "--summary",
      paths.append_summary ? OutputFile::Existing::kKeep : OutputFile::Existing::kTruncate);
  std::string earlier = rewritable(file) ? sys::read_file(file.path()).value_or("") : "";
  if (!earlier.empty()) earlier += "\n\n";
  add({std::move(file), to_markdown, earlier});
}

void Reports::add(Report report) {
  if (!report.file.path().empty() && written_through(report.file.fd())) {
    throw sys::SetupError("open " + report.file.path(), "two reports name it",
                          "give each its own file");
  }
  reports_.push_back(std::move(report));
}

bool Reports::written_through(int fd) const {
  return std::ranges::any_of(
      reports_, [&](const Report& report) { return sys::same_file(fd, report.file.fd()); });
}

std::vector<std::string> Reports::paths() const {
  std::vector<std::string> paths;
  for (const Report& report : reports_) {
    if (!report.file.path().empty()) paths.push_back(report.file.path());
  }
  return paths;
}

void Reports::draft(const JobResult& result) const {
  for (const Report& report : reports_) {
    if (!rewritable(report.file)) continue;
    try {
      report.file.replace(report.earlier_content + report.format(result));
    } catch (const sys::SetupError&) {  // NOLINT(bugprone-empty-catch): write() will say so.
    }
  }
}

void Reports::write(const JobResult& result) const {
  std::exception_ptr failure;
  for (const Report& report : reports_) {
    try {
      report.file.replace(report.earlier_content + report.format(result));
    } catch (const sys::SetupError&) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace cordon::job
