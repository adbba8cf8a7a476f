#include "codegen/codegen.h"

#include "codegen/bpf/rewrite.h"
#include "codegen/lower/lower.h"
#include "codegen/sizes.h"

struct compiled_firing {
    const struct firing *firing;
    function_list parts;
};

struct codegen {
    struct unit unit;
    struct ir_function handler;
    VEC(struct compiled_firing) firings;
    uint64_t settings[SETTING_COUNT], native_settings[SETTING_COUNT];
    struct type_info types;
};

static bool is_strtok(const struct expr *expr, const void *unused)
{
    (void)unused;
    return expr->kind == EXPR_CALL && expr->subroutine == SUBR_STRTOK;
}

static bool reads_process(const struct expr *expr, const void *unused)
{
    (void)unused;
    if (expr->kind == EXPR_CALL)
        return expr->subroutine >= SUBR_COPYIN && expr->subroutine <= SUBR_COPYINTO;
    return expr->type->kind == TYPE_POINTER && expr->type->is_user;
}

bool clause_reads_process(const struct clause *clause)
{
    return count_in_clause(clause, reads_process) > 0;
}

static bool observes_thread(const struct expr *expr, const void *unused)
{
    (void)unused;
    switch (expr->kind) {
    case EXPR_ARGUMENT:
        return true;
    case EXPR_VARIABLE:
        return expr->variable->scope == SCOPE_THREAD;
    case EXPR_DEREFERENCE:
        return expr->in_user_memory;
    case EXPR_BUILTIN:
        return expr->builtin < BUILTIN_TIMESTAMP || expr->builtin == BUILTIN_VTIMESTAMP ||
               expr->builtin >= BUILTIN_CALLER;
    case EXPR_CALL:
        return (expr->subroutine >= SUBR_COPYIN && expr->subroutine <= SUBR_COPYOUTSTR) ||
               expr->subroutine == SUBR_PROGENYOF || expr->subroutine == SUBR_UREGS ||
               expr->subroutine == SUBR_STACK || expr->type->is_user;
    case EXPR_ACTION:
        return expr->action->kind == ACTION_RAISE;
    default:
        return false;
    }
}

bool clause_observes_thread(const struct clause *clause)
{
    return count_in_clause(clause, observes_thread) > 0;
}

static uint32_t arguments_in(const struct expr *expr)
{
    if (!expr)
        return 0;
    uint32_t used = expr->kind == EXPR_ARGUMENT ? UINT32_C(1) << expr->integer : 0;
    for (size_t i = 0; i < expr->operand_count; i++)
        used |= arguments_in(expr->operands[i]);
    return used;
}

uint32_t clause_used_arguments(const struct clause *clause)
{
    return arguments_in(clause->predicate) | arguments_in(clause->body);
}

struct codegen *codegen_create(struct arena *arena, const struct program *program,
                               const struct options *options, const struct kernel_target *target)
{
    struct codegen *codegen = NEW(arena, struct codegen);
    struct unit *unit = &codegen->unit;
    *unit = (struct unit){ .arena = arena, .options = options, .target = target };
    storage_plan(&unit->storage, arena, program, !target->forbids_allocation);

    unit->temporaries_offset = unit->storage.locals_end;
    VEC_EACH (clause, &program->clauses) {
        foresee_user_stacks(unit, *clause);
        if (!unit->token_offset && count_in_clause(*clause, is_strtok)) {
            unit->token_offset = unit->temporaries_offset;
            unit->temporaries_offset += round_up(options->strsize, WORD);
        }
    }
    unit->demands.temporaries_end = unit->temporaries_offset;

    unit->schema.program = program;
    unit->schema.keyless_offsets = NEW_ARRAY(arena, uint32_t, program->aggregations.count);
    VEC_EACH (aggregation, &program->aggregations) {
        if ((*aggregation)->keys.count)
            continue;
        unit->schema.keyless_offsets[(*aggregation)->index] = unit->keyless_size;
        unit->keyless_size += aggregation_value_words(*aggregation) * WORD;
    }
    return codegen;
}

bool codegen_add_handler(struct codegen *codegen, const struct firing *firing, struct error *err)
{
    codegen->handler.arena = codegen->unit.arena;
    if (!lower_handler(&codegen->unit, firing, &codegen->handler, err))
        return false;
    ir_prune(&codegen->handler);
    return true;
}

bool codegen_add(struct codegen *codegen, const struct firing *firing, struct error *err)
{
    struct compiled_firing compiled = { firing };
    if (!lower_firing(&codegen->unit, firing, &compiled.parts, err))
        return false;
    VEC_EACH (part, &compiled.parts)
        ir_prune(part);
    VEC_PUSH(codegen->unit.arena, &codegen->firings, compiled);
    return true;
}

