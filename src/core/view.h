/* Views that other layers build on. The rest are in hop.h. */
#ifndef HOP_CORE_VIEW_H
#define HOP_CORE_VIEW_H

#include "core/tensor.h"

/* These modify a copy of a tensor in place. If no view can have that shape, they return false and
 * change nothing. */
bool hop_broadcast_view(hop_tensor *view, const hop_shape *shape);
/* `shape` must have the view's size. */
bool hop_reshape_view(hop_tensor *view, const hop_shape *shape);

/* Whether the strides are small enough that arithmetic on them cannot overflow, even for an empty
 * view. */
bool hop_has_bounded_strides(const hop_tensor *view);

#endif
