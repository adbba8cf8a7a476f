/* The agent as bare bytes, to run at AGENT_CODE. It has no writable data. */
OUTPUT_FORMAT(binary)
ENTRY(agent_boot)
SECTIONS
{
    . = 0x60000000;
    .text : { *(.text.entry) *(.text*) *(.rodata*) }
    /DISCARD/ : { *(*) }
}
