/* Text that is written through stdio. When memory runs out, glibc's open_memstream drops what it is
 * given and reports nothing. */
#ifndef HOP_CORE_TEXT_H
#define HOP_CORE_TEXT_H

#include <stdio.h>

typedef struct hop_text {
  FILE *stream;
  char *bytes;
  size_t size;
} hop_text;

/* NULL if memory has run out. The text must stay where it is until it ends. */
FILE *hop_begin_text(hop_text *text);
/* Gives all that was written, for the caller to free, or NULL if memory ran out. */
char *hop_end_text(hop_text *text);

#endif
