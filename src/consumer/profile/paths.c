#include "consumer/profile/paths.h"

#include "consumer/escape.h"
#include "consumer/json/values.h"
#include "consumer/pen.h"

void path_maker_free(struct path_maker *maker)
{
    arena_free(&maker->arena);
    value_list_free(&maker->keys);
    frame_list_free(&maker->frames);
    chars_free(&maker->raw);
    chars_free(&maker->escaped);
}

/* Adds the text of `raw` to the path, and empties `raw`. */
static void push_label(struct path_maker *maker, enum label_kind kind)
{
    struct chars *text = &maker->escaped;
    text->length = 0;
    put_label_text(text, (const uint8_t *)maker->raw.bytes, maker->raw.length);
    maker->raw.length = 0;
    if (!text->length)
        put_text(text, "[empty]");
    if (maker->is_for_folding) {
        kind = LABEL_KEY;
        for (char *at = text->bytes; at < text->bytes + text->length; at++)
            if (*at == ';')
                *at = ':';
    }
    put_char(text, '\0');
    put_char(text, (char)kind);

    struct table_entry *entry =
        table_slot(&maker->arena, &maker->labels_by_text, text->bytes, text->length);
    if (!entry->value) {
        struct label label = { entry->key, kind, maker->labels.count };
        entry->value = arena_copy(&maker->arena, &label, sizeof(label));
        VEC_PUSH(&maker->arena, &maker->labels, entry->value);
    }
    VEC_PUSH(&maker->arena, &maker->path, entry->value);
}

static void push_note(struct path_maker *maker, const char *note)
{
    put_text(&maker->raw, note);
    push_label(maker, LABEL_KEY);
}

static void push_stack(struct path_maker *maker, const struct value *stack)
{
    frames_of(&maker->frames, maker->namer, stack);
    if (maker->frames.is_cut_short)
        push_note(maker, CUT_SHORT_MARK);
    for (size_t i = maker->frames.count; i-- > 0;) {
        put_frame_function(&maker->raw, &maker->frames.items[i]);
        push_label(maker, stack->type->is_user ? LABEL_USER : LABEL_KERNEL);
    }
}

static void push_key(struct path_maker *maker, const struct value *key)
{
    if (pen_needs_lines(key)) {
        struct json_writer writer = { .out = &maker->raw, .namer = maker->namer };
        json_value(&writer, key);
        json_writer_free(&writer);
    } else {
        struct pen pen = { .out = &maker->raw, .namer = maker->namer, .is_raw = true };
        pen_value(&pen, key);
        pen_free(&pen);
    }
    if (key->type->kind == TYPE_SYMBOL)
        push_label(maker, key->type->is_user ? LABEL_USER : LABEL_KERNEL);
    else
        push_label(maker, LABEL_KEY);
}

static bool is_stack(const struct value *key, bool is_user)
{
    return key->type->kind == TYPE_STACK && key->type->is_user == is_user;
}

/* Keys come in their order, but in [stack(), ustack()] the process still calls the kernel. */
static void make_path(struct path_maker *maker, const struct listing *listing, struct key key)
{
    key_decode(&maker->keys, listing_aggregation(listing), key);
    const struct value *keys = maker->keys.items;
    maker->path.count = 0;
    for (size_t i = 0; i < maker->keys.count; i++) {
        if (i + 1 < maker->keys.count && is_stack(&keys[i], false) &&
            is_stack(&keys[i + 1], true)) {
            push_stack(maker, &keys[i + 1]);
            push_stack(maker, &keys[i++]);
        } else if (keys[i].type->kind == TYPE_STACK) {
            push_stack(maker, &keys[i]);
        } else {
            push_key(maker, &keys[i]);
        }
    }
    if (!maker->path.count)
        push_note(maker, maker->keys.count ? "[no stack]" : "[no key]");
}

void path_set_free(struct path_set *set)
{
    arena_free(&set->arena);
    *set = (struct path_set){ 0 };
}

static struct path *find_path(struct path_set *set, const struct path_maker *maker)
{
    struct table_entry *entry = table_slot(&set->arena, &set->by_labels, maker->path.items,
                                           maker->path.count * sizeof(maker->path.items[0]));
    if (!entry->value) {
        struct path path = { .labels = entry->key, .depth = maker->path.count };
        entry->value = arena_copy(&set->arena, &path, sizeof(path));
        VEC_PUSH(&set->arena, &set->paths, entry->value);
    }
    return entry->value;
}

void path_set_update(struct path_set *set, struct path_maker *maker, const struct listing *listing,
                     size_t column)
{
    VEC_EACH (path, &set->paths)
        (*path)->latest = 0;
    const struct statistic *statistic = &listing->columns[column]->statistic;
    for (size_t i = 0; i < listing->row_count; i++) {
        int64_t weight = statistic_weight(statistic, listing->rows[i].cells[column].words);
        if (!weight)
            continue;
        make_path(maker, listing, listing->rows[i].key);
        struct path *path = find_path(set, maker);
        path->latest = add_weights(path->latest, weight);
    }
}

void path_set_settle(struct path_set *set)
{
    VEC_EACH (path, &set->paths) {
        (*path)->settled = path_weight(*path);
        (*path)->latest = 0;
    }
}

static int compare_paths(const void *left, const void *right)
{
    const struct path *a = *(struct path *const *)left;
    const struct path *b = *(struct path *const *)right;
    for (size_t i = 0; i < MIN(a->depth, b->depth); i++) {
        if (a->labels[i] == b->labels[i])
            continue;
        int order = strcmp(a->labels[i]->text, b->labels[i]->text);
        return order ? order : (int)a->labels[i]->kind - (int)b->labels[i]->kind;
    }
    return (a->depth > b->depth) - (a->depth < b->depth);
}

void path_set_sort(struct path_set *set)
{
    if (set->paths.count)
        qsort(set->paths.items, set->paths.count, sizeof(struct path *), compare_paths);
}
