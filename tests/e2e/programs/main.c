#include "scenario.h"

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: scenario VENDOR NAME [ARGUMENT]\n", stderr);
        return 2;
    }
    play(argv[1], argv[2], argv[3]);
    return 0;
}
