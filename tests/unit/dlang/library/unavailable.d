#pragma D depends_on module absent

inline int hidden = 1;
