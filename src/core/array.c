#include "core/array.h"

#include <stdlib.h>
#include <string.h>

bool hop_make_room(void *pointer_to_array, int count, size_t item_bytes) {
  enum { FEWEST = 16 };
  /* The capacity is the next power of two. */
  if (count && (count < FEWEST || count & (count - 1))) return true;
  void *array;
  memcpy(&array, pointer_to_array, sizeof array);
  array = reallocarray(array, count ? 2 * (size_t)count : FEWEST, item_bytes);
  if (array) memcpy(pointer_to_array, &array, sizeof array);
  return array != NULL;
}
