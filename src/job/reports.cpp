#include "reports.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "cordon/sys/error.hpp"
#include "cordon/sys/file.hpp"

namespace cordon::job {

Reports::Reports(const ReportPaths& paths, hostfs::HostFiles* files,
                 std::function<void(const std::string&)> failed)
    : failed_(std::move(failed)) {
  const auto add = [&](const std::optional<std::string>& path, const char* flag, Format format,
                       bool appended) {
    if (!path) return;
    try {
      if (paths.check) paths.check(flag, *path);
      hostfs::OutputFile file(files, *path, flag);
      if (!file.path().empty() && written_through(file.fd())) {
        throw sys::SetupError("open " + file.path(), "two reports name it",
                              "give each its own file");
      }
      if (!appended) file.clear();
      const char* separator = file.empty() ? "" : "\n\n";
      reports_.push_back({std::move(file), format, appended, separator});
    } catch (const sys::SetupError& error) {
      failed_(error.what());
    }
  };
  // That file is the runner's, and others write to it too.
  std::optional<std::string> github;
  if (const char* path = std::getenv("GITHUB_STEP_SUMMARY"); path != nullptr && *path != '\0')
    github = path;
  const std::optional<std::string>& summary = paths.summary ? paths.summary : github;
  add(summary, "--summary", to_markdown, summary == github);
  add(paths.junit, "--junit", to_junit, false);
  // Last, so that it can record a failure to write the others.
  add(paths.json, "--report", to_json, false);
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

void Reports::draft(const JobResult& result) {
  for (Report& report : reports_) {
    if (report.file.rewritable()) write_one(report, result);
  }
}

void Reports::write(const JobResult& result) {
  for (Report& report : reports_) write_one(report, result);
}

void Reports::write_one(Report& report, const JobResult& result) try {
  const std::string text = report.separator + report.format(result);
  report.appended ? report.file.append(text) : report.file.replace(text);
} catch (const sys::SetupError& error) {
  failed_(error.what());
}

}  // namespace cordon::job
