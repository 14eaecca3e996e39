// A use-after-free from C++. Usage: cache VENDOR
extern "C" void play(const char *vendor, const char *name, const char *argument);

namespace model
{
template <typename T> struct Cache {
    const char *vendor;

    explicit Cache(const char *vendor) : vendor(vendor)
    {
        play(vendor, "allocate_block", nullptr); // allocates
    }

    void evict(int) const
    {
        play(vendor, "free_block", nullptr); // frees
    }
};
} // namespace model

int main(int, char **argv)
{
    model::Cache<float>(argv[1]).evict(1);
    play(argv[1], "touch_block", nullptr);
}
