/* With nothing to trace, dtrace would wait for ever. */
inline int LIMIT = 10;
