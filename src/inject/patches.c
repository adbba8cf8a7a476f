/*
 * Chooses the instructions that each patch replaces: a *window*. Control may enter one only at its
 * start. Each way of reaching a site is tried for all sites before the next, worse one, so that a
 * relay never takes the padding that a plain jump needs.
 */
#include "inject/patch_plan.h"
#include "inject/terrain.h"
#include "symbols/eh_frame.h"
#include "symbols/usdt.h"

/* A moved call spoils the prediction of returns, and a moved load may fault in a strange place. */
#define COST_OF_CALL 16
#define COST_OF_MEMORY 2

static const char lands_inside[] = "a branch lands inside the patch";
static const char may_land_inside[] = "an indirect jump may land inside the patch";
static const char returns_inside[] = "a call returns inside the patch";
static const char too_short[] = "the code is too short for a jump";
static const char must_stay[] = "an instruction there cannot be moved";
static const char crowded[] = "another patch is in the way";
static const char undecoded[] = "the code there cannot be decoded";

struct window {
    uint64_t start;
    uint64_t moved_end, end; /* padding lies between them */
    unsigned cost;
    bool goes_on; /* control may run off its end */
};

struct planner {
    struct arena *arena;
    const struct patch_request *request;
    struct terrain terrain;
    VEC(struct placed_hook) hooks;
    struct patch_plan *plan;
};

static bool is_in_file(const struct image *image, uint64_t address)
{
    return address >= image->start && address <= image->end;
}

/* The island is only sure to be within reach of the file itself. */
static bool can_move(const struct terrain *terrain, const struct surveyed *one)
{
    bool is_direct = one->flow != FLOW_ONWARD && one->flow != FLOW_RETURN && !one->modrm_at;
    return one->is_movable && (!is_direct || is_in_file(&terrain->image, one->target)) &&
           (!one->relative_at || is_in_file(&terrain->image, one->relative_to));
}

static const char *landing_obstacle(const struct terrain *terrain, uint64_t address)
{
    if (!terrain_may_land(terrain, address))
        return NULL;
    bool is_plain =
        terrain_has(terrain, address, MARK_LANDING) || image_refers_to(&terrain->image, address);
    struct surveyed before;
    if (terrain_instruction_before(terrain, address, &before) && before.flow == FLOW_CALL)
        return returns_inside;
    return is_plain ? lands_inside : may_land_inside;
}

static const char *add_instruction(const struct terrain *terrain, struct window *window)
{
    struct surveyed one;
    if (!terrain_instruction_at(terrain, window->end, &one))
        return undecoded;
    for (uint64_t at = one.address; at < one.address + one.length; at++) {
        if (at != window->start && terrain_may_land(terrain, at))
            return landing_obstacle(terrain, at);
        if (terrain_has(terrain, at, MARK_FIXED | MARK_TAKEN))
            return terrain_has(terrain, at, MARK_FIXED) ? must_stay : crowded;
    }
    if (!can_move(terrain, &one))
        return must_stay;
    window->moved_end = window->end += one.length;
    window->goes_on = flow_goes_on(one.flow);
    window->cost += one.flow == FLOW_CALL ? COST_OF_CALL : one.touches_memory ? COST_OF_MEMORY : 1;
    return NULL;
}

static bool is_spare(const struct terrain *terrain, uint64_t address)
{
    return terrain_is_dead(terrain, address) && !terrain_has(terrain, address, MARK_TAKEN);
}

/* Until it holds the site, and has the size. Gives what stopped it, or NULL. */
static const char *grow(const struct terrain *terrain, struct window *window, uint64_t site,
                        size_t size)
{
    while (window->moved_end <= site || window->end - window->start < size) {
        if (window->goes_on) {
            const char *obstacle = add_instruction(terrain, window);
            if (obstacle)
                return obstacle;
        } else if (window->moved_end > site && is_spare(terrain, window->end)) {
            window->end++;
        } else {
            return too_short;
        }
    }
    return window->end - window->start > LONGEST_PATCH ? crowded : NULL;
}

static struct window empty_window(uint64_t start)
{
    return (struct window){ start, start, start, .goes_on = true };
}

