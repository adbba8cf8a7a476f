/* A library for `subjects library` to load and unload. */
__thread int plugin_local = 40;

int plugin_work(int amount);

int plugin_work(int amount)
{
    plugin_local += amount;
    return plugin_local;
}
