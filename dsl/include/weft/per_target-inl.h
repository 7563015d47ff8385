// Everything of weft's that is compiled for each target. weft.hpp arranges that by itself. A file
// with a `foreach_target.h` of its own includes this header in its per-target part instead, and
// weft.hpp in its `HWY_ONCE` part.

#define WEFT_HAS_PER_TARGET_CODE

#include <weft/backend/routine/run-inl.h>
#include <weft/backend/simd/scalar_loops-inl.h>
#include <weft/ops/elementwise/apply-inl.h>
#include <weft/ops/statistics/definitions-inl.h>

// A header of the user's with more overloads of `apply`.
#ifdef WEFT_USER_OPS
#include WEFT_USER_OPS
#endif