/* Finds the cheapest that holds the site, or says why there is none. */
static const char *find_window(const struct terrain *terrain, uint64_t site, size_t size,
                               struct window *best)
{
    const char *obstacle = NULL;
    best->cost = UINT32_MAX;
    for (uint64_t start = site;;) {
        struct window window = empty_window(start);
        const char *its_obstacle = grow(terrain, &window, site, size);
        if (!its_obstacle && window.cost < best->cost)
            *best = window;
        obstacle = obstacle ? obstacle : its_obstacle;
        struct surveyed before;
        if (best->cost <= COST_OF_MEMORY || site - start >= size ||
            !terrain_instruction_before(terrain, start, &before) || !flow_goes_on(before.flow))
            break;
        if (terrain_may_land(terrain, start)) {
            obstacle = obstacle == too_short ? landing_obstacle(terrain, start) : obstacle;
            break;
        }
        start = before.address;
    }
    return best->cost == UINT32_MAX ? obstacle : NULL;
}

static void take(struct planner *planner, struct planned_patch *patch, const struct window *window)
{
    patch->address = window->start;
    patch->moved = (uint8_t)(window->moved_end - window->start);
    patch->length = (uint8_t)(window->end - window->start);
    memcpy(patch->original, image_at(&planner->terrain.image, window->start).at, patch->length);
    terrain_mark(&planner->terrain, window->start, patch->length, MARK_TAKEN);
}

static struct planned_patch *add_patch(struct planner *planner, const struct window *window,
                                       enum diversion diversion)
{
    struct patch_plan *plan = planner->plan;
    VEC_PUSH(planner->arena, &plan->patches, (struct planned_patch){ .diversion = diversion });
    take(planner, &plan->patches.items[plan->patches.count - 1], window);
    return &plan->patches.items[plan->patches.count - 1];
}

static bool lengthen(struct planner *planner, struct planned_patch *patch, uint64_t site,
                     size_t size)
{
    struct window window = { patch->address, patch->address + patch->moved,
                             patch->address + patch->length };
    struct surveyed last;
    window.goes_on = terrain_instruction_before(&planner->terrain, window.moved_end, &last) &&
                     flow_goes_on(last.flow);
    if (grow(&planner->terrain, &window, site, size))
        return false;
    take(planner, patch, &window);
    return true;
}

/* One of our own sites. Whatever the rest of its function does, nothing lands inside it. */
static bool is_made_for_a_jump(const struct terrain *terrain, const struct hook *hook)
{
    static const uint8_t nops[] = { 0x90, 0x0f, 0x1f, 0x44, 0x00, 0x00 };
    struct reader bytes = image_at(&terrain->image, hook->address);
    if (!hook->is_usdt || bytes.left < sizeof(nops) || memcmp(bytes.at, nops, sizeof(nops)) != 0)
        return false;
    for (uint64_t i = 1; i < sizeof(nops); i++)
        if (terrain_has(terrain, hook->address + i, MARK_FIXED))
            return false;
    return !terrain_has(terrain, hook->address + 1, MARK_LANDING);
}

static const char *reach_by_jump(struct planner *planner, struct placed_hook *placed)
{
    struct window window;
    const char *obstacle = find_window(&planner->terrain, placed->site, JUMP_SIZE, &window);
    if (obstacle && is_made_for_a_jump(&planner->terrain, placed->hook)) {
        uint64_t end = placed->site + JUMP_SIZE;
        window = (struct window){ placed->site, end, end };
        obstacle = NULL;
    }
    if (!obstacle) {
        add_patch(planner, &window, BY_JUMP);
        return NULL;
    }
    size_t count = planner->plan->patches.count;
    bool joins = count && lengthen(planner, &planner->plan->patches.items[count - 1], placed->site,
                                   JUMP_SIZE);
    return joins ? NULL : obstacle;
}

/* 0 if there is no room. `from` is where the short jump ends. */
static uint64_t find_padding(const struct terrain *terrain, uint64_t from)
{
    size_t run = 0;
    for (int distance = INT8_MIN; distance < INT8_MAX + JUMP_SIZE; distance++) {
        uint64_t at = from + (uint64_t)distance;
        run =
            at - (from - SHORT_JUMP_SIZE) >= SHORT_JUMP_SIZE && is_spare(terrain, at) ? run + 1 : 0;
        if (run == JUMP_SIZE)
            return at + 1 - JUMP_SIZE;
    }
    return 0;
}