bool codegen_needs(const struct codegen *codegen, enum firing_role role)
{
    const struct unit *unit = &codegen->unit;
    if (role == FIRING_SETUP)
        return unit->demands.uses_paths ||
               (unit->demands.uses_pid_numbers && unit->target->in_pid_namespace);
    return role == FIRING_CONTEXT_SWITCH && unit->demands.uses_thread_clock;
}

void codegen_reserve_rows(struct codegen *codegen, uint64_t size)
{
    codegen->unit.demands.rows_size = size;
}

bool codegen_finish(struct codegen *codegen, struct image *image, struct error *err)
{
    const struct unit *unit = &codegen->unit;
    *image = (struct image){
        .schema = &unit->schema,
        .constants = unit->storage.constants.items,
        .constants_offset = (uint32_t)unit->storage.constants_offset,
        .facts_offset = (uint32_t)unit->storage.facts_offset,
        .storage = &unit->storage,
        .code_map_offset = (uint32_t)unit->code_map_offset,
        .code_map_size = (uint32_t)(unit->code_map_count * WORD),
        .constants_size = (uint32_t)unit->storage.constants.count,
    };
    if (!settle_sizes(unit, codegen->settings, image, err) ||
        !type_info_build(unit->arena, scratch_view_size(codegen->settings),
                         (uint32_t)unit->storage.thread_size, &codegen->types, err))
        return false;
    image->types = codegen->types;
    settle_native_sizes(unit, codegen->settings, codegen->native_settings, image);
    return true;
}

bool codegen_link(const struct codegen *codegen, struct arena *arena, size_t firing,
                  struct liberties liberties, program_chain *chain, struct error *err)
{
    const struct unit *unit = &codegen->unit;
    const struct compiled_firing *compiled = &codegen->firings.items[firing];
    bool is_native = compiled->firing->event.is_native;
    const uint64_t *settings = is_native ? codegen->native_settings : codegen->settings;
    struct rewrite_input rewriting = { unit->target, NULL, settings, liberties };
    struct ir_function handler = { .arena = arena };
    struct link_input linking = { unit->target, &codegen->types, settings, &handler };
    if (unit->handler) {
        struct event_access event = unit->handler->event;
        event.is_native = is_native;
        rewriting.event = &event;
        rewriting.liberties.may_sleep = false;
        if (!rewrite_for_place(&rewriting, &codegen->handler, &handler, err))
            return false;
    }
    rewriting.event = &compiled->firing->event;
    rewriting.liberties = liberties;
    rewriting.is_round = linking.has_rounds = firing_has_rounds(compiled->firing);
    *chain = (program_chain){ 0 };
    VEC_EACH (part, &compiled->parts) {
        AUTO_ARENA struct arena passing = { 0 };
        struct ir_function rewritten = { .arena = &passing };
        struct linked_program program;
        if (!rewrite_for_place(&rewriting, part, &rewritten, err) ||
            !link_program(arena, &linking, &rewritten, &program, err))
            return false;
        VEC_PUSH(arena, chain, program);
    }
    return true;
}

static void print_heading(const struct firing *firing, FILE *out)
{
    static const char *const roles[] = { [FIRING_SETUP] = "set-up",
                                         [FIRING_CONTEXT_SWITCH] = "vtimestamp",
                                         [FIRING_GATE] = "new code in a process" };
    static const char *const places[] = { [EVENT_IN_PROCESS] = "probes in processes",
                                          [EVENT_IN_PACKET_PATH] = "probes in a packet path" };
    if (!firing->enablings.count || firing->event.place != EVENT_IN_KERNEL) {
        (void)fprintf(out, "\n%s%s:\n",
                      firing->enablings.count ? places[firing->event.place] : roles[firing->role],
                      firing->event.is_native ? ", run inside them" : "");
        return;
    }
    const struct enabling *first = firing->enablings.items;
    const char *const *parts = first->probes.items[0].probe->parts;
    (void)fprintf(out, "\n%s:%s:%s:%s%s:\n", parts[0], parts[1], parts[2], parts[3],
                  first->probes.count > 1 ? " and others" : "");
}

void codegen_print(const struct codegen *codegen, FILE *out)
{
    if (codegen->unit.handler) {
        print_heading(codegen->unit.handler, out);
        ir_print(&codegen->handler, out);
    }
    VEC_EACH (compiled, &codegen->firings) {
        VEC_EACH (part, &compiled->parts) {
            print_heading(compiled->firing, out);
            ir_print(part, out);
        }
    }
}
