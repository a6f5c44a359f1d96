#pragma once

namespace cordon::confine {

/// Empties every capability set, sets no_new_privs, and checks that both took. Needs no /proc.
void drop_capabilities();

bool has_capability(int capability);

/// Lets this thread keep, across an exec, what the gateway needs to make the network, take other
/// ids and confine itself.
void keep_capabilities_across_exec();

/// Leaves this thread, and those that it starts, no capability but root's rights over files, if it
/// has those.
void keep_only_file_capabilities();

}  // namespace cordon::confine