static bool reach_by_relay(struct planner *planner, uint64_t site)
{
    struct terrain *terrain = &planner->terrain;
    struct window window;
    if (find_window(terrain, site, SHORT_JUMP_SIZE, &window))
        return false;
    uint64_t relay = find_padding(terrain, window.start + SHORT_JUMP_SIZE);
    if (!relay)
        return false;
    struct planned_patch *patch = add_patch(planner, &window, BY_RELAY);
    patch->relay = relay;
    memcpy(patch->under_relay, image_at(&terrain->image, relay).at, JUMP_SIZE);
    terrain_mark(terrain, relay, JUMP_SIZE, MARK_TAKEN);
    return true;
}

static bool is_pinned(const struct patch_request *request, uint64_t address)
{
    for (size_t i = 0; i < request->pinned_count; i++)
        if (request->pinned[i] == address)
            return true;
    return false;
}

/* Only its first byte is written, so nothing can land inside it. */
static bool reach_by_breakpoint(struct planner *planner, uint64_t address)
{
    const struct terrain *terrain = &planner->terrain;
    struct surveyed one;
    if (terrain_has(terrain, address, MARK_TAKEN))
        return true;
    if (!terrain_instruction_at(terrain, address, &one) || is_pinned(planner->request, address))
        return false;
    if (!one.is_filler && (!can_move(terrain, &one) || terrain_has(terrain, address, MARK_FIXED)))
        return false;
    struct window window = { address, address + one.length, address + one.length };
    add_patch(planner, &window, BY_BREAKPOINT);
    return true;
}

/* Steps over endbr64 and nops that must stay, provided that only they lead to what follows. */
static const char *choose_site(const struct terrain *terrain, struct placed_hook *placed)
{
    if (is_made_for_a_jump(terrain, placed->hook)) {
        placed->site++;
        return NULL;
    }
    struct surveyed one;
    while (terrain_instruction_at(terrain, placed->site, &one) && one.is_filler &&
           (!one.is_movable || terrain_has(terrain, one.address, MARK_FIXED))) {
        if (terrain_may_land(terrain, one.address + one.length))
            return landing_obstacle(terrain, one.address + one.length);
        placed->site += one.length;
    }
    return NULL;
}

static int by_firing_order(const void *left, const void *right)
{
    const struct placed_hook *a = left, *b = right;
    if (a->site != b->site)
        return a->site < b->site ? -1 : 1;
    if (a->hook->address != b->hook->address)
        return a->hook->address < b->hook->address ? -1 : 1;
    return (a->hook > b->hook) - (a->hook < b->hook);
}

static void sort_hooks(struct planner *planner)
{
    if (planner->hooks.count)
        qsort(planner->hooks.items, planner->hooks.count, sizeof(struct placed_hook),
              by_firing_order);
}

static void explore(struct planner *planner, struct arena *scratch)
{
    const struct patch_request *request = planner->request;
    struct terrain *terrain = &planner->terrain;
    struct elf_section section;
    bool has_go = elf_file_section(request->file, ".go.buildinfo", &section);
    for (struct hook *hook = request->hooks; hook < request->hooks + request->hook_count; hook++) {
        if (!is_code_address(request->file, hook->address)) {
            hook->obstacle = "the address is not in the file's code";
        } else if (has_go && !eh_frame_at(request->file, hook->address)) {
            hook->obstacle = "Go moves its stacks, and must know all code that runs on them";
        } else {
            terrain_explore(terrain, hook->address);
            VEC_PUSH(planner->arena, &planner->hooks, (struct placed_hook){ hook, hook->address });
        }
        if (hook->is_usdt)
            terrain_mark(terrain, hook->address, 1, MARK_FIXED);
        if (terrain_has(terrain, hook->address, MARK_PADDING))
            terrain_mark(terrain, hook->address, 1, MARK_LANDING);
    }
    /* Whoever first read the notes has told of their flaws. */
    struct warner warner = request->file->warner;
    request->file->warner = (struct warner){ 0 };
    struct usdt_sites sites = usdt_read_sites(request->file, scratch);
    request->file->warner = warner;
    VEC_EACH (site, &sites)
        terrain_mark(terrain, site->address, 1, MARK_FIXED);
    for (size_t i = 0; i < request->pinned_count; i++)
        terrain_mark(terrain, request->pinned[i], 1, MARK_FIXED);
}

