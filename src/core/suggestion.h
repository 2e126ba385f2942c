/* Finds the name that was probably meant, for the message about one that does not exist. */
#ifndef HOP_CORE_SUGGESTION_H
#define HOP_CORE_SUGGESTION_H

/* Initialise it as `{.given = name}`, and then offer each valid name to hop_consider_name. */
typedef struct hop_suggestion {
  const char *given;
  const char *best; /* NULL while no name has been near enough */
  int distance;
  char text[96]; /* empty, or the end of a message: ` (did you mean "best"?)` */
} hop_suggestion;

/* If several names are equally near, the first one wins. */
void hop_consider_name(hop_suggestion *suggestion, const char *name);

#endif
