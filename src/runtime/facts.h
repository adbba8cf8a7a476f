/*
 * What the tracer tells clauses about the machine: a table of words, which D reads with
 * __machine_fact(). The kernel has variables for all of these, but most kernels hide their
 * addresses. dlib/kernel.d and dlib/sched.d know this order.
 */
#pragma once

enum machine_fact {
    FACT_LOAD_AVERAGES, /* over 1, 5 and 15 minutes, with 16 bits of fraction */
    FACT_ONLINE_CPUS = FACT_LOAD_AVERAGES + 3,
    FACT_POSSIBLE_CPUS,
    FACT_FIRST_CPU, /* each CPU's facts follow, by its number */
};

enum cpu_fact {
    CPU_FACT_PACKAGE,
    CPU_FACT_NODE,
    CPU_FACT_COUNT,
};
