/* Other people's maps from an address to its range. Each exists once, and starts empty. */
#ifndef PEERS_H
#define PEERS_H

#include "workload.h"

struct peer {
    const char *name;
    void (*start)(void); /* or NULL */
    void (*insert)(struct block *block);
    void (*remove)(struct block *block);
    int (*holds)(const struct probe *probe); /* whether a lookup gives the right answer */
};

/* Without its library, a peer has only a name. */
extern const struct peer peer_umf, peer_ucx, peer_tsearch;

#endif
