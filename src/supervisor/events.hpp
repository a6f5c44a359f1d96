#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/egress/egress.hpp"
#include "cordon/supervisor/report.hpp"

// The lines of --events, each with its line end. `time` counts from the start of the run.
namespace cordon::supervisor {

std::string start_event(std::chrono::milliseconds time, const std::vector<std::string>& command);
std::string note_event(std::chrono::milliseconds time, const std::string& text);
std::string network_event(std::chrono::milliseconds time, const egress::Attempt& attempt);
std::string closed_event(std::chrono::milliseconds time, const egress::Attempt& attempt,
                         std::uint64_t bytes_out, std::uint64_t bytes_in);
std::string exec_event(std::chrono::milliseconds time, std::uint64_t id,
                       const std::vector<std::string>& command, bool is_file_call);
std::string exit_event(std::chrono::milliseconds time, std::uint64_t id, std::string_view outcome,
                       int exit_code);
std::string rule_event(const RuleChange& change);
std::string question_event(const Question& question);
std::string answer_event(std::chrono::milliseconds time, const Question& question);
std::string end_event(std::chrono::milliseconds time, const Report& report, std::uint64_t lost);

}  // namespace cordon::supervisor
