/* Arrays that grow by one item at a time, and store no capacity. */
#ifndef HOP_CORE_ARRAY_H
#define HOP_CORE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>

/* Makes room for one more item in an array of `count`. The array starts as NULL, and must grow only
 * in this way. Returns false, and leaves it as it was, if memory has run out. */
bool hop_make_room(void *pointer_to_array, int count, size_t item_bytes);

#endif
