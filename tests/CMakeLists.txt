# Each *_test.cpp is a program and a ctest test: dsl/view_test.cpp is the target dsl_view_test.
option(WEFT_CORE_TESTS "Build and run only the test cases tagged [core]" OFF)
set(WEFT_TEST_FLAGS -O1 CACHE STRING "Compiler flags for the tests, after the build type's")
set(WEFT_TEST_LAUNCHER "" CACHE STRING "A command, such as an emulator, that runs the tests")

find_package(Catch2 CONFIG REQUIRED)
find_path(dlpack_INCLUDE_DIR dlpack/dlpack.h)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(weft_test_support STATIC ${support_sources})
target_link_libraries(weft_test_support PUBLIC weft::weft Catch2::Catch2)
target_include_directories(weft_test_support PUBLIC . ../backend/src)
target_compile_options(weft_test_support PUBLIC "SHELL:${WEFT_TEST_FLAGS}")
weft_enable_warnings(weft_test_support)
# Catch2 2 is compiled into this file, three times as fast without optimization.
set_source_files_properties(support/main.cpp PROPERTIES COMPILE_OPTIONS -O0)

# Precompiling support/testing.hpp saves about four seconds in each file that uses it. Only for
# g++: clang's precompiled headers hold absolute paths, so ccache must not share them. Only on
# x86: g++ 12 crashes on SVE intrinsics that come from one.
function(use_precompiled_header target)
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    return()
  endif()
  # g++ forgets the pragmas with which Highway silences its own intrinsics.
  set(lost_pragmas -Wno-uninitialized -Wno-maybe-uninitialized)
  if(NOT TARGET weft_test_header)
    file(CONFIGURE OUTPUT empty.cpp CONTENT "")
    add_library(weft_test_header STATIC ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
    target_link_libraries(weft_test_header PRIVATE weft_test_support)
    target_precompile_headers(weft_test_header PRIVATE [["support/testing.hpp"]])
    target_compile_options(weft_test_header PRIVATE ${lost_pragmas})
    weft_enable_warnings(weft_test_header)
    # ccache's preprocessor run would read the old precompiled header, and so miss edits to weft's.
    set_property(TARGET weft_test_header PROPERTY CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env CCACHE_DEPEND=1 ${CMAKE_CXX_COMPILER_LAUNCHER})
  endif()
  target_precompile_headers(${target} REUSE_FROM weft_test_header)
  target_compile_options(${target} PRIVATE ${lost_pragmas})
endfunction()
# CMake's own prologue would silence the warnings in weft's headers.
set(CMAKE_PCH_PROLOGUE "")

function(target_name_of source result)
  string(REGEX REPLACE "[.]cpp$" "" name ${source})
  string(REPLACE / _ name ${name})
  set(${result} ${name} PARENT_SCOPE)
endfunction()

function(add_catch_test source)
  # The file's text decides how it is built.
  file(READ ${source} text)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  if(WEFT_CORE_TESTS)
    if(NOT text MATCHES "\\[core\\]")
      return()
    endif()
    set(filter [core])
  endif()

  # Of the tests of an optional dependency, only those that suit this build.
  if((source MATCHES "/npz_test" AND NOT Libzip_FOUND)
     OR (source MATCHES "/npz_absent_test" AND Libzip_FOUND)
     OR (source MATCHES "/dlpack_test" AND NOT dlpack_INCLUDE_DIR))
    return()
  endif()

  if(text MATCHES "#include <tbb/")
    if(NOT WEFT_THREADS)
      return()
    endif()
    set(pool TBB::tbb)
  endif()

  target_name_of(${source} name)
  weft_add_program(${name} ${source})
  target_link_libraries(${name} PRIVATE weft_test_support ${pool})
  if(text MATCHES "WEFT_TEST_DATA|conformance/recorded.hpp")
    # Only where needed: an absolute path keeps ccache from sharing objects between checkouts.
    target_compile_definitions(${name} PRIVATE WEFT_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
  endif()
  if(source MATCHES "/dlpack_test")
    target_include_directories(${name} SYSTEM PRIVATE ${dlpack_INCLUDE_DIR})
  endif()
  if(source MATCHES "/gradient/")
    # They hold hundreds of small loops, which take three times as long to compile optimized.
    set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -O0)
  elseif(source MATCHES "fast_math_test[.]cpp$")
    # Not when linking, where the flag would flush denormals in the whole process.
    target_compile_options(${name} PRIVATE -ffast-math)
  elseif(text MATCHES "#include \"support/testing.hpp\""
         AND NOT text MATCHES "#define (WEFT|HWY)_")
    use_precompiled_header(${name})
  endif()
  add_test(NAME ${name} COMMAND ${WEFT_TEST_LAUNCHER} $<TARGET_FILE:${name}> ${filter})
  set_tests_properties(${name} PROPERTIES LABELS unit TIMEOUT 600)
endfunction()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
foreach(source IN LISTS test_sources)
  add_catch_test(${source})
endforeach()

# Drivers for the scripts that compare weft with other libraries, built on request.
file(GLOB driver_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     conformance/*.cpp interop/*.cpp)
list(FILTER driver_sources EXCLUDE REGEX "_(test|module)[.]cpp$")
foreach(source IN LISTS driver_sources)
  target_name_of(${source} name)
  weft_add_program(${name} EXCLUDE_FROM_ALL ${source})
  target_include_directories(${name} PRIVATE .)
endforeach()

if(dlpack_INCLUDE_DIR)
  add_library(interop_dlpack_module MODULE EXCLUDE_FROM_ALL interop/dlpack_module.cpp)
  target_link_libraries(interop_dlpack_module PRIVATE weft::weft)
  target_include_directories(interop_dlpack_module SYSTEM PRIVATE ${dlpack_INCLUDE_DIR})
  weft_enable_warnings(interop_dlpack_module)
endif()

if(NOT CMAKE_CROSSCOMPILING)
  file(GLOB mistakes CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} compile_fail/*.cpp)
  foreach(source IN LISTS mistakes)
    target_name_of(${source} name)
    add_test(NAME ${name} COMMAND ${CMAKE_COMMAND}
      -DCOMPILER=${CMAKE_CXX_COMPILER}
      "-DINCLUDES=$<TARGET_PROPERTY:weft_test_support,INCLUDE_DIRECTORIES>"
      -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/${source}
      -P ${PROJECT_SOURCE_DIR}/cmake/check_compile_fails.cmake)
    set_tests_properties(${name} PROPERTIES LABELS compile_fail)
  endforeach()
endif()

add_test(NAME docs_snippets COMMAND ${CMAKE_COMMAND}
  -DROOT=${PROJECT_SOURCE_DIR} -P ${PROJECT_SOURCE_DIR}/cmake/check_snippets.cmake)
set_tests_properties(docs_snippets PROPERTIES LABELS docs)

add_test(NAME layers COMMAND ${CMAKE_COMMAND}
  -DROOT=${PROJECT_SOURCE_DIR} -P ${PROJECT_SOURCE_DIR}/cmake/check_layers.cmake)
