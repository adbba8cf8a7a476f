provider app {
    probe step__taken(int, const char *);
    probe guarded(long);
};

provider plugin9 {
    probe loaded(int);
};
