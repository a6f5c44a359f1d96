# Each target is a function of targets.hpp. tests/unit/fuzz replays the corpus with any compiler, and
# scripts/fuzz builds fuzz_NAME with libFuzzer.

function(fuzz_targets module)
  add_library(fuzz_${module}_targets STATIC ${module}_targets.cpp)
  target_link_libraries(fuzz_${module}_targets PUBLIC cordon_${module})
  foreach(name IN LISTS ARGN)
    if(CORDON_FUZZ)
      add_executable(fuzz_${name} entry.cpp)
      target_compile_definitions(fuzz_${name} PRIVATE FUZZ_TARGET=${name})
      target_link_libraries(fuzz_${name} PRIVATE fuzz_${module}_targets -fsanitize=fuzzer)
    endif()
  endforeach()
endfunction()

fuzz_targets(policy rule host value)
fuzz_targets(wire dns http socks tls control)
fuzz_targets(config profile settings)
# These two need nothing of the supervisor, which the rest of their modules do.
target_sources(fuzz_config_targets PRIVATE ${PROJECT_SOURCE_DIR}/src/job/job.cpp
               ${PROJECT_SOURCE_DIR}/src/cli/learn_edit.cpp)

# Gives the linter a way to compile the entry point without libFuzzer.
add_library(fuzz_entry OBJECT EXCLUDE_FROM_ALL entry.cpp)
target_link_libraries(fuzz_entry PRIVATE cordon_headers)
target_compile_definitions(fuzz_entry PRIVATE FUZZ_TARGET=rule)

add_library(cordon_fuzz INTERFACE)
target_link_libraries(cordon_fuzz INTERFACE fuzz_policy_targets fuzz_wire_targets
                      fuzz_config_targets)
