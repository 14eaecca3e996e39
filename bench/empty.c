/* A library with nothing in it: the least that any preload can cost. */
typedef int nothing;