static bool is_reached(const struct planner *planner, const struct placed_hook *placed)
{
    return terrain_has(&planner->terrain, placed->site, MARK_TAKEN) &&
           !terrain_has(&planner->terrain, placed->site, MARK_CONTINUES);
}

static void reach_the_rest(struct planner *planner)
{
    const struct terrain *terrain = &planner->terrain;
    VEC_EACH (placed, &planner->hooks)
        if (is_reached(planner, placed))
            placed->hook->obstacle = NULL;
    for (int prefers_uprobe = 0; prefers_uprobe < 2; prefers_uprobe++) {
        VEC_EACH (placed, &planner->hooks) {
            struct hook *hook = placed->hook;
            if (!hook->obstacle || !planner->request->allows_breakpoints ||
                hook->prefers_uprobe != prefers_uprobe ||
                terrain_has(terrain, hook->address, MARK_CONTINUES) ||
                (prefers_uprobe && !terrain_has(terrain, hook->address, MARK_TAKEN)))
                continue;
            placed->site = hook->address;
            hook->has_breakpoint = reach_by_breakpoint(planner, hook->address);
        }
    }
}

static void reach_all(struct planner *planner)
{
    VEC_EACH (placed, &planner->hooks) {
        bool is_inside = terrain_has(&planner->terrain, placed->site, MARK_CONTINUES);
        terrain_mark(&planner->terrain, placed->site, is_inside, MARK_FIXED);
        placed->hook->obstacle = is_inside ? "the address is inside an instruction"
                                           : choose_site(&planner->terrain, placed);
    }
    sort_hooks(planner);
    VEC_EACH (placed, &planner->hooks)
        if (!placed->hook->obstacle && !is_reached(planner, placed))
            placed->hook->obstacle = reach_by_jump(planner, placed);
    VEC_EACH (placed, &planner->hooks)
        if (placed->hook->obstacle &&
            (is_reached(planner, placed) || reach_by_relay(planner, placed->site)))
            placed->hook->obstacle = NULL;
    reach_the_rest(planner);
}

static int by_address(const void *left, const void *right)
{
    const struct planned_patch *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static void hand_out_hooks(struct planner *planner)
{
    struct patch_plan *plan = planner->plan;
    if (!plan->patches.count)
        return;
    size_t kept = 0;
    VEC_EACH (placed, &planner->hooks)
        if (!placed->hook->obstacle || placed->hook->has_breakpoint)
            planner->hooks.items[kept++] = *placed;
    planner->hooks.count = kept;
    sort_hooks(planner);
    qsort(plan->patches.items, plan->patches.count, sizeof(struct planned_patch), by_address);
    size_t next = 0;
    VEC_EACH (patch, &plan->patches) {
        patch->hooks = &planner->hooks.items[next];
        for (; next < kept && planner->hooks.items[next].site < patch->address + patch->moved;
             next++)
            patch->hook_count++;
    }
}

struct patch_plan *plan_patches(struct arena *arena, const struct patch_request *request)
{
    AUTO_ARENA struct arena scratch = { 0 };
    struct planner planner = { arena, request, .plan = NEW(arena, struct patch_plan) };
    bool is_loaded = request->hook_count && terrain_load(&planner.terrain, &scratch, request->file);
    for (size_t i = 0; i < request->hook_count; i++) {
        request->hooks[i].obstacle = is_loaded ? NULL : "the file is damaged, or too large";
        request->hooks[i].has_breakpoint = false;
    }
    if (is_loaded) {
        explore(&planner, &scratch);
        reach_all(&planner);
        hand_out_hooks(&planner);
    }
    return planner.plan;
}
