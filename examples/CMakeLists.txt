# Each .cpp file here is a program, and so is each folder of them. Run without arguments, an example
# checks its own results, so it is also a test.

find_package(CLI11 CONFIG QUIET)
if(NOT CLI11_FOUND)
  message(WARNING "No CLI11: leaving out the examples")
  return()
endif()

function(add_example name)
  weft_add_program(${name} ${ARGN})
  target_include_directories(${name} PRIVATE .)
  target_link_libraries(${name} PRIVATE CLI11::CLI11)
  # The level that most users build at, and quicker to compile than Release's -O3.
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O2>)
  add_test(NAME example_${name} COMMAND ${launcher} $<TARGET_FILE:${name}>)
  set_tests_properties(example_${name} PROPERTIES LABELS example TIMEOUT 600)
endfunction()

function(add_mpi_example name source)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
  if(NOT MPI_CXX_FOUND)
    message(STATUS "No MPI: leaving out the example ${name}")
    return()
  endif()
  set(launcher ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2)
  add_example(${name} ${source})
  target_link_libraries(${name} PRIVATE MPI::MPI_CXX)
  # Lets Open MPI run in a small container: as root, on any number of cores, with no network.
  set_property(TEST example_${name} PROPERTY ENVIRONMENT
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
    OMPI_MCA_oob_tcp_if_include=127.0.0.0/8)
endfunction()

function(add_benchmark_example name source)
  find_package(benchmark CONFIG QUIET)
  if(NOT benchmark_FOUND)
    message(STATUS "No Google Benchmark: leaving out the example ${name}")
    return()
  endif()
  add_example(${name} ${source})
  target_link_libraries(${name} PRIVATE benchmark::benchmark)
endfunction()

file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(TRANSFORM names REPLACE "(/.*|[.]cpp)$" "")
list(REMOVE_DUPLICATES names)
list(REMOVE_ITEM names python)  # pip builds it.

foreach(name IN LISTS names)
  file(GLOB sources ${name}.cpp ${name}/*.cpp)
  if(name STREQUAL "mpi_batch_norm")
    add_mpi_example(${name} ${sources})
  elseif(name STREQUAL "microbenchmark")
    add_benchmark_example(${name} ${sources})
  else()
    add_example(${name} ${sources})
  endif()
endforeach()
