/* Builds a string through stdio. It replaces open_memstream, which in glibc silently drops text
 * when memory runs out. */
#ifndef HOP_CORE_TEXT_H
#define HOP_CORE_TEXT_H

#include <stdio.h>

typedef struct hop_text {
  FILE *stream;
  char *bytes;
  size_t size;
} hop_text;

/* Returns NULL if memory has run out. `text` must not move until hop_end_text. */
FILE *hop_begin_text(hop_text *text);
/* Gives all that was written, for the caller to free, or NULL if memory ran out. */
char *hop_end_text(hop_text *text);

#endif
