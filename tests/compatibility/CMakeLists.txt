# The released examples, adoption project and public headers, against an installed weft.
# RELEASE names a folder that holds the released commit.
cmake_minimum_required(VERSION 3.21)
project(weft_released_programs LANGUAGES CXX)
enable_testing()

# Released programs ask for the released version.
set(WEFT_VERSION 0.1)
set(CMAKE_MODULE_PATH /the/callers/own)
find_package(weft ${WEFT_VERSION} REQUIRED)
if(NOT CMAKE_MODULE_PATH STREQUAL /the/callers/own)
  message(FATAL_ERROR "find_package(weft) changed CMAKE_MODULE_PATH to ${CMAKE_MODULE_PATH}")
endif()

include(${RELEASE}/cmake/targets.cmake)
add_subdirectory(${RELEASE}/examples examples)
add_subdirectory(${RELEASE}/tests/adoption adoption)

# One file for each public header. A single instruction set keeps them quick to compile.
add_library(headers OBJECT)
target_link_libraries(headers PRIVATE weft::weft)
target_compile_definitions(headers PRIVATE WEFT_SINGLE_TARGET)
foreach(folder backend dsl)
  file(GLOB_RECURSE headers RELATIVE ${RELEASE}/${folder}/include ${RELEASE}/${folder}/include/*)
  list(FILTER headers EXCLUDE REGEX "^weft/(backend|lowering|reference)/")
  foreach(header IN LISTS headers)
    file(CONFIGURE OUTPUT ${header}.cpp CONTENT "#include <${header}>\n")
    target_sources(headers PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${header}.cpp)
  endforeach()
endforeach()
