#pragma once

namespace cordon::init {

/// From init: takes one request from `requests`, and forks its monitor. False once the supervisor
/// has closed that channel. Doesn't allocate.
bool start_exec_monitor(int requests);

}  // namespace cordon::init
