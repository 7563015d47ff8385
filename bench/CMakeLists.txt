# The benchmark suite. scripts/bench configures, builds and runs it.

set(WEFT_BENCH_PEERS "" CACHE PATH
    "A prefix holding oneDNN, OpenBLAS and Eigen; empty for the system's")
set(WEFT_BENCH_FLAGS "" CACHE STRING "Compiler flags for weft's side, after the build type's")

find_package(benchmark CONFIG REQUIRED)

# The peers' own package files are not used: Debian's oneDNN one demands OpenCL's headers.
if(WEFT_BENCH_PEERS)
  set(search PATHS ${WEFT_BENCH_PEERS}/include ${WEFT_BENCH_PEERS}/lib NO_DEFAULT_PATH)
endif()
find_path(onednn_include oneapi/dnnl/dnnl.hpp ${search} NO_CACHE REQUIRED)
find_path(openblas_include openblas_config.h ${search} PATH_SUFFIXES openblas NO_CACHE REQUIRED)
find_path(eigen_include Eigen/Core ${search} PATH_SUFFIXES eigen3 NO_CACHE REQUIRED)
find_library(onednn_library dnnl ${search} NO_CACHE REQUIRED)
find_library(openblas_library openblas ${search} NO_CACHE REQUIRED)

# The peers are a shared library, and each library binds to its own functions. Linked statically,
# an inline function could end up with one copy, built with or without -march, serving both sides.
if(NOT APPLE)
  set(bind_locally LINKER:-Bsymbolic-functions)
endif()

file(GLOB harness_sources CONFIGURE_DEPENDS harness/*.cpp problems/*.cpp)
add_library(weft_bench_harness SHARED ${harness_sources})
target_compile_features(weft_bench_harness PUBLIC cxx_std_20)
target_include_directories(weft_bench_harness PUBLIC .)
target_link_libraries(weft_bench_harness PUBLIC benchmark::benchmark)
target_link_options(weft_bench_harness PRIVATE ${bind_locally})
weft_enable_warnings(weft_bench_harness)

file(GLOB peer_sources CONFIGURE_DEPENDS peers/*.cpp)
add_library(weft_bench_peers SHARED ${peer_sources})
target_include_directories(weft_bench_peers PRIVATE ../backend/include)  # For float16 alone
target_include_directories(weft_bench_peers SYSTEM PRIVATE
  ${eigen_include} ${onednn_include} ${openblas_include})
target_compile_definitions(weft_bench_peers PRIVATE NDEBUG)
weft_enable_warnings(weft_bench_peers)
target_compile_options(weft_bench_peers PRIVATE -O3 -march=native -fno-math-errno -fopenmp
  # g++ 12 warns about its own AVX-512 intrinsics.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized -Wno-maybe-uninitialized>)
target_link_libraries(weft_bench_peers PRIVATE
  weft_bench_harness hwy::hwy ${onednn_library} ${openblas_library})
target_link_options(weft_bench_peers PRIVATE -fopenmp ${bind_locally})

# What the suite shares with the module that pytorch/compare.py loads.
add_library(weft_bench_workloads OBJECT workloads.cpp pipelines/gradients.cpp)
set_target_properties(weft_bench_workloads PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(weft_bench_workloads PUBLIC weft::weft weft_bench_harness)
target_compile_options(weft_bench_workloads PUBLIC "SHELL:${WEFT_BENCH_FLAGS}")
weft_enable_warnings(weft_bench_workloads)

file(GLOB pipeline_sources CONFIGURE_DEPENDS pipelines/*.cpp)
list(FILTER pipeline_sources EXCLUDE REGEX /gradients[.]cpp$)
weft_add_program(weft_bench main.cpp ${pipeline_sources})
target_include_directories(weft_bench PRIVATE ../backend/src)  # For the switches of --ablate
target_link_libraries(weft_bench PRIVATE weft_bench_peers weft_bench_workloads)
target_compile_definitions(weft_bench PRIVATE
  BENCH_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
if(WEFT_BENCH_PEERS AND NOT APPLE)
  # Such peers may need the newer C++ runtime beside them, which only the loader will see.
  set_target_properties(weft_bench PROPERTIES BUILD_RPATH ${WEFT_BENCH_PEERS}/lib)
  target_link_options(weft_bench PRIVATE LINKER:--allow-shlib-undefined)
endif()

add_library(weft_pytorch MODULE pytorch/module.cpp)
target_link_libraries(weft_pytorch PRIVATE weft_bench_workloads)
weft_enable_warnings(weft_pytorch)

find_package(CLI11 CONFIG REQUIRED)
add_library(weft_plain_loops SHARED cliffs/plain.cpp)
target_compile_features(weft_plain_loops PUBLIC cxx_std_20)
target_include_directories(weft_plain_loops PUBLIC .)
target_compile_options(weft_plain_loops PRIVATE -O3 -march=native -fno-math-errno)
target_link_options(weft_plain_loops PRIVATE ${bind_locally})
weft_enable_warnings(weft_plain_loops)
weft_add_program(weft_cliffs cliffs/main.cpp cliffs/race.cpp cliffs/random_kinds.cpp cliffs/samples.cpp
  cliffs/vocabulary_kinds.cpp)
target_compile_options(weft_cliffs PRIVATE "SHELL:${WEFT_BENCH_FLAGS}")
target_link_libraries(weft_cliffs PRIVATE weft_plain_loops weft_bench_harness CLI11::CLI11)

# LIBXSMM generates code only for x86.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  find_library(libxsmm_library xsmm NO_CACHE)
  find_library(libxsmm_no_blas xsmmnoblas NO_CACHE)
endif()
if(libxsmm_library)
  add_library(weft_static_peers SHARED static/loops.cpp static/eigen.cpp static/libxsmm.cpp)
  target_compile_features(weft_static_peers PUBLIC cxx_std_20)
  target_include_directories(weft_static_peers PUBLIC .)
  target_include_directories(weft_static_peers SYSTEM PRIVATE ${eigen_include})
  target_compile_definitions(weft_static_peers PRIVATE NDEBUG)
  weft_enable_warnings(weft_static_peers)
  target_compile_options(weft_static_peers PRIVATE -O3 -march=native -fno-math-errno
    $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized -Wno-maybe-uninitialized>)
  target_link_libraries(weft_static_peers PRIVATE ${libxsmm_library} ${libxsmm_no_blas} ${CMAKE_DL_LIBS})
  target_link_options(weft_static_peers PRIVATE ${bind_locally})
  weft_add_program(weft_static static/main.cpp static/weft.cpp)
  # -O2 is the level that most users build at.
  target_compile_options(weft_static PRIVATE "SHELL:-O2 ${WEFT_BENCH_FLAGS}")
  target_link_libraries(weft_static PRIVATE weft_static_peers weft_bench_harness CLI11::CLI11)
endif()
