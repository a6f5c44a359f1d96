find_package(GTest REQUIRED)

# tests/unit/MODULE/*.cpp becomes build/tests/unit_MODULE.
file(GLOB unit_directories LIST_DIRECTORIES true CONFIGURE_DEPENDS unit/*)
foreach(directory IN LISTS unit_directories)
  get_filename_component(module ${directory} NAME)
  file(GLOB sources CONFIGURE_DEPENDS ${directory}/*.cpp)
  add_executable(unit_${module} ${sources})
  target_link_libraries(unit_${module} PRIVATE cordon_${module} GTest::gtest_main)
  target_compile_definitions(unit_${module} PRIVATE CORDON_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_compile_options(unit_${module} PRIVATE -O0 -U_FORTIFY_SOURCE)
endforeach()
