/* Plays a scenario from a plugin, in a program that links no driver. */
#include "scenario.h"

int main(int argc, char **argv)
{
    if (argc < 5) {
        fputs("usage: load local|deepbind PLUGIN VENDOR NAME [ARGUMENT]\n", stderr);
        return 2;
    }

    int scope = strcmp(argv[1], "deepbind") == 0 ? RTLD_DEEPBIND : RTLD_LOCAL;
    void *plugin = dlopen(argv[2], RTLD_NOW | scope);
    __typeof__(&play) entry = plugin ? dlsym(plugin, "play") : NULL;

    if (!entry) {
        fprintf(stderr, "%s\n", dlerror());
        return 2;
    }
    entry(argv[3], argv[4], argv[5]);
    return 0;
}
