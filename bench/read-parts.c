/* The least that a reader of records could do: read-parts FOLDER OFFSET:LENGTH...
 * It reads those parts of each file in the folder, and prints how many files there were.
 */
#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct part {
    off_t offset;
    size_t length;
};

static void read_file(int folder, const char *name, const struct part *parts, int count)
{
    static char bytes[1 << 24];
    int fd = openat(folder, name, O_RDONLY);

    for (int i = 0; i < count; i++)
        if (parts[i].length > sizeof bytes ||
            pread(fd, bytes, parts[i].length, parts[i].offset) != (ssize_t)parts[i].length)
            errx(1, "cannot read %s", name);
    close(fd);
}

int main(int argc, char **argv)
{
    DIR *folder = argc > 2 ? opendir(argv[1]) : NULL;
    struct part parts[argc];
    size_t files = 0;

    if (!folder)
        errx(2, "usage: read-parts FOLDER OFFSET:LENGTH...");
    for (int i = 2; i < argc; i++) {
        char *colon;

        parts[i - 2].offset = strtol(argv[i], &colon, 10);
        parts[i - 2].length = *colon ? strtoul(colon + 1, NULL, 10) : 0;
    }
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        read_file(dirfd(folder), entry->d_name, parts, argc - 2);
        files++;
    }
    closedir(folder);
    printf("%zu files\n", files);
    return 0;
}
