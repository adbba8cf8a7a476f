/* One block of code and constants that runs at any address. */
ENTRY(resident_image)
SECTIONS {
    .text 0 : { KEEP(*(.start)) *(.text .text.* .rodata .rodata.*) }
    .variables : { *(.data .data.* .bss .bss.* COMMON .got) }
    /DISCARD/ : { *(*) }
}
ASSERT(SIZEOF(.variables) == 0, "the resident can have no variables, and no tables of addresses")
