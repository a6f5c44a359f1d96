# The distribution's libraries, as lib::NAME.

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

# Each shared library costs every launch a search, a mapping and its relocations.
function(cordon_library name package library)
  pkg_check_modules(${name} REQUIRED ${package})
  if(CORDON_STATIC_LIBS)
    set(library lib${library}.a)
  endif()
  find_library(${name}_FILE ${library} HINTS ${${name}_LIBRARY_DIRS} REQUIRED)
  add_library(lib::${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(lib::${name} PROPERTIES IMPORTED_LOCATION ${${name}_FILE}
                        INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIRS}")
endfunction()

cordon_library(seccomp libseccomp seccomp)
cordon_library(nl libnl-3.0 nl-3)
cordon_library(yaml yaml-0.1 yaml)
cordon_library(z zlib z)
cordon_library(md libmd md)
find_path(DTL_DIRECTORY dtl/dtl.hpp REQUIRED)
# Used as headers only: Debian has no static build of it.
pkg_check_modules(toml REQUIRED tomlplusplus)

# Asio's non-template half is compiled once instead of in every file that uses it.
file(CONFIGURE OUTPUT asio.cpp CONTENT "#include <asio/impl/src.hpp>\n")
add_library(cordon_asio STATIC ${PROJECT_BINARY_DIR}/asio.cpp)
target_compile_definitions(cordon_asio PUBLIC ASIO_SEPARATE_COMPILATION ASIO_NO_DEPRECATED)
# Left to itself, Asio 1.22 picks its allocator by which header came first, and one file then frees
# with delete what another took with aligned_alloc.
target_compile_definitions(cordon_asio PUBLIC ASIO_HAS_STD_ALIGNED_ALLOC=1)
# A connection has about this many coroutines under way, and Asio would keep the memory of two.
target_compile_definitions(cordon_asio PUBLIC ASIO_RECYCLING_ALLOCATOR_CACHE_SIZE=16)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # Asio 1.22 looks only for the experimental coroutines that Clang has dropped.
  target_compile_definitions(cordon_asio PUBLIC ASIO_HAS_CO_AWAIT ASIO_HAS_STD_COROUTINE)
endif()
target_link_libraries(cordon_asio PUBLIC Threads::Threads)
add_library(lib::asio ALIAS cordon_asio)
