# Language level, warnings, hardening and the link options that keep start-up short.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_compile_options(-fPIE -fstack-protector-strong -fstack-clash-protection -ffunction-sections
                    -fdata-sections)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  add_compile_options(-fcf-protection)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64")
  # There a char is unsigned by default. The parsers are fuzzed with the signed one of x86-64.
  add_compile_options(-mbranch-protection=standard -fsigned-char)
endif()
add_link_options(-pie LINKER:-z,relro,-z,now,-z,noexecstack,--as-needed,--gc-sections)

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(fsopen sys/mount.h CORDON_LIBC_IS_RECENT)
if(NOT CORDON_LIBC_IS_RECENT)
  add_compile_options("SHELL:-include ${PROJECT_SOURCE_DIR}/src/sys/newer_libc.hpp")
endif()

if(CORDON_SANITIZE)
  # The vptr check opens a pipe, and so reports false faults in tests that run out of descriptors.
  add_compile_options(-fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
elseif(CORDON_STATIC_LIBS)
  add_link_options(-static-libstdc++ -static-libgcc)
endif()

add_library(cordon_headers INTERFACE)
target_include_directories(cordon_headers INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(cordon_headers INTERFACE CORDON_VERSION="${PROJECT_VERSION}")

add_library(cordon_warnings INTERFACE)
target_compile_options(cordon_warnings INTERFACE -Wall -Wextra -Wshadow -Wformat=2
                       -Wno-missing-field-initializers $<$<BOOL:${CORDON_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # g++ 12 reports overlapping copies in every `"literal" + std::string` (GCC bug 105329).
  target_compile_options(cordon_warnings INTERFACE -Wno-restrict)
endif()
