/*
 * The probes of the packet engine; types.h declares their types, and docs/net-probes.md lists them.
 * Every argument exists before the probe fires. Times are in nanoseconds, as `timestamp` is.
 */
#include "net/engine/types.h"

provider unstir {
	probe port__process__entry(enum unstir_direction direction, char *port,
	    struct unstir_flow *flow, uint64_t epoch, struct unstir_packet *packet);
	probe port__process__return(enum unstir_direction direction, char *port,
	    struct unstir_flow *before, struct unstir_flow *after, uint64_t epoch,
	    struct unstir_packet *packet, struct unstir_packet *hairpin, enum unstir_result result,
	    enum unstir_path path, char *result_name);
	probe uft__hit(enum unstir_direction direction, char *port, struct unstir_flow *flow,
	    uint64_t epoch, uint64_t last_hit);
	probe uft__invalidate(enum unstir_direction direction, char *port, struct unstir_flow *flow,
	    uint64_t epoch);
	probe layer__process__entry(enum unstir_direction direction, char *port, char *layer,
	    struct unstir_flow *flow);
	probe layer__process__return(enum unstir_direction direction, char *port, char *layer,
	    struct unstir_flow *before, struct unstir_flow *after, enum unstir_result result,
	    char *result_name);
	probe rule__match(char *port, char *layer, enum unstir_direction direction,
	    struct unstir_flow *flow, char *rule);
	probe rule__no__match(char *port, char *layer, enum unstir_direction direction,
	    struct unstir_flow *flow);
	probe rule__deny(char *port, char *layer, enum unstir_direction direction,
	    struct unstir_flow *flow);
	probe tcp__flow__state(char *port, struct unstir_flow *flow, enum unstir_tcp_state previous,
	    enum unstir_tcp_state next, char *previous_name, char *next_name);
	probe flow__expired(char *port, char *layer, struct unstir_flow *flow, uint64_t last_hit,
	    uint64_t now);
	probe bad__packet(char *port, enum unstir_direction direction, struct unstir_packet *packet,
	    enum unstir_reason reason, uint64_t length, char *reason_name);
	probe guest__loopback(struct unstir_packet *packet, struct unstir_flow *flow,
	    char *source_port, char *destination_port);
	probe packet__drop(enum unstir_direction direction, char *port, struct unstir_flow *flow,
	    struct unstir_packet *packet, enum unstir_reason reason, char *reason_name);
	probe kernel__sites();
};
