/* The source of ze-kernels.h, which says how to compile it. */

kernel void copy_words(global const uint *from, global uint *to)
{
    to[get_global_id(0)] = from[get_global_id(0)];
}

struct view {
    ulong address;
};

kernel void write_indirect(struct view view)
{
    ((global uint *)view.address)[get_global_id(0)] = 0x600df00d;
}
