/* The constants of the notes that describe USDT probes. docs/usdt.md explains them. */
#pragma once

#define SITE_NOTE_SECTION ".note.stapsdt"
#define SITE_NOTE_OWNER "stapsdt"
#define SITE_NOTE_TYPE 3

#define TYPE_NOTE_SECTION ".note.unstir.types"
#define TYPE_NOTE_OWNER "unstir"
#define TYPE_NOTE_TYPE 0x54445355 /* "USDT"; readelf would take a small number for another kind */
#define TYPE_NOTE_VERSION 1

/* These are stored in users' programs, so a number keeps its meaning for good. */
enum type_record {
    TYPE_RECORD_INTEGER = 1,
    TYPE_RECORD_FLOAT = 2,
    TYPE_RECORD_POINTER = 3,
    TYPE_RECORD_ARRAY = 4,
    TYPE_RECORD_FUNCTION = 5,
    TYPE_RECORD_STRUCT = 6,
    TYPE_RECORD_UNION = 7,
    TYPE_RECORD_ENUM = 8,
    TYPE_RECORD_NAME = 9,
    TYPE_RECORD_MEMBERS = 10,
    TYPE_RECORD_PROBE = 11,
};
