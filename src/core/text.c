#include "core/text.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static ssize_t append(void *cookie, const char *bytes, size_t count) {
  hop_text *text = cookie;
  char *longer = realloc(text->bytes, text->size + count);
  if (!longer) return 0;
  memcpy(longer + text->size, bytes, count);
  text->bytes = longer;
  text->size += count;
  return (ssize_t)count;
}

FILE *hop_begin_text(hop_text *text) {
  *text = (hop_text){.stream = fopencookie(text, "w", (cookie_io_functions_t){.write = append})};
  return text->stream;
}

char *hop_end_text(hop_text *text) {
  fputc('\0', text->stream);
  bool failed = ferror(text->stream);
  if (fclose(text->stream) == 0 && !failed) return text->bytes;
  free(text->bytes);
  return NULL;
}
