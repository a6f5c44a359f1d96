#pragma once

namespace cordon::init {

/// Carries out one of the SDKs' file calls, and returns its exit status. It runs where a command
/// would be executed: in a process of its own, with that command's view, rights and streams.
/// docs/control.md lists the calls. It neither allocates nor throws, since init has no heap.
int run_file_call(int argc, char** argv);

}  // namespace cordon::init
