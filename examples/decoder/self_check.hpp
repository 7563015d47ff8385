// What the decoder does when it is given no arguments.
#pragma once

namespace decoder {

/// Throws unless the model agrees with plain loops on generated weights.
void self_check();

}  // namespace decoder
