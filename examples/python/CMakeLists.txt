# pip runs this. It builds weft from this checkout, unless weft_ROOT names an installed one.
cmake_minimum_required(VERSION 3.21)
project(weft_pipeline LANGUAGES CXX)

if(weft_ROOT)
  find_package(weft REQUIRED)
else()
  add_subdirectory(../.. weft EXCLUDE_FROM_ALL)
endif()
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

# nanobind would otherwise optimize for size, and weft's loops are generated in these files.
nanobind_add_module(_plans NOMINSIZE NB_SUPPRESS_WARNINGS module.cpp)
target_compile_options(_plans PRIVATE -O2 -Wall -Wextra -Wconversion)
target_link_libraries(_plans PRIVATE weft::weft)
install(TARGETS _plans LIBRARY DESTINATION weft_pipeline)
