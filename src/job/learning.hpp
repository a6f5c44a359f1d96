#pragma once

#include <string>

#include "cordon/hostfs/output_file.hpp"
#include "cordon/job/run.hpp"
#include "job.hpp"
#include "log.hpp"
#include "result.hpp"

namespace cordon::job {

/// `cordon job --learn`: opens the steps' network, and adds what each reached to the job file. Both
/// functions throw policy::Invalid or SetupError.
class Learning {
 public:
  /// Opens the file, and the network of each step of `job` that has an allowlist.
  Learning(const std::string& path, Job& job, const Settings& settings, Log& log);

  void save(const JobResult& result) const;

 private:
  std::string with_learnt(std::string text, const JobResult& result,
                          std::vector<std::string>& lines) const;
  Job read(const std::string& text) const;

  std::string path_;
  Job job_;
  const config::PolicySources& sources_;
  Log& log_;
  hostfs::OutputFile file_;
};

}  // namespace cordon::job
