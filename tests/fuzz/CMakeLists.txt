# Each target is a function of targets.hpp. tests/unit/fuzz replays the corpus with any compiler, and
# scripts/fuzz builds fuzz_NAME with libFuzzer.

add_library(cordon_fuzz INTERFACE)

function(fuzz_targets group module)
  add_library(fuzz_${group}_targets STATIC ${group}_targets.cpp)
  target_link_libraries(fuzz_${group}_targets PUBLIC cordon_${module})
  target_link_libraries(cordon_fuzz INTERFACE fuzz_${group}_targets)
  foreach(name IN LISTS ARGN)
    if(CORDON_FUZZ)
      add_executable(fuzz_${name} entry.cpp)
      target_compile_definitions(fuzz_${name} PRIVATE FUZZ_TARGET=${name})
      target_link_libraries(fuzz_${name} PRIVATE fuzz_${group}_targets -fsanitize=fuzzer)
    endif()
  endforeach()
endfunction()

fuzz_targets(policy policy rule host value request)
fuzz_targets(wire wire dns http socks tls control ssh_agent)
fuzz_targets(upstream upstream proxy tunnel forward)
fuzz_targets(inspector inspector exchange git_push response_body)
fuzz_targets(named control named_request)
fuzz_targets(kernel limits procfs)
fuzz_targets(config config profile settings)
fuzz_targets(workspace config git_config runner)
fuzz_targets(carry carry tool_settings home_settings)
fuzz_targets(view git program pointer java_store)

# These files need nothing of the supervisor or the kernel's libraries, as their modules do.
set(src ${PROJECT_SOURCE_DIR}/src)
target_sources(fuzz_config_targets PRIVATE ${src}/job/job.cpp ${src}/learn/profile_edit.cpp)
target_sources(fuzz_workspace_targets PRIVATE ${src}/job/command_escaper.cpp
               ${src}/job/github.cpp ${src}/job/gitlab.cpp ${src}/job/masker.cpp
               ${src}/job/workflow_command.cpp)
target_sources(fuzz_kernel_targets PRIVATE ${src}/confine/identity.cpp
               ${src}/confine/capabilities.cpp)
target_sources(fuzz_view_targets PRIVATE ${src}/view/executable_format.cpp
               ${src}/view/java_store.cpp ${src}/view/mount_table.cpp)

# Gives the linter a way to compile the entry point without libFuzzer.
add_library(fuzz_entry OBJECT EXCLUDE_FROM_ALL entry.cpp)
target_link_libraries(fuzz_entry PRIVATE cordon_headers)
target_compile_definitions(fuzz_entry PRIVATE FUZZ_TARGET=rule)
