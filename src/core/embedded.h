/* Text files that the build puts into a binary, through scripts/embed.lua. */
#ifndef HOP_CORE_EMBEDDED_H
#define HOP_CORE_EMBEDDED_H

/* A table of these ends with a NULL name.
 *
 * Lua source is packed. In it, three bytes may stand for a repeat of earlier text. The first is a
 * control character from 14 to 31, for a length from 4 to 21. The others are two digits from 1 to
 * 255, which say how far back the text starts. */
typedef struct hop_embedded_file {
  const char *name;
  const char *text;
} hop_embedded_file;

#endif
