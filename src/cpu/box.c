#include "cpu/box.h"

#include "cpu/loops.h"

void hop_walk_add(hop_walk *walk, int axis, int64_t points) {
  int64_t length = walk->plan->length[axis], extent = length;
  if (length * walk->points > points) {
    /* Even parts, so that none is left short, and whole chunks if there is room for them. */
    int64_t most = hop_max(points / walk->points, 1);
    extent = hop_divide_up(length, hop_divide_up(length, most));
    extent = hop_min(hop_divide_up(extent, HOP_CHUNK) * HOP_CHUNK, most);
    walk->boxes *= hop_divide_up(length, extent);
  }
  walk->axis[walk->count] = axis;
  walk->extent[walk->count++] = extent;
  walk->points *= extent;
}

void hop_walk_add_role(hop_walk *walk, hop_role role, int64_t points) {
  for (int axis = hop_last_axis(walk->plan, role); axis >= walk->plan->axes[role].first; axis--)
    hop_walk_add(walk, axis, points);
}

void hop_walk_seek(const hop_walk *walk, int64_t number, hop_box *box) {
  for (int i = 0; i < walk->count; i++) {
    int axis = walk->axis[i];
    int64_t length = walk->plan->length[axis], first = 0;
    if (number && walk->extent[i] < length) {
      int64_t parts = hop_divide_up(length, walk->extent[i]);
      first = number % parts * walk->extent[i];
      number /= parts;
    }
    box->first[axis] = first;
    box->length[axis] = hop_min(walk->extent[i], length - first);
  }
}

void hop_walk_next(const hop_walk *walk, hop_box *box) {
  for (int i = 0; i < walk->count; i++) {
    int axis = walk->axis[i];
    int64_t length = walk->plan->length[axis], first = box->first[axis] + walk->extent[i];
    box->first[axis] = first < length ? first : 0;
    box->length[axis] = hop_min(walk->extent[i], length - box->first[axis]);
    if (first < length) return;
  }
}
