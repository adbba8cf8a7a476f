/* Providers that other systems have and this dtrace lacks. */
#pragma once

/* Why there is no such provider and what to use instead, or NULL if the name is not one of them. */
const char *provider_absence(const char *name);
