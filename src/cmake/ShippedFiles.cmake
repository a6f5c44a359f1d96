# Embeds the JSON files of profiles/, so that the binary works on its own.

file(GLOB shipped RELATIVE ${PROJECT_SOURCE_DIR}/profiles CONFIGURE_DEPENDS
     ${PROJECT_SOURCE_DIR}/profiles/*.json)
set(rows "")
foreach(name IN LISTS shipped)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS profiles/${name})
  file(READ ${PROJECT_SOURCE_DIR}/profiles/${name} text)
  string(APPEND rows "{\"${name}\", R\"shipped(${text})shipped\"},\n")
endforeach()
file(CONFIGURE OUTPUT shipped_files.cpp @ONLY CONTENT [[
#include "shipped.hpp"
std::span<const cordon::config::ShippedFile> cordon::config::shipped_files() {
  static constexpr ShippedFile kFiles[] = {@rows@};
  return kFiles;
}
]])
target_sources(cordon_config PRIVATE ${PROJECT_BINARY_DIR}/shipped_files.cpp)
target_include_directories(cordon_config PRIVATE ${PROJECT_SOURCE_DIR}/src/config)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS profiles/apparmor/cordon)
file(READ ${PROJECT_SOURCE_DIR}/profiles/apparmor/cordon text)
file(CONFIGURE OUTPUT apparmor/shipped_apparmor.inc @ONLY CONTENT "R\"shipped(@text@)shipped\"")
set_source_files_properties(src/confine/apparmor.cpp PROPERTIES
                            INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/apparmor)
