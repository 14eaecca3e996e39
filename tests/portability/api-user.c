/* A user's program, built with `pkg-config faultline` alone. */
#include <errno.h>
#include <faultline.h>
#include <stdio.h>

int main(void)
{
    struct faultline_range range;

    puts(faultline_query(&range, &range, sizeof range) == -ENOENT ? "untracked" : "tracked");
    return 0;
}
