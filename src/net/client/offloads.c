#include "net/client/offloads.h"

#include <errno.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define MOST_FEATURES 1024

static bool ask(const char *device, void *command)
{
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq request = { .ifr_data = command };
    (void)snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", device);
    return fd >= 0 && ioctl(fd, SIOCETHTOOL, &request) >= 0;
}

bool offloads_set(const char *device, const char *const *features, bool is_on, struct error *err)
{
    AUTO_FREE struct ethtool_gstrings *names =
        must_calloc(1, sizeof(*names) + MOST_FEATURES * ETH_GSTRING_LEN);
    names->cmd = ETHTOOL_GSTRINGS;
    names->string_set = ETH_SS_FEATURES;
    if (!ask(device, names))
        return fail(err, NOWHERE, errno, "cannot list the features of %s", device);

    AUTO_FREE struct ethtool_sfeatures *change =
        must_calloc(1, sizeof(*change) + MOST_FEATURES / 32 * sizeof(change->features[0]));
    change->cmd = ETHTOOL_SFEATURES;
    change->size = (names->len + 31) / 32;
    for (uint32_t bit = 0; bit < names->len; bit++)
        for (const char *const *feature = features; *feature; feature++)
            if (!strncmp((const char *)names->data + bit * ETH_GSTRING_LEN, *feature,
                         ETH_GSTRING_LEN)) {
                change->features[bit / 32].valid |= 1U << bit % 32;
                change->features[bit / 32].requested |= (uint32_t)is_on << bit % 32;
            }
    return ask(device, change) ||
           fail(err, NOWHERE, errno, "cannot set the features of %s", device);
}
