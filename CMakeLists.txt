cmake_minimum_required(VERSION 3.21...4.1)

include(cmake/version.cmake)
project(weft VERSION ${weft_header_version} LANGUAGES CXX
        DESCRIPTION "Lazy tensor expressions, fused at compile time")

option(WEFT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_BENCH "Build the benchmarks" OFF)
option(WEFT_INSTALL "Generate the install rules" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_THREADS "Run large work on oneTBB's threads" ON)
option(WEFT_ALWAYS_OPTIMIZE "Optimize the library whatever the build type" ON)
option(WEFT_UNITY_BUILD "Compile each folder of the library as one file" ON)
option(WEFT_WERROR "Treat warnings in weft's own targets as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The type of build" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

list(PREPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(GNUInstallDirs)
include(cmake/forwarding_headers.cmake)
include(cmake/targets.cmake)

find_package(hwy 1.0.3 CONFIG REQUIRED)
find_package(BoostHeaders 1.81 REQUIRED)
find_package(range-v3 CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_package(Hwloc REQUIRED)
find_package(Libzip)

file(GLOB_RECURSE weft_sources CONFIGURE_DEPENDS backend/src/*.cpp dsl/src/*.cpp)
if(Libzip_FOUND)
  list(FILTER weft_sources EXCLUDE REGEX "/io/npz_absent[.]cpp$")
else()
  list(FILTER weft_sources EXCLUDE REGEX "/io/(npz|zip_archive)[.]cpp$")
endif()
add_library(weft ${weft_sources})
add_library(weft::weft ALIAS weft)
set_target_properties(weft PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(weft PUBLIC cxx_std_20)
target_include_directories(weft
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/backend/include>
         $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/dsl/include>
         $<BUILD_INTERFACE:${weft_forwarding_dir}>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE backend/src dsl/src)
target_link_libraries(weft
  PUBLIC hwy::hwy BoostHeaders::BoostHeaders range-v3::range-v3 Threads::Threads
  PRIVATE Hwloc::Hwloc)
target_compile_definitions(weft PRIVATE WEFT_LIBRARY)
weft_enable_warnings(weft)

# The kernels rely on NaN and on the order of sums, whatever flags a parent project sets.
target_compile_options(weft PRIVATE -fno-fast-math)

# g++ otherwise clears and copies small structs with `rep` instructions, which take longer to start
# than a small stage takes to run.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(weft PRIVATE -mstringop-strategy=libcall)
endif()

# g++ 12 crashes in these optimizations on the SVE statistics.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set_source_files_properties(dsl/src/ops/statistics.cpp PROPERTIES
    COMPILE_OPTIONS "-fno-ivopts;-fno-tree-vectorize")
endif()

# Compiling each folder as one file halves the build time. Files that re-include themselves for each
# target stay apart. So do those that use libzip, which only their callers should have to link.
if(WEFT_UNITY_BUILD)
  set_target_properties(weft PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS weft_sources)
    file(STRINGS ${source} stands_apart
         REGEX "WEFT_PER_TARGET|io/zip_archive.hpp|weft/eval/(eval|plan).hpp")
    if(NOT stands_apart)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(RELATIVE_PATH folder)
      string(MAKE_C_IDENTIFIER ${folder} group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endif()

# Unoptimized vector code is too slow to use, even while debugging the program around it.
if(WEFT_ALWAYS_OPTIMIZE)
  target_compile_options(weft PRIVATE -O2)
endif()

if(WEFT_THREADS)
  find_package(TBB CONFIG REQUIRED)
  target_link_libraries(weft PRIVATE TBB::tbb)
  target_compile_definitions(weft PRIVATE WEFT_THREADS)
endif()

if(Libzip_FOUND)
  target_link_libraries(weft PRIVATE $<BUILD_INTERFACE:Libzip::Libzip>
                                     $<INSTALL_INTERFACE:$<TARGET_NAME_IF_EXISTS:Libzip::Libzip>>)
endif()

if(WEFT_INSTALL)
  include(cmake/install.cmake)
endif()
if(WEFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(WEFT_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(WEFT_BUILD_BENCH)
  add_subdirectory(bench)
endif()
