# Generates a header at each released path whose contents have moved into a folder.
set(weft_forwarding_dir ${PROJECT_BINARY_DIR}/forwarding)

# forward(<the folder that they were in> <the folder that they are in> <name>...)
function(forward from to)
  foreach(name IN LISTS ARGN)
    file(CONFIGURE OUTPUT ${weft_forwarding_dir}/${from}/${name}.hpp
         CONTENT "#pragma once\n#include <${to}/${name}.hpp>\n")
  endforeach()
endfunction()

forward(weft weft/compile stage_types)
forward(weft weft/eval eval explain into plan register_ops)
forward(weft weft/expr collections diagnostics leaves node outline pipe tree typing)
forward(weft weft/tensor any_tensor concepts registers result tensor tensor_view view)
forward(weft/ops weft/ops/elementwise custom elementwise)
forward(weft/ops weft/ops/norms batch_norm group_norm layer_norm normalize softmax)
forward(weft/ops weft/ops/padding padding)
forward(weft/ops weft/ops/product gemm2)
forward(weft/ops weft/ops/statistics reductions totals)
forward(weft/ops weft/ops/views indexing views)
