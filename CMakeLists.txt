cmake_minimum_required(VERSION 3.22)
project(cordon VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Runs a command so that it reaches only the hosts you name")

option(CORDON_TESTS "Build the tests" OFF)
option(CORDON_WERROR "Treat compiler warnings in the source as errors" OFF)
option(CORDON_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(CORDON_STATIC_LIBS "Link the libraries that every run loads into the binary" ON)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/src/cmake)
include(Flags)
include(Libraries)

# A module is the sources in src/NAME. It may include the modules on its line and those that they
# may include, and scripts/check-modules holds it to that.
function(cordon_module name)
  file(GLOB sources CONFIGURE_DEPENDS src/${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(cordon_${name} STATIC ${sources})
  target_link_libraries(cordon_${name} PUBLIC cordon_headers ${ARGN} PRIVATE cordon_warnings)
endfunction()

cordon_module(sys ${CMAKE_DL_LIBS})
cordon_module(policy cordon_sys)
cordon_module(wire)
cordon_module(hostfs cordon_policy cordon_sys)
cordon_module(state cordon_hostfs)
cordon_module(git cordon_hostfs)
cordon_module(carry cordon_policy lib::yaml)
cordon_module(config cordon_carry cordon_git nlohmann_json::nlohmann_json)
cordon_module(confine cordon_policy cordon_sys lib::seccomp)
cordon_module(view cordon_carry cordon_confine cordon_git cordon_state)
cordon_module(draft cordon_view cordon_config lib::z lib::md)
cordon_module(netns cordon_confine cordon_wire lib::nl)
cordon_module(limits cordon_policy cordon_sys)
cordon_module(init cordon_view cordon_limits cordon_netns)
cordon_module(io cordon_policy cordon_wire cordon_sys lib::asio)
cordon_module(gateway cordon_io)
cordon_module(upstream cordon_io cordon_hostfs cordon_confine)
cordon_module(publish cordon_io)
cordon_module(ssh cordon_io cordon_hostfs cordon_confine)
cordon_module(egress cordon_upstream cordon_publish)
cordon_module(inspector cordon_upstream)
cordon_module(control cordon_io cordon_state nlohmann_json::nlohmann_json)
cordon_module(supervisor cordon_config cordon_draft cordon_control
              cordon_init cordon_netns cordon_gateway cordon_egress cordon_ssh cordon_inspector
              nlohmann_json::nlohmann_json)
cordon_module(doctor cordon_supervisor cordon_config)
cordon_module(learn cordon_supervisor cordon_config)
cordon_module(job cordon_learn cordon_supervisor cordon_config)
cordon_module(watch cordon_control cordon_learn)
cordon_module(cli cordon_watch cordon_doctor cordon_learn cordon_job cordon_supervisor cordon_config)

# These run once, from cold pages, so less code is quicker than faster code.
foreach(name hostfs git carry config confine view netns limits init ssh control supervisor doctor learn job
             cli state watch)
  target_compile_options(cordon_${name} PRIVATE $<$<CONFIG:Release>:-Os>)
endforeach()

# g++ 12 takes the frame of one of Asio's coroutines for a mismatched allocation.
set_source_files_properties(src/gateway/connection.cpp src/inspector/inspector.cpp PROPERTIES
                            COMPILE_OPTIONS -Wno-mismatched-new-delete)

include(ShippedFiles)
include(ShippedDefaults)
include(ShippedFilters)
include(ShippedGitKeys)

add_executable(cordon src/cli/main.cpp)
target_link_libraries(cordon PRIVATE cordon_cli cordon_warnings)

# Scattered among the rest, the code of a launch would cost each process dozens of page faults.
include(CheckLinkerFlag)
set(order ${PROJECT_SOURCE_DIR}/src/cmake/launch_order.ld)
check_linker_flag(CXX "LINKER:-T,${order}" CORDON_LINKER_TAKES_ORDER)
if(CORDON_LINKER_TAKES_ORDER)
  target_link_options(cordon PRIVATE LINKER:-T,${order} LINKER:-Map=cordon.map,--no-demangle)
  set_property(TARGET cordon PROPERTY LINK_DEPENDS ${order})
endif()

include(Install)

if(CORDON_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
