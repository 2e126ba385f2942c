/* Text files that the build puts into a binary, through scripts/embed.lua. */
#ifndef HOP_CORE_EMBEDDED_H
#define HOP_CORE_EMBEDDED_H

/* A table of these ends with a NULL name. */
typedef struct hop_embedded_file {
  const char *name;
  const char *text;
} hop_embedded_file;

#endif
